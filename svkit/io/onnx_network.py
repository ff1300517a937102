"""Running a speaker embedding network of the 3D-Speaker or WeSpeaker family with onnxruntime."""

import functools
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.config import DEVICE_VARIABLE
from svkit.errors import InputError, ModelFormatError, quote_text

type Family = Literal["3d-speaker", "wespeaker"]

# In the metadata of an 8-bit copy: the probe embedding of the network that it was compiled from.
SOURCE_PROBE_KEY = "svkit_source_probe"
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# Files without sherpa-onnx's metadata are recognized by the names of their input and output.
_FAMILIES_BY_SIGNATURE: dict[tuple[str, str], Family] = {
    ("x", "embedding"): "3d-speaker",
    ("feature", "embedding"): "3d-speaker",
    ("feats", "embs"): "wespeaker",
}
_FATAL_LOG_LEVEL = 4  # onnxruntime would otherwise print each error that it also raises.


class NetworkDescription(NamedTuple):
    """What a file states about its input. `normalize_samples` means samples within ±1."""

    family: Family
    sample_rate: int
    mel_bin_count: int
    normalize_samples: bool
    source_probe: list[float] | None


@dataclass(frozen=True)
class OnnxNetwork:
    """A reference to an ONNX file. It pickles as a path, and each process loads the file once."""

    path: Path
    device: str

    @classmethod
    def open(cls, path: Path, device: str | None = None) -> OnnxNetwork:
        """Refer to `path`. Without `device`, use the one that the environment names, or the CPU."""
        return cls(path, device or os.environ.get(DEVICE_VARIABLE) or "cpu")

    def __reduce__(self) -> tuple[type[OnnxNetwork], tuple[Path, str]]:
        return OnnxNetwork, (self.path, self.device)

    @functools.cached_property
    def _session(self) -> Any:
        status = self.path.stat()
        return _load_session(self.path, self.device, (status.st_mtime_ns, status.st_size))

    def read_description(self) -> NetworkDescription:
        """Identify the family, and reject a network of any other kind."""
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        metadata = self._session.get_modelmeta().custom_metadata_map
        family: Any = None
        if len(inputs) == 1 and len(inputs[0].shape) == 3 and isinstance(inputs[0].shape[2], int):
            family = metadata.get("framework")
            family = family or _FAMILIES_BY_SIGNATURE.get((inputs[0].name, outputs[-1].name))
        sample_rate = metadata.get("sample_rate", "16000")
        if family not in _FAMILIES_BY_SIGNATURE.values() or not sample_rate.isdecimal():
            signature = ", ".join(f"{argument.name} {argument.shape}" for argument in inputs)
            raise ModelFormatError(
                "this is not a 3D-Speaker or WeSpeaker embedding network, which takes"
                f" (batch, frames, mel bins); its inputs are {quote_text(signature)}"
                f" and its framework is {quote_text(metadata.get('framework', 'not stated'))}",
                self.path,
            )
        normalize_samples = family == "3d-speaker"
        if "normalize_samples" in metadata:
            normalize_samples = metadata["normalize_samples"] == "1"
        source_probe = json.loads(metadata.get(SOURCE_PROBE_KEY, "null"))
        return NetworkDescription(
            family, int(sample_rate), inputs[0].shape[2], normalize_samples, source_probe
        )

    def compute_embedding(self, features: Array) -> Array:
        """Map (frames, mel bins) float32 features to one embedding."""
        session = self._session
        try:
            output = session.run(None, {session.get_inputs()[0].name: features[None]})[-1]
        except Exception as error:  # onnxruntime's exceptions share no base class.
            message = f"the network failed on {len(features)} frames: {_get_first_line(error)}"
            raise ModelFormatError(message, self.path) from None
        if np.ndim(output) != 2 or not np.isfinite(output).all():
            message = f"expected one finite embedding from the network, got shape {output.shape}"
            raise ModelFormatError(f"{message} or values that are not finite", self.path)
        return np.asarray(output[0], np.float32)


def import_onnxruntime() -> ModuleType:
    """Import onnxruntime without its telemetry, or explain why it is missing."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise InputError(
            f"pretrained networks need onnxruntime, which this Python {version} cannot import"
            f" ({error}); it has no build for Python 3.15, so install svkit under Python 3.14"
        ) from None
    module: ModuleType = onnxruntime
    return module


@functools.lru_cache(maxsize=2)
def _load_session(path: Path, device: str, file_version: tuple[int, int]) -> Any:
    """Load a network for one thread. `file_version` only invalidates the cache."""
    onnxruntime = import_onnxruntime()
    if device not in _PROVIDERS:
        raise InputError(f"the device must be {' or '.join(_PROVIDERS)}, got {quote_text(device)}")
    provider = _PROVIDERS[device]
    unavailable = InputError(
        f"the device {device} needs onnxruntime's {provider}; install onnxruntime-gpu in place of"
        " onnxruntime, with the CUDA libraries that it requires"
    )
    if provider not in onnxruntime.get_available_providers():
        raise unavailable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # A plan serves only inputs of one length.
    options.log_severity_level = _FATAL_LOG_LEVEL
    content = path.read_bytes()  # From bytes, because a model directory copies this file alone.
    try:
        session = onnxruntime.InferenceSession(content, options, [provider], enable_fallback=False)
    except Exception as error:
        message = f"this is not an ONNX model, or it is damaged: {_get_first_line(error)}"
        raise ModelFormatError(message, path) from None
    if provider not in session.get_providers():
        raise unavailable
    return session


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
