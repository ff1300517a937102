"""The measurements behind the figures in docs/. Start them with run.sh."""
