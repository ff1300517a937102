"""Compiling an ONNX file to 8 bits, if it is a CAM++ and the result agrees with it."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from svkit.arrays import Array
from svkit.models.pca import normalize_length
from svkit.quantization.campplus_graph import build_campplus_graph
from svkit.quantization.campplus_weights import UnsupportedNetworkError, read_campplus_weights

_CHECKED_EXAMPLE_COUNT = 4
_MAX_PARSING_ERROR = 1e-3  # Relative. A network that was read correctly differs by rounding alone.
_MIN_QUANTIZED_COSINE = 0.98
_ERROR_LOG_LEVEL = 3


def compile_network(
    path: Path,
    calibration_features: Array,
    compute_embedding: Callable[[Array], Array],
    metadata: Mapping[str, str],
) -> bytes | None:
    """Return the 8-bit ONNX file, or None for another architecture or a loss of precision.

    Args:
        path: The float32 network.
        calibration_features: (examples, 200, mel bins) inputs.
        compute_embedding: Runs that network on one input.
        metadata: Added to the network's own.
    """
    source = _load_with_folded_constants(path)
    input_name, output_name = source.graph.input[0].name, source.graph.output[-1].name
    try:
        weights = read_campplus_weights(source.graph)
        model, exact = build_campplus_graph(weights, calibration_features, input_name, output_name)
    except UnsupportedNetworkError, ValueError:  # ValueError: the layers' shapes do not match.
        return None
    examples = calibration_features[:_CHECKED_EXAMPLE_COUNT]
    expected = np.array([compute_embedding(features) for features in examples])
    if exact.shape[1] != expected.shape[1]:
        return None
    parsing_error = np.linalg.norm(exact[: len(examples)] - expected) / np.linalg.norm(expected)
    if not parsing_error < _MAX_PARSING_ERROR:
        return None

    source_metadata = {entry.key: entry.value for entry in source.metadata_props}
    onnx.helper.set_model_props(model, source_metadata | dict(metadata))
    content: bytes = model.SerializeToString()
    session = onnxruntime.InferenceSession(content, _create_session_options())
    quantized = np.vstack([session.run(None, {input_name: item[None]})[0] for item in examples])
    cosines = np.vecdot(normalize_length(quantized), normalize_length(expected))
    return content if cosines.mean() > _MIN_QUANTIZED_COSINE else None


def _load_with_folded_constants(path: Path) -> onnx.ModelProto:
    """Let onnxruntime remove the differences between exports, such as unfolded normalization."""
    options = _create_session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as directory:
        options.optimized_model_filepath = f"{directory}/folded.onnx"
        onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def _create_session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERROR_LOG_LEVEL
    return options
