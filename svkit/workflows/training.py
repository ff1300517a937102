"""The training steps: from a data directory to a model directory."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from svkit.config import AudioOptions, Device, Settings
from svkit.data.datasets import Dataset, FeatureDataset, open_dataset
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.io.kaldi_models import read_kaldi_model
from svkit.models.gmm import Gmm
from svkit.runtime.task import Task
from svkit.systems.gmm_ubm import GmmUbmSystem
from svkit.systems.registry import IVECTOR_SYSTEM_NAME, UBM_SYSTEM_NAME, get_system_spec
from svkit.systems.serialization import MANIFEST_NAME, save_model
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.adaptation import NO_ADAPTATION, AdaptationDirectories
from svkit.workflows.adapted_training import train_adapted_system
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.kaldi_export import UBM_FILE_NAME, format_ubm_files, write_model_files
from svkit.workflows.kaldi_import import KALDI_PIPELINE, check_cmn_option, create_ubm_model
from svkit.workflows.model_handle import ModelHandle
from svkit.workflows.model_training import get_used_settings, train_model
from svkit.workflows.pretrained_model import list_extractor_files, resolve_extractor
from svkit.workflows.settings import SettingOverride, apply_overrides, load_settings
from svkit.workflows.unused_settings import warn_about_unused_settings

logger = logging.getLogger("svkit")


def train_system(
    data_directory: Path | None,
    model_directory: Path,
    *,
    adaptation_directories: AdaptationDirectories = NO_ADAPTATION,
    system_name: str | None,
    extractor_name: str | None,
    device: Device | None,
    speaker_list: Path | None,
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Train any system, and calibrate it unless `training.calibrate` is false."""
    settings = resolve_extractor(load_settings(config_paths, system_name), extractor_name, device)
    dataset = None
    if data_directory:
        dataset = open_training_dataset(data_directory, settings, audio_options, speaker_list)
    if dataset is None or any(adaptation_directories):
        _warn_about_training_settings(config_paths, settings, dataset, ["adaptation"])
        train_adapted_system(
            dataset,
            model_directory,
            adaptation_directories,
            settings,
            speaker_list=speaker_list,
            config_paths=config_paths,
            audio_options=audio_options,
            job_count=job_count,
        )
        return
    task = _create_task(
        "train", model_directory, dataset, settings, [speaker_list], config_paths, job_count
    )
    task.run(lambda: _write_model(task, dataset, settings))


def train_diagonal_ubm(
    data_directory: Path,
    model_directory: Path,
    *,
    speaker_list: Path | None,
    config_paths: Sequence[Path],
    overrides: Sequence[SettingOverride],
    use_kaldi_pipeline: bool,
    job_count: int | None,
) -> None:
    """Train an uncalibrated GMM-UBM system, and also write its UBM in Kaldi's format."""
    defaults = Settings(pipeline=KALDI_PIPELINE) if use_kaldi_pipeline else None
    settings = load_settings(config_paths, UBM_SYSTEM_NAME, defaults=defaults)
    settings = _disable_calibration(apply_overrides(settings, overrides))
    dataset = open_training_dataset(data_directory, settings, AudioOptions(), speaker_list)
    task = _create_task(
        "train_diag_ubm",
        model_directory,
        dataset,
        settings,
        [speaker_list],
        config_paths,
        job_count,
    )

    def build() -> None:
        system = _write_model(task, dataset, settings).system
        assert isinstance(system, GmmUbmSystem)
        write_model_files(format_ubm_files(system.ubm, settings.pipeline), task.staged_output)

    task.run(build)


