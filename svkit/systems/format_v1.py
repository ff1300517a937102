"""The reader of stored format 1, which svkit 0.1.0 wrote.

This module is frozen. It maps format 1's keys to format 2's, and supplies the constants that
format 1 did not store. When a stored configuration gains a field, add the value that keeps
format 1's scores here.
"""

import hashlib
import io
import itertools
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from svkit.arrays import Arrays, add_key_prefix, select_key_prefix
from svkit.config import ConfigSection, InputKind, Settings
from svkit.data.utterance import InputSpec
from svkit.estimate import Estimate
from svkit.models.calibration import Calibration
from svkit.systems.base import Component, SystemComponents
from svkit.systems.records import RecordingRecord, SpeakerRecord
from svkit.systems.registry import SYSTEMS
from svkit.systems.trained_model import DecisionThreshold, TrainedModel, TrainingSummary

FORMAT_VERSION = 1
PARAMETER_FILE_NAME = "model.npz"
STORE_TABLE_NAMES = ("about", "speakers")

_INPUT_KINDS: dict[str, InputKind] = {
    "audio": "audio",
    "features": "features",
    "vectors": "embeddings",
}
_KEY_RENAMES = {"centre": "mean", "scale": "std", "soft": "scaled_posterior_gmm"}
_STREAM_CONSTANTS = {
    "shift_milliseconds": 10,
    "preemphasis_coefficient": 0.97,
    "frame_selection": {
        "low_frequency": 0.01,
        "high_frequency": 0.95,
        "deemphasis_offset": 1.99,
        "digital_silence_db": 90,
        "noise_percentile": 5,
        "speech_percentile": 97,
        "dynamic_range_db": 45,
        "threshold_fraction": 0.1,
        "hangover_frames": 6,
    },
    "high_frequency": 0.95,
    "warp_cutoff": 0.8,
    "filter_floor": 1e-7,
    "delta_window": 2,
    "pitch": {
        "min_f0": 70,
        "max_f0": 450,
        "candidate_count": 96,
        "low_cutoff": 50,
        "high_cutoff": 2000,
        "envelope_bandwidth": 160,
    },
    "variance_exponent": 0.25,
    "variance_floor": 0.01,
    "band_imputation": None,
    "variance_weight": 0,
    "occupancy_weight": 0,
}
_STREAM_KEYS = {
    "window": "window_milliseconds",
    "filters": "filter_count",
    "low": "low_frequency",
    "knee": "break_frequency",
    "cepstra": "cepstrum_count",
    "deltas": "delta_count",
    "pitch": "use_pitch",
    "mean_removal": "mean_removal",
    "components": "component_count",
    "softness": "posterior_scale",
    "relevance": "relevance",
}
_DEFAULT_STREAM = dict(zip(_STREAM_KEYS, (16, 40, 0.01, 0.7, 30, 20, False, 0.5, 32, 0.25, 4)))
_STREAM_CHANGES_BY_SYSTEM: dict[str, list[dict[str, Any]]] = {
    "default": [{}],
    "accurate": [
        {},
        {"window": 25},
        {"window": 8},
        {"window": 25, "low": 0.25, "filters": 30, "cepstra": 22, "deltas": 14}
        | {"pitch": True, "mean_removal": 0.75},
        {"window": 8, "filters": 30, "cepstra": 24, "deltas": 0, "mean_removal": 1},
    ],
}


class _Estimate(ConfigSection, frozen=True):
    value: float
    low: float | None = None
    high: float | None = None


class _Decision(ConfigSection, frozen=True):
    slope: float
    offset: float
    threshold: float
    impostor_std: float = msgspec.field(name="spread")
    fa: _Estimate = msgspec.field(name="fa")
    fr: _Estimate = msgspec.field(name="fr")
    speaker_count: int = msgspec.field(name="speakers")
    has_enough_speakers: bool = msgspec.field(name="assured")


class _Description(ConfigSection, frozen=True):
    settings: dict[str, Any]
    input_kind: str = msgspec.field(name="input")
    supports_audio_input: bool = msgspec.field(name="own_features")
    dimension: int = msgspec.field(name="dimension")
    streams: list[dict[str, Any]] = msgspec.field(name="views")
    speaker_count: int = msgspec.field(name="speakers")
    seconds: float = msgspec.field(name="seconds")
    decision: _Decision | None = msgspec.field(name="decision")


