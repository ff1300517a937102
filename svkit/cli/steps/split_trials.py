"""steps/split_trials.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def split_trials(
    folds_directory: Annotated[Path, Parameter(name="FOLDS")],
    enrollment_directory: Annotated[Path, Parameter(name="ENROLL")],
    test_directory: Annotated[Path, Parameter(name="TEST")],
    output_directory: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    checked_directory: Annotated[Path | None, Parameter(name="--checked")] = None,
) -> None:
    """Split models and trials into folds that each have a separate cohort.

    A trial whose test speaker is in its model's cohort would be rejected too easily, so it never
    counts. OUT/FOLD has the fold's `models` and `trials`.

    Args:
        folds_directory: One subdirectory per fold, with the lists `speakers` and `cohort`.
        enrollment_directory: The output of mix_enrollment.py.
        test_directory: The test speech. Each test is paired with every model with which it counts.
        output_directory: The directory to write.
        checked_directory: Split the list in this output of check_trials.py instead. All its trials
            are scored; OUT/trials has those that count, and OUT/about the number that do not.
    """
    from svkit.workflows.trial_splitting import write_fold_trials

    write_fold_trials(
        folds_directory, enrollment_directory, test_directory, output_directory, checked_directory
    )
