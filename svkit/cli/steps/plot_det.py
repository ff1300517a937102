"""steps/plot_det.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import ColumnsOption, ScoreColumnsOption
from svkit.evaluation.options import DetOptions

_DEFAULT_OPTIONS = DetOptions()


def plot_det(
    trials_path: Annotated[Path, Parameter(name="TRIALS")],
    score_paths: Annotated[list[Path], Parameter(name="SCORES")],
    /,
    *,
    output_path: Annotated[Path, Parameter(name="--out")],
    system_names: Annotated[tuple[str, ...], Parameter(name="--name")] = (),
    options: Annotated[DetOptions, Parameter(name="*", negative=())] = _DEFAULT_OPTIONS,
    column_spec: ColumnsOption = None,
    score_column_spec: ScoreColumnsOption = None,
) -> None:
    """Draw detection error trade-off (DET) curves as a figure for a paper.

    Args:
        trials_path: The labeled trial list.
        score_paths: One score file for each curve.
        output_path: The figure to write: .pdf, .svg or .png.
        system_names: The legend entry of each score file; may be repeated.
    """
    from svkit.workflows.det_plotting import write_det_figure

    write_det_figure(
        trials_path,
        score_paths,
        output_path,
        system_names=system_names,
        options=options,
        column_spec=column_spec,
        score_column_spec=score_column_spec,
    )
