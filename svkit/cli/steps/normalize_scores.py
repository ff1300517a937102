"""steps/normalize_scores.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import JobCountOption, ScoreColumnsOption


def normalize_scores(
    scores_path: Annotated[Path, Parameter(name="SCORES")],
    output_path: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    z_cohort_path: Annotated[Path | None, Parameter(name="--z")] = None,
    t_cohort_path: Annotated[Path | None, Parameter(name="--t")] = None,
    top_count: Annotated[int | None, Parameter(name="--top")] = None,
    score_column_spec: ScoreColumnsOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Normalize any system's scores: --z is Z-norm, --t is T-norm, and both are S-norm.

    The cohort speakers must be neither in the trials nor in the system's training data.

    Args:
        scores_path: The score file to normalize.
        output_path: The score file to write.
        z_cohort_path: The scores of the trials' models against cohort utterances.
        t_cohort_path: The scores of cohort models against the trials' tests.
        top_count: Use only this many of each id's highest cohort scores (adaptive normalization).
    """
    from svkit.workflows.score_processing import write_normalized_scores

    write_normalized_scores(
        scores_path,
        output_path,
        z_cohort_path=z_cohort_path,
        t_cohort_path=t_cohort_path,
        top_count=top_count,
        score_column_spec=score_column_spec,
        job_count=job_count,
    )
