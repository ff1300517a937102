"""The architecture of CAM++, as a graph of 8-bit operators."""

from typing import NamedTuple

import numpy as np
import onnx

from svkit.arrays import Array
from svkit.quantization.campplus_weights import (
    CamPlusPlusWeights,
    DenseLayer,
    ResidualBlock,
)
from svkit.quantization.graph_builder import (
    RUNTIME_DOMAIN,
    SIGNED_ZERO_POINT,
    Activation,
    GraphBuilder,
    choose_scales,
)
from svkit.quantization.layers import Convolution

_SEGMENT_LENGTH = 100  # The frames, after the TDNN's stride, that share one gate.
_BRANCH_RANGE_FACTOR = 1.5  # A residual branch's step size, relative to that of the block's output.
_INPUT_COPY_COUNT = 4
_MAX_FEATURE_MAGNITUDE = 20.0
_GROWTH_QUANTILE = 0.9  # Of the channels' growth in range through a block.
_FLOAT = onnx.TensorProto.FLOAT


class _Segments(NamedTuple):
    """The names of tensors that all layers share.

    Attributes:
        frame_segments: (frames,) segment indices.
        pooling: The (segments, frames) matrix that gives each gate's context.
        frame_count: A float scalar.
    """

    frame_segments: str
    pooling: str
    frame_count: str


def build_campplus_graph(
    weights: CamPlusPlusWeights, features: Array, input_name: str, output_name: str
) -> tuple[onnx.ModelProto, Array]:
    """Calibrate on (batch, frames, mel bins) `features` of at most one segment.

    Returns:
        The quantized model, and the embeddings of `features` without quantization.
    """
    builder = GraphBuilder()
    hidden = _add_stem(builder, input_name, features, weights.stem)
    for block in weights.residual_blocks:
        hidden = _add_residual_block(builder, hidden, block)
    hidden = builder.add_convolution(hidden, weights.head_output, is_rectified=True)
    hidden = _add_tdnn(builder, hidden, weights.tdnn)
    segments = _add_segments(builder, hidden)
    for layer in weights.backbone:
        normalized = builder.add_rectified_normalization(hidden, layer.normalization)
        if isinstance(layer, DenseLayer):
            appended = _add_gated_convolution(builder, normalized, layer, segments)
            hidden = builder.add_concatenation(hidden, appended)
        else:
            is_last = layer is weights.backbone[-1]
            hidden = builder.add_convolution(normalized, layer.projection, is_rectified=is_last)
    embeddings = _add_pooling_and_embedding(
        builder, hidden, weights.embedding, segments.frame_count
    )
    builder.nodes[-1].output[0] = output_name

    graph = onnx.helper.make_graph(
        builder.nodes,
        "campplus_int8",
        [onnx.helper.make_tensor_value_info(input_name, _FLOAT, [1, "T", features.shape[2]])],
        [onnx.helper.make_tensor_value_info(output_name, _FLOAT, [1, embeddings.shape[1]])],
        builder.constants,
    )
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), embeddings


def _add_stem(
    builder: GraphBuilder, input_name: str, features: Array, layer: Convolution
) -> Activation:
    """Quantize several copies of the features at staggered offsets, whose mean has more bits."""
    scale = np.float32(_MAX_FEATURE_MAGNITUDE / SIGNED_ZERO_POINT)
    offsets = (np.arange(_INPUT_COPY_COUNT, dtype=np.float32) + 0.5) / _INPUT_COPY_COUNT - 0.5
    # Broadcasting over a leading axis and transposing bytes is faster than over the last axis.
    copies = builder.add_node("Add", input_name, scale * offsets[None, :, None, None])
    codes = builder.add_node("QuantizeLinear", copies, scale, np.uint8(SIGNED_ZERO_POINT))
    source = Activation(
        builder.add_node("Transpose", codes, perm=[0, 2, 3, 1]),
        features[..., None].repeat(_INPUT_COPY_COUNT, axis=-1),
        np.full(_INPUT_COPY_COUNT, scale),
        np.full(_INPUT_COPY_COUNT, SIGNED_ZERO_POINT),
    )
    shared_weights = layer.weights.repeat(_INPUT_COPY_COUNT, axis=1) / _INPUT_COPY_COUNT
    return builder.add_convolution(
        source, layer._replace(weights=shared_weights), is_rectified=True
    )


def _add_residual_block(
    builder: GraphBuilder, source: Activation, block: ResidualBlock
) -> Activation:
    """Both terms of the sum need scales that are proportional, so the shortcut's determine them."""
    inner = builder.add_convolution(source, block.first, is_rectified=True)
    if block.shortcut:
        exact_sum = block.shortcut.compute_output(source.values)
        exact_sum += block.second.compute_output(inner.values)
        scales = choose_scales(exact_sum, is_rectified=True)
        shortcut = builder.add_convolution(
            source, block.shortcut, is_rectified=False, scales=_BRANCH_RANGE_FACTOR * scales
        )
        shortcut_scale = _BRANCH_RANGE_FACTOR
    else:
        shortcut = source
        exact_sum = source.values + block.second.compute_output(inner.values)
        growth_factors = choose_scales(exact_sum, is_rectified=True) / source.scales
        growth = float(np.quantile(growth_factors, _GROWTH_QUANTILE))
        scales = growth * source.scales
        shortcut_scale = 1 / growth
    branch = builder.add_convolution(
        inner, block.second, is_rectified=False, scales=_BRANCH_RANGE_FACTOR * scales
    )
    name = builder.add_node(
        "QLinearAdd",
        *(shortcut.name, np.float32(shortcut_scale), np.uint8(shortcut.zero_points[0])),
        *(branch.name, np.float32(_BRANCH_RANGE_FACTOR), np.uint8(SIGNED_ZERO_POINT)),
        *(np.float32(1), np.uint8(0)),
        domain=RUNTIME_DOMAIN,
    )
    return Activation(name, np.maximum(exact_sum, 0), scales, np.zeros(len(scales)))


