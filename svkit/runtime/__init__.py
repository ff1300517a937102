"""Running steps: parallel jobs, provenance of outputs, and atomic writes."""
