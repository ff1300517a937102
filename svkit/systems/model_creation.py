"""Making a `TrainedModel` of a system that was trained, imported or downloaded."""

from typing import Any

from svkit.data.utterance import InputSpec
from svkit.systems.base import SpeakerSystem
from svkit.systems.trained_model import TrainedModel, TrainingSummary, compute_component_id


def create_uncalibrated_model(
    system_name: str,
    system: SpeakerSystem[Any],
    input_spec: InputSpec,
    settings: dict[str, Any],
    *,
    speaker_count: int = 0,
    seconds: float | None = None,
) -> TrainedModel:
    """Return a model without a threshold. The last three arguments are its `TrainingSummary`."""
    components = system.get_components()
    return TrainedModel(
        system_name=system_name,
        system=system,
        input_spec=input_spec,
        extractor_id=compute_component_id(components.extractor, input_spec),
        scorer_id=compute_component_id(components.scorer),
        calibration=None,
        threshold=None,
        summary=TrainingSummary(speaker_count=speaker_count, seconds=seconds, settings=settings),
    )
