"""steps/plda_scoring.py"""

from pathlib import Path

from svkit.cli.options import Flag


def plda_scoring(
    plda_data: Path,
    enroll_data: Path,
    test_data: Path,
    plda_ivectors: Path,
    enroll_ivectors: Path,
    test_ivectors: Path,
    trials: Path,
    out: Path,
    /,
    *,
    use_existing_models: Flag = False,
) -> None:
    """Train a PLDA and score trials, with the arguments and results of Kaldi's plda_scoring.sh.

    Args:
        plda_data: The data directory whose utt2spk selects and labels the training i-vectors.
        enroll_data: Not read, as in Kaldi.
        test_data: Not read, as in Kaldi.
        plda_ivectors: The directory with the training ivector.scp. It receives plda and mean.vec.
        enroll_ivectors: The directory with spk_ivector.scp and num_utts.ark.
        test_ivectors: The directory with the test ivector.scp.
        trials: The pairs to score.
        out: The directory in which to write plda_scores.
        use_existing_models: Use the plda and mean.vec in PLDA-IVECTORS instead of training.
    """
    from svkit.workflows.plda_scoring import train_kaldi_plda, write_plda_scores

    if not use_existing_models:
        train_kaldi_plda(plda_data, plda_ivectors)
    write_plda_scores(
        plda_directory=plda_ivectors,
        enrollment_directory=enroll_ivectors,
        test_directory=test_ivectors,
        trials_path=trials,
        output_path=out / "plda_scores",
    )
