"""steps/train_ivector_extractor.py"""

from pathlib import Path

from svkit.cli.kaldi_conventions import (
    JobCommandOption,
    OptionalBoolean,
    ProcessCountOption,
    ThreadCountOption,
)
from svkit.cli.options import ConfigOption, JobCountOption


def train_ivector_extractor(
    ubm: Path,
    data: Path,
    model: Path,
    /,
    *,
    ivector_dim: int | None = None,
    num_iters: int | None = None,
    apply_cmn: OptionalBoolean = None,
    config_paths: ConfigOption = (),
    process_count: ProcessCountOption = None,
    job_command: JobCommandOption = None,
    thread_count: ThreadCountOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Train an i-vector extractor and its PLDA from a UBM.

    The result serves extract_ivectors.py, and enroll.py and score.py without calibration.

    Args:
        ubm: The model directory that train_diag_ubm.py wrote, whose `pipeline` settings are kept,
            or a diagonal UBM in Kaldi's format, such as final.dubm.
        data: The background data directory, with feats.scp.
        model: The model directory to write.
        ivector_dim: Overrides `ivector.dimension`.
        num_iters: Overrides `ivector.iterations`.
        apply_cmn: Whether the UBM's features have sliding mean normalization.
    """
    from svkit.workflows.settings import SettingOverride
    from svkit.workflows.training import train_ivector_system

    overrides = [
        SettingOverride("--ivector-dim", "ivector.dimension", ivector_dim),
        SettingOverride("--num-iters", "ivector.iterations", num_iters),
    ]
    train_ivector_system(
        ubm,
        data,
        model,
        config_paths=config_paths,
        overrides=overrides,
        apply_cmn=apply_cmn,
        job_count=job_count,
    )
