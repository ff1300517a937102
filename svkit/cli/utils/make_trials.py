"""utils/make_trials.py"""

from pathlib import Path

from svkit.cli.options import Flag


def make_trials(
    enroll: Path,
    test: Path,
    out: Path,
    /,
    *,
    utterances: Flag = False,
    same_sex: Flag = False,
    across_recordings: Flag = False,
    sample: int | None = None,
    seed: int = 0,
) -> None:
    """Write a labeled trial list. No model is tested on an utterance that it is enrolled on.

    Args:
        enroll: The enrollment data directory; each speaker is a model.
        test: The test data directory.
        out: The output file.
        utterances: Each utterance is a model, as in VoxCeleb. Implied if ENROLL is TEST.
        same_sex: Pair only speakers of the same sex, by spk2gender.
        across_recordings: Test no model on a recording that it is enrolled on, by utt2reco or
            else by file.
        sample: Sample this many trials, up to half of them targets. Default: all pairs.
        seed: Seeds the sample.
    """
    from svkit.workflows.trial_writing import write_generated_trials

    write_generated_trials(
        enroll,
        test,
        output_path=out,
        utterances_as_models=utterances,
        same_sex=same_sex,
        across_recordings=across_recordings,
        sample_size=sample,
        seed=seed,
    )
