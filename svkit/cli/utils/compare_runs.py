"""utils/compare_runs.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def compare_runs(
    baseline_directory: Annotated[Path, Parameter(name="BASELINE")],
    run_directory: Annotated[Path, Parameter(name="RUN")],
    output_directory: Annotated[Path, Parameter(name="OUTPUT")],
    /,
) -> None:
    """Report the differences between two saved runs of a paper recipe, with paired intervals.

    Args:
        baseline_directory: A directory in exp/CORPUS/runs.
        run_directory: Another. A difference is its error rate minus the baseline's.
        output_directory: The directory to write the report to.
    """
    from svkit.workflows.run_comparison import write_run_comparison

    write_run_comparison(baseline_directory, run_directory, output_directory)