def train_ivector_system(
    ubm_path: Path,
    data_directory: Path,
    model_directory: Path,
    *,
    config_paths: Sequence[Path],
    overrides: Sequence[SettingOverride],
    apply_cmn: bool | None,
    job_count: int | None,
) -> None:
    """Train an uncalibrated i-vector system on a trained UBM and its feature transforms."""
    settings = load_settings(config_paths, IVECTOR_SYSTEM_NAME)
    settings = _disable_calibration(apply_overrides(settings, overrides))
    if ubm_path.name == UBM_FILE_NAME and ubm_path.with_name(MANIFEST_NAME).exists():
        ubm_path = ubm_path.parent
    if ubm_path.name == "final.ubm" and not ubm_path.exists():
        message = "no such file; there is no train_full_ubm step, so give the diagonal UBM"
        raise InputError(message, ubm_path)
    if ubm_path.is_file():
        ubm_model = _import_ubm(ubm_path, config_paths, apply_cmn)
        ubm_files = [ubm_path]
        dataset = open_dataset(data_directory, ubm_model.input_spec, AudioOptions())
    else:
        ubm_handle = ModelHandle.open(ubm_path)
        ubm_model, ubm_files = ubm_handle.model, ubm_handle.files
        dataset = ubm_handle.open_dataset(data_directory, AudioOptions())
    ubm_system = ubm_model.system
    if not isinstance(ubm_system, GmmUbmSystem):
        raise InputError("this is not a model that train_diag_ubm.py wrote", ubm_path)
    check_cmn_option(apply_cmn, ubm_model, ubm_path)
    ubm_config = replace(settings.ubm, **ubm_model.summary.settings.get("ubm", {}))
    settings = replace(settings, pipeline=ubm_system.transform_config, ubm=ubm_config)
    task = _create_task(
        "train_ivector_extractor",
        model_directory,
        dataset,
        settings,
        ubm_files,
        config_paths,
        job_count,
    )
    task.run(lambda: _write_model(task, dataset, settings, ubm_system.ubm))


def open_training_dataset(
    data_directory: Path,
    settings: Settings,
    audio_options: AudioOptions,
    speaker_list: Path | None = None,
) -> Dataset:
    """Open a data directory as the input of the system that `settings` names."""
    input_spec = InputSpec(kind=get_system_spec(settings.system).input_kind, vad=settings.vad)
    return open_dataset(data_directory, input_spec, audio_options, speaker_list)


def _import_ubm(path: Path, config_paths: Sequence[Path], apply_cmn: bool | None) -> TrainedModel:
    gmm = read_kaldi_model(path)
    if not isinstance(gmm, Gmm):
        raise InputError("this is a PLDA, not a GMM", path)
    return create_ubm_model(gmm, path, config_paths, apply_cmn=apply_cmn is not False)


def _disable_calibration(settings: Settings) -> Settings:
    return replace(settings, training=replace(settings.training, calibrate=False))


def _create_task(
    step_name: str,
    model_directory: Path,
    dataset: Dataset,
    settings: Settings,
    inputs: Sequence[Path | None],
    config_paths: Sequence[Path],
    job_count: int | None,
) -> Task:
    _warn_about_training_settings(config_paths, settings, dataset)
    return create_dataset_task(
        step_name,
        model_directory,
        dataset,
        inputs=[*inputs, *list_extractor_files(settings)],
        config_paths=config_paths,
        settings=[get_used_settings(settings), settings.features.sample_frequency],
        is_directory=True,
        job_count=job_count,
    )


def _warn_about_training_settings(
    config_paths: Sequence[Path],
    settings: Settings,
    dataset: Dataset | None,
    other_names: Sequence[str] = (),
) -> None:
    """Name the unused keys. Feature settings count as used if the stored features have them."""
    used_names = [*other_names, f"system={settings.system}"]
    if isinstance(dataset, FeatureDataset) and (metadata := dataset.feature_metadata):
        settings = replace(settings, features=metadata.features, vad=metadata.vad)
        used_names.append("features")
    warn_about_unused_settings(config_paths, settings, used_names)


def _write_model(
    task: Task, dataset: Dataset, settings: Settings, pretrained_ubm: Gmm | None = None
) -> TrainedModel:
    model = train_model(task, dataset, settings, pretrained_ubm)
    save_model(model, task.staged_output)
    logger.info("%s", model.format_summary())
    return model
