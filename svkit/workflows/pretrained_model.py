"""Models that are made from a pretrained network, without training speech."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from svkit.config import Device, NeuralConfig, Settings
from svkit.errors import InputError
from svkit.io.model_hub import fetch_model_file
from svkit.io.onnx_network import import_onnxruntime
from svkit.runtime.atomic_write import stage_directory
from svkit.runtime.task import Task
from svkit.systems.extractors.network_cache import open_local_extractor
from svkit.systems.extractors.pretrained import PretrainedExtractor
from svkit.systems.model_creation import create_uncalibrated_model
from svkit.systems.neural import NeuralSystem
from svkit.systems.registry import PRETRAINED_SYSTEM_NAME, get_system_spec
from svkit.systems.serialization import save_model
from svkit.systems.shipped_parameters import ShippedParameters, find_shipped_parameters
from svkit.systems.speaker_store import STORE_FILE_NAME, create_store
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.settings import load_settings

logger = logging.getLogger("svkit")

_MISSING_CALIBRATION_MESSAGE = (
    "svkit ships no calibration for this network, so decisions need training speech:"
    f" svkit train SPEECH FOLDER --system {PRETRAINED_SYSTEM_NAME} --extractor NETWORK"
)


def resolve_neural_config(
    config: NeuralConfig, extractor_name: str | None = None, device: Device | None = None
) -> NeuralConfig:
    """Apply --extractor and --device, fetch the network, and check that it embeds audio.

    In the result, `extractor` is a local path.
    """
    import_onnxruntime()  # Without it, a download would be wasted.
    network_path = fetch_model_file(extractor_name or config.extractor)
    config = replace(config, extractor=str(network_path), device=device or config.device)
    _ = open_local_extractor(config).probe_embedding  # Runs a float32 network once.
    return config


def list_network_files(config: NeuralConfig) -> list[Path]:
    """Return the file that a resolved config names, and the one that runs."""
    return [Path(config.extractor), open_local_extractor(config).network.path]


def resolve_extractor(
    settings: Settings, extractor_name: str | None, device: Device | None
) -> Settings:
    """Apply --extractor and --device, and replace the network's name with its local path."""
    if not get_system_spec(settings.system).is_pretrained:
        if extractor_name or device:
            raise InputError(
                f"--extractor and --device need --system {PRETRAINED_SYSTEM_NAME},"
                f" and the system is {settings.system}"
            )
        return settings
    return replace(settings, neural=resolve_neural_config(settings.neural, extractor_name, device))


def list_extractor_files(settings: Settings) -> list[Path]:
    """Return the network files of the result of `resolve_extractor`, if it has any."""
    if get_system_spec(settings.system).is_pretrained:
        return list_network_files(settings.neural)
    return []


def find_shipped_calibration(settings: Settings) -> ShippedParameters | None:
    """Return the shipped parameters, if resolved settings calibrate a network that has them."""
    if not (settings.training.calibrate and get_system_spec(settings.system).is_pretrained):
        return None
    extractor = open_local_extractor(settings.neural)
    return find_shipped_parameters(extractor.probe_embedding)


def apply_shipped_parameters(
    model: TrainedModel, shipped: ShippedParameters, fa_percent: float
) -> TrainedModel:
    """Give a model the shipped calibration, unless it has its own.

    Its own condition profile gets the shipped slope, which suits the shipped condition directions.
    """
    if profile := model.condition_profile:
        profile = replace(profile, mismatch_slope=shipped.condition_profile.mismatch_slope)
        return dataclasses.replace(model, condition_profile=profile)
    model = dataclasses.replace(
        model,
        calibration=shipped.calibration,
        threshold=shipped.threshold,
        condition_profile=shipped.condition_profile,
    )
    value = model.create_decision_rule(fa_percent).trained_threshold
    threshold = replace(shipped.threshold, value=value, target_fa_percent=fa_percent)
    return dataclasses.replace(model, threshold=threshold)


def create_pretrained_model(
    extractor: PretrainedExtractor, shipped: ShippedParameters | None, fa_percent: float = 1.0
) -> TrainedModel:
    """Return the model without a background. Without `shipped`, it has no threshold."""
    system = NeuralSystem.from_extractor(extractor, shipped)
    model = create_uncalibrated_model(
        PRETRAINED_SYSTEM_NAME, system, extractor.input_spec, settings={}
    )
    return apply_shipped_parameters(model, shipped, fa_percent) if shipped else model


def create_calibrated_model(extractor_name: str, device: Device | None = None) -> TrainedModel:
    """Return the model without a background, or refuse a network that has no shipped threshold."""
    extractor = open_local_extractor(resolve_neural_config(NeuralConfig(), extractor_name, device))
    shipped = find_shipped_parameters(extractor.probe_embedding)
    if shipped is None:
        raise InputError(_MISSING_CALIBRATION_MESSAGE, extractor_name)
    return create_pretrained_model(extractor, shipped)


def write_pretrained_verifier(model: TrainedModel, output_directory: Path) -> None:
    """Write a model and an empty speaker store into a new private directory."""
    resolved_directory = output_directory.resolve()
    resolved_directory.parent.mkdir(parents=True, exist_ok=True)
    with stage_directory(resolved_directory) as staging_directory:
        save_model(model, staging_directory)
        create_store(staging_directory / STORE_FILE_NAME, model.extractor_id)


def write_pretrained_model(
    model_directory: Path, *, extractor_name: str | None, config_paths: Sequence[Path]
) -> None:
    """Write a recipe's model directory for a network, without a background."""
    settings = load_settings(config_paths)
    neural_config = resolve_neural_config(settings.neural, extractor_name)
    extractor = open_local_extractor(neural_config)
    task = Task(
        "init_model",
        model_directory,
        inputs=list_network_files(neural_config),
        config_paths=config_paths,
        settings=settings.training.fa_percent,
        is_directory=True,
    )

    def write_model() -> None:
        shipped = find_shipped_parameters(extractor.probe_embedding)
        model = create_pretrained_model(extractor, shipped, settings.training.fa_percent)
        if shipped is None:
            logger.warning("warning: the scores are uncalibrated: %s", _MISSING_CALIBRATION_MESSAGE)
        save_model(model, task.staged_output)

    task.run(write_model)
