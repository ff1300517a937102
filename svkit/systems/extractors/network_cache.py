"""The 8-bit copies of pretrained networks, which are compiled once and kept in the user's cache."""

import json
import logging
import os
from pathlib import Path

import numpy as np

from svkit.config import NeuralConfig
from svkit.errors import InputError
from svkit.io.onnx_network import SOURCE_PROBE_KEY, OnnxNetwork
from svkit.runtime.atomic_write import write_bytes_atomically
from svkit.runtime.signatures import compute_content_hashes
from svkit.runtime.threads import limit_blas_threads
from svkit.systems.extractors.pretrained import PretrainedExtractor

logger = logging.getLogger("svkit")

_COMPILER_VERSION = 1  # Increase it with any change to the output of svkit.quantization.
_CACHE_VARIABLE = "SVKIT_CACHE_DIR"
_UNSUPPORTED_MARKER_NAME = "unsupported"


def open_local_extractor(config: NeuralConfig) -> PretrainedExtractor:
    """Open the local file `config.extractor`, or its 8-bit copy where that applies."""
    network = OnnxNetwork.open(Path(config.extractor), config.device)
    path = network.path
    if config.quantize and network.device == "cpu":  # CUDA lacks the 8-bit operators.
        path = _get_quantized_network(path)
    return PretrainedExtractor.from_file(path, config.device)


def _get_quantized_network(path: Path) -> Path:
    """Return the path of a network's 8-bit copy, or `path` if it cannot have one."""
    (content_hash,) = compute_content_hashes([str(path)])
    cache_root = Path(os.environ.get(_CACHE_VARIABLE) or "~/.cache/svkit").expanduser().absolute()
    directory = cache_root / "networks" / f"{content_hash}-{_COMPILER_VERSION}"
    quantized_path, marker_path = directory / "int8.onnx", directory / _UNSUPPORTED_MARKER_NAME
    if not quantized_path.exists() and not marker_path.exists():
        extractor = PretrainedExtractor.from_file(path, "cpu")
        if extractor.network.read_description().source_probe is not None:
            return path  # It is such a copy already.
        content = _compile_extractor(extractor)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            write_bytes_atomically(quantized_path if content else marker_path, content or b"")
        except OSError as error:
            raise InputError(
                f"cannot cache the 8-bit network: {error.strerror};"
                f" set {_CACHE_VARIABLE} to a writable directory",
                directory,
            ) from None
        if content:
            logger.info("compiled %s to 8 bits, in %s", path.name, directory)
    return quantized_path if quantized_path.exists() else path


def _compile_extractor(extractor: PretrainedExtractor) -> bytes | None:
    from svkit.quantization.calibration_audio import iter_calibration_audio
    from svkit.quantization.compilation import compile_network

    metadata = {SOURCE_PROBE_KEY: json.dumps(extractor.probe_embedding.tolist())}
    network = extractor.network
    with limit_blas_threads():  # The rounding then does not depend on the number of cores.
        features = np.array(list(map(extractor.compute_network_input, iter_calibration_audio())))
        return compile_network(network.path, features, network.compute_embedding, metadata)