def _add_tdnn(builder: GraphBuilder, source: Activation, layer: Convolution) -> Activation:
    """Merge the frequency axis into the channels, which the weights have in the other order."""
    batch_size, frame_count, bin_count, channel_count = source.values.shape
    merged = Activation(
        builder.add_node("Reshape", source.name, np.array([0, 0, bin_count * channel_count])),
        source.values.reshape(batch_size, frame_count, -1),
        np.tile(source.scales, bin_count),
        np.tile(source.zero_points, bin_count),
    )
    split_weights = layer.weights.reshape(len(layer.weights), channel_count, bin_count, -1)
    reordered = layer._replace(weights=split_weights.swapaxes(1, 2).reshape(layer.weights.shape))
    return builder.add_convolution(merged, reordered, is_rectified=True)


def _add_segments(builder: GraphBuilder, source: Activation) -> _Segments:
    """A gate's context is the mean over its segment plus the mean over all frames."""
    add_node, zero, one = builder.add_node, np.int64(0), np.int64(1)
    frame_count = add_node("Gather", add_node("Shape", source.name), one)
    frame_indices = add_node("Range", zero, frame_count, one)
    frame_segments = add_node("Div", frame_indices, np.int64(_SEGMENT_LENGTH))
    segment_count = add_node("Add", add_node("ReduceMax", frame_segments, keepdims=0), one)
    segment_indices = add_node("Range", zero, segment_count, one)
    segment_column = add_node("Unsqueeze", segment_indices, np.array([1]))
    membership = add_node("Cast", add_node("Equal", segment_column, frame_segments), to=_FLOAT)
    segment_weights = add_node("Div", membership, add_node("ReduceSum", membership, np.array([1])))
    float_count = add_node("Cast", frame_count, to=_FLOAT)
    pooling = add_node("Add", segment_weights, add_node("Reciprocal", float_count))
    return _Segments(frame_segments, pooling, float_count)


def _add_gated_convolution(
    builder: GraphBuilder, source: Activation, layer: DenseLayer, segments: _Segments
) -> Activation:
    """The gate is computed once for each segment, in float32."""
    bottleneck = builder.add_convolution(source, layer.bottleneck, is_rectified=True)
    local = builder.add_convolution(bottleneck, layer.local, is_rectified=False)

    exact_context = 2 * bottleneck.values.mean(axis=1, keepdims=True)
    exact_hidden = np.maximum(layer.gate_hidden.compute_output(exact_context), 0)
    exact_gates = (1 + np.tanh(layer.gate_output.compute_output(exact_hidden) / 2)) / 2
    values = local.values * exact_gates
    scales = choose_scales(values, is_rectified=False)

    add_node = builder.add_node
    context = add_node("MatMul", segments.pooling, _add_float_matrix(builder, bottleneck))
    hidden = _add_float_projection(builder, context, layer.gate_hidden, bottleneck.scales)
    logits = _add_float_projection(builder, add_node("Relu", hidden), layer.gate_output)
    gates = add_node("Mul", add_node("Sigmoid", logits), local.scales / scales)
    frame_gates = add_node("Gather", gates, segments.frame_segments)
    code_format = np.float32(1), np.uint8(SIGNED_ZERO_POINT)
    gated = add_node("Mul", add_node("DequantizeLinear", local.name, *code_format), frame_gates)
    name = add_node("QuantizeLinear", gated, *code_format)
    return Activation(name, values, scales, local.zero_points)


def _add_pooling_and_embedding(
    builder: GraphBuilder, source: Activation, layer: Convolution, frame_count: str
) -> Array:
    """Project each channel's mean and unbiased standard deviation; return the exact embeddings."""
    add_node = builder.add_node
    codes = _add_float_matrix(builder, source)
    means = add_node("Div", add_node("ReduceSum", codes, np.array([0])), frame_count)
    deviations = add_node("Sub", codes, means)
    squares = add_node("ReduceSum", add_node("Mul", deviations, deviations), np.array([0]))
    variances = add_node("Div", squares, add_node("Sub", frame_count, np.float32(1)))
    statistics = add_node("Concat", means, add_node("Sqrt", variances), axis=1)
    _add_float_projection(builder, statistics, layer, np.tile(source.scales, 2))

    exact_statistics = np.hstack([source.values.mean(axis=1), source.values.std(axis=1, ddof=1)])
    return layer.compute_output(exact_statistics[:, None])[:, 0]


def _add_float_projection(
    builder: GraphBuilder, name: str, layer: Convolution, input_scales: Array | float = 1.0
) -> str:
    matrix = np.ascontiguousarray((layer.get_matrix().T * input_scales).T, np.float32)
    return builder.add_node("Gemm", name, matrix, layer.bias)


def _add_float_matrix(builder: GraphBuilder, source: Activation) -> str:
    """Return the (frames, channels) codes as floats."""
    return builder.add_node("Cast", builder.add_node("Flatten", source.name, axis=2), to=_FLOAT)
