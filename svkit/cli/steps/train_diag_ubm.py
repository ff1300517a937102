"""steps/train_diag_ubm.py"""

from pathlib import Path
from typing import Literal

from svkit.cli.kaldi_conventions import JobCommandOption, OptionalBoolean, ThreadCountOption
from svkit.cli.options import ConfigOption, JobCountOption, SpeakerListOption
from svkit.errors import InputError

_KALDI_INITIAL_ITERATION_COUNT, _KALDI_MAIN_ITERATION_COUNT = 20, 4


def train_diag_ubm(
    data: Path,
    count_and_model: list[str],
    /,
    *,
    num_iters: int | None = None,
    num_iters_init: int | None = None,
    delta_window: int | None = None,
    delta_order: int | None = None,
    apply_cmn: OptionalBoolean = None,
    remove_low_count_gaussians: Literal["false"] = "false",
    speaker_list: SpeakerListOption = None,
    config_paths: ConfigOption = (),
    job_command: JobCommandOption = None,
    thread_count: ThreadCountOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Train a diagonal universal background model (UBM): DATA MODEL, or DATA COUNT MODEL.

    With enroll.py and score.py, it is a GMM-UBM system with uncalibrated scores. MODEL/final.dubm
    is the UBM in Kaldi's format. With a COUNT, as in Kaldi, the `pipeline` settings default to a
    delta window of 3 and sliding mean normalization.

    Args:
        data: The background data directory, with feats.scp.
        count_and_model: Optionally the number of components, and the model directory to write.
        num_iters: Kaldi's main EM iterations, 4. The sum with the next sets `ubm.iterations`.
        num_iters_init: Kaldi's initial EM iterations, 20.
        delta_window: Overrides `pipeline.delta_window`.
        delta_order: Overrides `pipeline.delta_order`.
        apply_cmn: Overrides `pipeline.cmvn`: true is sliding, and false is none.
        remove_low_count_gaussians: Such components are always replaced, never removed.
    """
    from svkit.workflows.settings import SettingOverride
    from svkit.workflows.training import train_diagonal_ubm

    component_count, model_directory = _parse_count_and_model(count_and_model)
    cmvn = {True: "sliding", False: "none", None: None}[apply_cmn]
    overrides = [
        SettingOverride("the number of components", "ubm.components", component_count),
        SettingOverride(
            "--num-iters", "ubm.iterations", _add_iterations(num_iters_init, num_iters)
        ),
        SettingOverride("--delta-window", "pipeline.delta_window", delta_window),
        SettingOverride("--delta-order", "pipeline.delta_order", delta_order),
        SettingOverride("--apply-cmn", "pipeline.cmvn", cmvn),
    ]
    train_diagonal_ubm(
        data,
        model_directory,
        speaker_list=speaker_list,
        config_paths=config_paths,
        overrides=overrides,
        use_kaldi_pipeline=component_count is not None,
        job_count=job_count,
    )


def _parse_count_and_model(arguments: list[str]) -> tuple[int | None, Path]:
    match arguments:
        case [model] if not model.isdecimal():
            return None, Path(model)
        case [count, model] if count.isdecimal():
            return int(count), Path(model)
    raise InputError("expected DATA MODEL, or DATA COUNT MODEL with an integer COUNT")


def _add_iterations(initial_count: int | None, main_count: int | None) -> int | None:
    if initial_count is None and main_count is None:
        return None
    if initial_count is None:
        initial_count = _KALDI_INITIAL_ITERATION_COUNT
    if main_count is None:
        main_count = _KALDI_MAIN_ITERATION_COUNT
    return initial_count + main_count
