"""steps/export_kaldi_model.py"""

from pathlib import Path


def export_kaldi_model(model: Path, out: Path, /, *, speakers: Path | None = None) -> None:
    """Write a model's UBM and PLDA as Kaldi's files.

    A UBM becomes final.dubm and delta_opts. A PLDA becomes mean.vec, transform.mat and plda,
    with a score.sh that computes the model's scores with Kaldi's programs.

    Args:
        model: A model of the system gmm-ubm, ivector, vectors or kaldi-plda.
        out: The directory to write.
        speakers: For gmm-ubm, a speaker store from enroll.py. Adds each speaker's GMM and score.sh.
    """
    from svkit.workflows.kaldi_export import export_model

    export_model(model, out, speakers)
