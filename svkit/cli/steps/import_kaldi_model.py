"""steps/import_kaldi_model.py"""

from pathlib import Path

from svkit.cli.options import ConfigOption, Flag


def import_kaldi_model(
    kaldi_file: Path,
    model: Path,
    /,
    *,
    mean: Path | None = None,
    transform: Path | None = None,
    normalize_first: Flag = False,
    config_paths: ConfigOption = (),
) -> None:
    """Convert Kaldi's diagonal GMM or PLDA to a model for enroll.py and score.py.

    A GMM becomes a gmm-ubm model, with the deltas and the sliding mean normalization of Kaldi's
    sid/ scripts unless the `pipeline` settings override them. A PLDA becomes a kaldi-plda model,
    whose scores are those of ivector-plda-scoring.

    Args:
        kaldi_file: A file such as final.dubm or plda, in binary or text form.
        model: The model directory to write.
        mean: The vector to subtract from embeddings. Default: mean.vec beside the PLDA, if any.
        transform: The LDA matrix. Default: transform.mat beside the PLDA, if any.
        normalize_first: Length-normalize embeddings before anything else, as sre10 does.
    """
    from svkit.workflows.kaldi_import import PldaFiles, import_model

    plda_files = PldaFiles(mean, transform, normalize_first)
    import_model(kaldi_file, model, plda_files=plda_files, config_paths=config_paths)
