"""The command line. Every command is a typed function whose docstring is its --help.

No module in this package imports a numerical library until its command runs, so --help is fast.
"""

from svkit.cli.main import launch_program, main, run

__all__ = ["launch_program", "main", "run"]