class _Manifest(ConfigSection, frozen=True):
    description: _Description
    format_version: int = msgspec.field(name="format")
    model_id: str = msgspec.field(name="id")


def load_model(manifest_text: str, directory: Path) -> TrainedModel:
    """Read model.json and model.npz. Corrupt content raises ValueError or KeyError."""
    manifest = msgspec.json.decode(manifest_text, type=_Manifest)
    content = (directory / PARAMETER_FILE_NAME).read_bytes()
    if hashlib.sha256(content).hexdigest()[:32] != manifest.model_id:
        raise ValueError(f"{PARAMETER_FILE_NAME} does not match its checksum in model.json")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        parameters = {_rename_key(key): array for key, array in archive.items()}
    description, settings = manifest.description, manifest.description.settings
    _validate_description(description, parameters)
    spec, input_spec = SYSTEMS[settings["system"]], _convert_input_spec(description)
    if "scorer0.projection" in parameters:
        components = _convert_embedding_system(description, parameters)
    else:
        components = _convert_gmm_system(settings, parameters)
    decision = description.decision
    used_sections = "system", "seed", *spec.config_sections, "training"
    return TrainedModel(
        system_name=settings["system"],
        system=spec.import_system_class().from_components(spec, input_spec, components),
        input_spec=input_spec,
        extractor_id=manifest.model_id,
        scorer_id=manifest.model_id,
        calibration=Calibration((decision.slope,), decision.offset) if decision else None,
        threshold=_convert_threshold(decision, settings) if decision else None,
        summary=TrainingSummary(
            speaker_count=description.speaker_count,
            seconds=None if input_spec.kind == "embeddings" else description.seconds,
            settings={name: settings[name] for name in used_sections if name in settings},
        ),
    )


def read_store_metadata(connection: sqlite3.Connection) -> tuple[str, int]:
    """Return a store's model id and revision."""
    match connection.execute("SELECT format, model, revision FROM about").fetchone():
        case (1, str() as model_id, int() as revision):
            return model_id, revision
    raise sqlite3.DatabaseError("the table about is invalid")


def iter_speakers(
    connection: sqlite3.Connection, model_id: str, name: str | None = None
) -> Iterator[SpeakerRecord]:
    """Yield the speaker called `name`, or every speaker in order of name."""
    query = "SELECT name, seconds, recordings, voiceprint, crc FROM speakers"
    if name is None:
        rows = connection.execute(f"{query} ORDER BY name")
    else:
        rows = connection.execute(f"{query} WHERE name = ?", [name])
    for row in rows:
        match row:
            case (str() as key, float() as seconds, int() as count, bytes() as blob, checksum) if (
                zlib.crc32(blob + key.encode()) == checksum
            ):
                yield SpeakerRecord(key, seconds, count, np.frombuffer(blob, "<f4"), model_id)
            case _:
                raise sqlite3.DatabaseError(f"the voiceprint of {row[0]!r} fails its checksum")


def list_recordings(connection: sqlite3.Connection, speaker_name: str) -> list[RecordingRecord]:
    """Return the hashes that `svkit enroll` stored; enroll.py stored none."""
    query = "SELECT CAST(IFNULL(heard, '') AS BLOB) FROM speakers WHERE name = ?"
    return [
        RecordingRecord(bytes(content_hash), None)
        for (hashes,) in connection.execute(query, [speaker_name])
        for content_hash in itertools.batched(hashes, 8, strict=False)
    ]


def _validate_description(description: _Description, parameters: Arrays) -> None:
    """Check all that is redundant in model.json, of which format 1 has no checksum."""
    settings = msgspec.convert(description.settings, Settings)
    if _INPUT_KINDS[description.input_kind] != SYSTEMS[settings.system].input_kind:
        raise ValueError(f"{settings.system} has no input {description.input_kind!r}")
    stream_changes = _STREAM_CHANGES_BY_SYSTEM.get(settings.system, [])
    if description.streams != [_DEFAULT_STREAM | changes for changes in stream_changes]:
        raise ValueError(f"these are not the views of {settings.system}")
    if description.supports_audio_input and settings.features.sample_frequency is None:
        raise ValueError("features.sample_frequency is missing")
    if description.input_kind == "features":
        pipeline = settings.pipeline
        dimension = description.dimension * (pipeline.delta_order + 1) - int(pipeline.drop_energy)
        means = (array for key, array in parameters.items() if key.endswith("means"))
        if any(array.shape[-1] != dimension for array in means):
            raise ValueError(f"the dimension and the pipeline do not match {PARAMETER_FILE_NAME}")


