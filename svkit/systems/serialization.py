"""Reading and writing a model directory in format 2, which docs/stored-formats.md describes."""

import hashlib
import io
import zipfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, field

from svkit.config import ConfigSection
from svkit.data.utterance import InputSpec
from svkit.errors import ModelFormatError
from svkit.models.calibration import Calibration
from svkit.models.condition_profile import ConditionProfile
from svkit.runtime.atomic_write import stage_file
from svkit.systems import format_v1
from svkit.systems.base import Component, SystemComponents
from svkit.systems.registry import SYSTEMS
from svkit.systems.trained_model import DecisionThreshold, TrainedModel, TrainingSummary

MODEL_FORMAT = 2
MANIFEST_NAME = "model.json"

type _FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]  # Never a path.


class _FormatHeader(msgspec.Struct):
    format_version: int = field(name="format")


class _ComponentEntry(ConfigSection, frozen=True):
    identifier: str = field(name="id")
    config: Any = field(name="config")
    file_hashes: dict[_FileName, str] = field(name="files")


class _ModelEntry(ConfigSection, frozen=True):
    system_name: str = field(name="system")
    input_spec: InputSpec = field(name="input")
    extractor: _ComponentEntry = field(name="extractor")
    scorer: _ComponentEntry = field(name="scorer")
    calibration: Calibration | None = field(name="calibration")
    threshold: DecisionThreshold | None = field(name="threshold")
    condition_profile: ConditionProfile | None = field(name="condition_profile")
    summary: TrainingSummary = field(name="training")


class _Manifest(ConfigSection, frozen=True):
    format_version: int = field(name="format")
    checksum: str = field(name="checksum")
    model: Any = field(name="model")


def save_model(model: TrainedModel, directory: Path) -> None:
    """Write a model into an existing directory, readable by its owner alone."""
    components = model.system.get_components()
    entry = _ModelEntry(
        model.system_name,
        model.input_spec,
        _save_component(components.extractor, "extractor", model.extractor_id, directory),
        _save_component(components.scorer, "scorer", model.scorer_id, directory),
        model.calibration,
        model.threshold,
        model.condition_profile,
        model.summary,
    )
    document = msgspec.to_builtins(entry)
    manifest = _Manifest(MODEL_FORMAT, _compute_checksum(document), document)
    content = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    _write_private_file(directory / MANIFEST_NAME, content)


def load_model(directory: Path) -> TrainedModel:
    """Read a model of any format up to MODEL_FORMAT, verifying its checksums."""
    try:
        manifest_text = _read_manifest_text(directory)
        if _parse_format_version(manifest_text, directory) == format_v1.FORMAT_VERSION:
            return format_v1.load_model(manifest_text, directory)
        entry = _parse_model_entry(manifest_text)
        components = SystemComponents(
            _load_component(entry.extractor, "extractor", directory),
            _load_component(entry.scorer, "scorer", directory),
        )
        spec = SYSTEMS[entry.system_name]
        system = spec.import_system_class().from_components(spec, entry.input_spec, components)
    except (ValueError, KeyError, FileNotFoundError, zipfile.BadZipFile) as error:
        raise _create_corruption_error(error, directory) from None
    return TrainedModel(
        system_name=entry.system_name,
        system=system,
        input_spec=entry.input_spec,
        extractor_id=entry.extractor.identifier,
        scorer_id=entry.scorer.identifier,
        calibration=entry.calibration,
        threshold=entry.threshold,
        condition_profile=entry.condition_profile,
        summary=entry.summary,
    )


def list_model_files(directory: Path) -> list[Path]:
    """Return the paths of model.json and of the files that it refers to."""
    try:
        manifest_text = _read_manifest_text(directory)
        if _parse_format_version(manifest_text, directory) == format_v1.FORMAT_VERSION:
            names = [format_v1.PARAMETER_FILE_NAME]
        else:
            entry = _parse_model_entry(manifest_text)
            names = [*entry.extractor.file_hashes, *entry.scorer.file_hashes]
    except ValueError as error:
        raise _create_corruption_error(error, directory) from None
    return [directory / name for name in (MANIFEST_NAME, *names)]


def _read_manifest_text(directory: Path) -> str:
    if not (directory / MANIFEST_NAME).is_file():
        raise ModelFormatError(f"there is no {MANIFEST_NAME}; train a model first", directory)
    return (directory / MANIFEST_NAME).read_text("utf-8-sig")


def _parse_format_version(manifest_text: str, directory: Path) -> int:
    version = msgspec.json.decode(manifest_text, type=_FormatHeader).format_version
    if version > MODEL_FORMAT:
        raise ModelFormatError(
            f"this model has format {version}, and this svkit reads formats up to {MODEL_FORMAT};"
            " upgrade svkit",
            directory / MANIFEST_NAME,
        )
    if version < format_v1.FORMAT_VERSION:
        raise ValueError(f"{MANIFEST_NAME} has the invalid format {version}")
    return version


def _parse_model_entry(manifest_text: str) -> _ModelEntry:
    manifest = msgspec.json.decode(manifest_text, type=_Manifest)
    entry = msgspec.convert(manifest.model, _ModelEntry)
    if _compute_checksum(manifest.model) != manifest.checksum:
        raise ValueError(f"{MANIFEST_NAME} does not match its checksum")
    if entry.system_name not in SYSTEMS:
        raise ValueError(f"this svkit has no system {entry.system_name!r}")
    return entry


def _compute_checksum(document: object) -> str:
    """Hash JSON data, independently of white space and key order."""
    return hashlib.sha256(msgspec.json.encode(document, order="sorted")).hexdigest()


def _save_component(
    component: Component, component_name: str, identifier: str, directory: Path
) -> _ComponentEntry:
    contents = {name: path.read_bytes() for name, path in component.files.items()}
    if component.parameters:
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **component.parameters)
        contents[f"{component_name}.npz"] = archive.getvalue()
    for name, content in contents.items():
        _write_private_file(directory / name, content)
    file_hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    return _ComponentEntry(identifier, component.config, file_hashes)


def _load_component(entry: _ComponentEntry, component_name: str, directory: Path) -> Component:
    parameters, files = {}, {}
    for name, expected_hash in entry.file_hashes.items():
        content = (directory / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != expected_hash:
            raise ValueError(f"{name} does not match its checksum in {MANIFEST_NAME}")
        if name == f"{component_name}.npz":
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                parameters = dict(archive)
        else:
            files[name] = directory.absolute() / name
    return Component(entry.config, parameters, files)


def _write_private_file(path: Path, content: bytes) -> None:
    with stage_file(path) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_bytes(content)


def _create_corruption_error(cause: Exception, directory: Path) -> ModelFormatError:
    message = f"this model is damaged; restore it or train again ({cause})"
    return ModelFormatError(message, directory / MANIFEST_NAME)
