"""The registry of systems: the only module that maps a system's name to its behavior.

Implementations are named as "module:attribute" and imported on first use, so that a command
loads only the system that it runs, and --help loads none.
"""

import pkgutil
from dataclasses import dataclass
from typing import Any

from svkit.config import InputKind
from svkit.errors import InputError, quote_text

_EMBEDDING_SYSTEM = "svkit.systems.embedding:EmbeddingSystem"
_SUPERVECTOR_MODULE = "svkit.systems.extractors.supervector"
_FRAME_SECTIONS = ("features", "vad", "pipeline", "ubm")


@dataclass(frozen=True, kw_only=True)
class SystemSpec:
    """One row of `SYSTEMS`.

    Attributes:
        input_kind: What the system reads from a data directory.
        config_sections: The sections of the settings that it uses, besides `training`.
        system_class: A class that implements `SpeakerSystem`.
        extractor_class: For `EmbeddingSystem`, a class that implements `EmbeddingExtractor`.
        max_seconds_per_speaker: The most training speech to use from each speaker.
        fixed_enrollment_count: See `EmbeddingSystem`. With a fixed count, impostor scores, and
            so the threshold, hardly depend on the amount of enrollment speech.
        speech_hangover_frames: Replaces the speech detector's `hangover_radius`.
        fixed_threshold: A threshold that the method defines. Its scores stay uncalibrated.
        is_pretrained: The system loads the network of `neural.extractor`, and needs no background.
    """

    input_kind: InputKind
    config_sections: tuple[str, ...] = ("scorer",)
    system_class: str = _EMBEDDING_SYSTEM
    extractor_class: str | None = None
    max_seconds_per_speaker: float | None = None
    fixed_enrollment_count: float | None = None
    speech_hangover_frames: int | None = None
    fixed_threshold: float | None = None
    is_pretrained: bool = False

    def import_system_class(self) -> Any:
        return pkgutil.resolve_name(self.system_class)

    def import_extractor_class(self) -> Any:
        assert self.extractor_class, f"{self.system_class} has no extractor"
        return pkgutil.resolve_name(self.extractor_class)


def _define_speaker_gmm_system(
    class_name: str, *extra_sections: str, fixed_threshold: float | None = None
) -> SystemSpec:
    return SystemSpec(
        input_kind="features",
        config_sections=(*_FRAME_SECTIONS, "speaker_gmm", *extra_sections),
        system_class=f"svkit.systems.speaker_gmm:{class_name}",
        fixed_threshold=fixed_threshold,
    )


SYSTEMS: dict[str, SystemSpec] = {
    "default": SystemSpec(
        input_kind="audio",
        extractor_class=f"{_SUPERVECTOR_MODULE}:SupervectorExtractor",
        max_seconds_per_speaker=120,
        fixed_enrollment_count=3,
        speech_hangover_frames=12,
    ),
    "accurate": SystemSpec(
        input_kind="audio",
        extractor_class=f"{_SUPERVECTOR_MODULE}:MultiStreamSupervectorExtractor",
        max_seconds_per_speaker=120,
        fixed_enrollment_count=3,
        speech_hangover_frames=12,
    ),
    "neural": SystemSpec(
        input_kind="audio",
        config_sections=("neural",),
        system_class="svkit.systems.neural:NeuralSystem",
        max_seconds_per_speaker=40,
        is_pretrained=True,
    ),
    "gmm-ubm": SystemSpec(
        input_kind="features",
        config_sections=(*_FRAME_SECTIONS, "map"),
        system_class="svkit.systems.gmm_ubm:GmmUbmSystem",
    ),
    "ivector": SystemSpec(
        input_kind="features",
        config_sections=(*_FRAME_SECTIONS, "ivector", "scorer"),
        extractor_class="svkit.systems.extractors.ivector:IvectorExtractor",
    ),
    "csv": _define_speaker_gmm_system("CsvSystem"),
    "dtsv": _define_speaker_gmm_system("DtsvSystem", fixed_threshold=0.0),
    "cohort": _define_speaker_gmm_system("CohortSystem", "cohort"),
    "tnorm": _define_speaker_gmm_system("TnormSystem", "cohort"),
    "vectors": SystemSpec(
        input_kind="embeddings",
        extractor_class="svkit.systems.extractors.precomputed:PrecomputedExtractor",
    ),
    "kaldi-plda": SystemSpec(
        input_kind="embeddings",
        system_class="svkit.systems.kaldi_plda:KaldiPldaSystem",
        extractor_class="svkit.systems.extractors.precomputed:PrecomputedExtractor",
    ),
}

KALDI_PLDA_SYSTEM_NAME = "kaldi-plda"  # The system of an imported PLDA.
# The systems that train_diag_ubm.py and train_ivector_extractor.py train.
UBM_SYSTEM_NAME = "gmm-ubm"
IVECTOR_SYSTEM_NAME = "ivector"
PRETRAINED_SYSTEM_NAME = "neural"  # The system of `svkit init`.
_FALLBACK_SYSTEM_NAMES: dict[InputKind, str] = {"features": "ivector", "embeddings": "vectors"}


def get_system_spec(name: str) -> SystemSpec:
    if name not in SYSTEMS:
        raise InputError(f"unknown system {quote_text(name)}; expected one of {', '.join(SYSTEMS)}")
    return SYSTEMS[name]


def get_fallback_system_name(input_kind: InputKind) -> str:
    """Return the system for data that has features or embeddings but no audio."""
    return _FALLBACK_SYSTEM_NAMES[input_kind]