def _rename_key(key: str) -> str:
    return ".".join(_KEY_RENAMES.get(part, part) for part in key.split("."))


def _convert_input_spec(description: _Description) -> InputSpec:
    settings, kind = description.settings, _INPUT_KINDS[description.input_kind]
    fields: dict[str, Any] = {"kind": kind}
    if kind != "audio":
        fields["dimension"] = description.dimension
    if description.supports_audio_input:
        fields["sample_rate"] = settings["features"]["sample_frequency"]
    if kind == "features":
        fields |= {"vad": settings["vad"], "seed": settings["seed"]}
        if description.supports_audio_input:
            fields["features"] = settings["features"]
    return msgspec.convert(fields, InputSpec)


def _convert_threshold(decision: _Decision, settings: dict[str, Any]) -> DecisionThreshold:
    return DecisionThreshold(
        value=decision.threshold,
        target_fa_percent=settings["training"]["fa_percent"],
        impostor_std=decision.impostor_std,
        conservative_margin=1.5,
        fa=Estimate(*msgspec.structs.astuple(decision.fa)),
        fr=Estimate(*msgspec.structs.astuple(decision.fr)),
        speaker_count=decision.speaker_count,
        has_enough_speakers=decision.has_enough_speakers,
    )


def _convert_gmm_system(settings: dict[str, Any], parameters: Arrays) -> SystemComponents:
    config = {"transform": settings["pipeline"]}
    if "cohort" not in parameters:
        return SystemComponents(Component(config, parameters), Component(settings["map"]))
    parameters["cohort_coefficients"] = parameters.pop("cohort")
    scorer_config = {}
    if len(parameters["cohort_coefficients"]):
        scorer_config["closest_cohort_count"] = settings["cohort"]["closest"]
    config["speaker_gmm"] = settings["speaker_gmm"]
    return SystemComponents(Component(config, parameters), Component(scorer_config))


def _convert_embedding_system(description: _Description, parameters: Arrays) -> SystemComponents:
    layouts = []
    scorer_parameters: Arrays = {}
    for index in range(max(len(description.streams), 1)):
        stored = select_key_prefix(f"scorer{index}", parameters)
        converted = {"transform0.mean": stored["mean"], "transform1.matrix": stored["projection"]}
        transforms = ["mean_subtraction", "projection"]
        if plda := select_key_prefix("plda", stored):
            converted |= add_key_prefix("plda", plda)
            transforms.append("length_normalization")
        layouts.append({"transforms": transforms, "similarity": "plda" if plda else "cosine"})
        scorer_parameters |= add_key_prefix(f"stream{index}", converted)
    scorer_config = {
        "streams": layouts,
        "fixed_enrollment_count": 3 if description.streams else None,
    }
    scorer = Component(scorer_config, scorer_parameters)
    return SystemComponents(_convert_extractor(description, parameters), scorer)


def _convert_extractor(description: _Description, parameters: Arrays) -> Component:
    if description.streams:
        streams = []
        stream_parameters: Arrays = {}
        for index, stream in enumerate(description.streams):
            streams.append(_STREAM_CONSTANTS | {_STREAM_KEYS[key]: stream[key] for key in stream})
            stored = select_key_prefix(f"extractor{index}", parameters)
            stream_parameters |= add_key_prefix(f"stream{index}", stored)
        return Component({"streams": streams, "duration_exponent": 0.7}, stream_parameters)
    if ivector_parameters := select_key_prefix("extractor0", parameters):
        settings = description.settings
        config = {
            "transform": settings["pipeline"],
            "posterior_scale": settings["ivector"]["softness"],
            "frame_stride": settings["ivector"]["subsample"],
        }
        return Component(config, ivector_parameters)
    return Component(config=None)
