"""A small random network with the architecture of CAM++, laid out as PyTorch exports it."""

import itertools
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_HEAD_CHANNELS = 4
_WIDTH, _GROWTH, _EMBEDDING_DIMENSION = 32, 8, 24


class _Graph:
    def __init__(self):
        self.nodes, self.constants = [], []
        self.rng = np.random.default_rng(0)
        self._names = map("v{}".format, itertools.count())

    def add_node(self, operator, *inputs, **attributes):
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [next(self._names)], **attributes))
        return self.nodes[-1].output[0]

    def add_convolution(self, name, *shape, stride=1, dilation=1):
        """`shape` is (outputs, inputs, *kernel). The stride applies to the first kernel axis."""
        weights = self.rng.normal(0, np.sqrt(1.5 / np.prod(shape[1:])), shape)
        kernel = shape[2:]
        return self.add_node(
            "Conv",
            name,
            weights.astype(np.float32),
            self.rng.normal(0, 0.1, shape[0]).astype(np.float32),
            strides=[stride, 1][: len(kernel)],
            dilations=[dilation] * len(kernel),
            pads=[size // 2 * dilation for size in kernel] * 2,
        )

    def add_normalization(self, name, channel_count):
        scale, variance = self.rng.uniform(0.5, 1.5, (2, channel_count)).astype(np.float32)
        bias, mean = self.rng.normal(0, 0.2, (2, channel_count)).astype(np.float32)
        return self.add_node("BatchNormalization", name, scale, bias, mean, variance)

    def _add_constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name


def write_tiny_campplus(path, *, gate_operator="Sigmoid"):
    """Another `gate_operator` gives a different architecture with the same layers."""
    graph = _Graph()
    add_node = graph.add_node
    hidden = add_node("Reshape", _add_head(graph), [0, 10 * _HEAD_CHANNELS, -1])
    hidden = graph.add_convolution(hidden, _WIDTH, 10 * _HEAD_CHANNELS, 5, stride=2)
    hidden = add_node("Relu", hidden)
    for dilation in (1, 2):
        for width in (_WIDTH, _WIDTH + _GROWTH):
            appended = _add_dense_layer(graph, hidden, width, dilation, gate_operator)
            hidden = add_node("Concat", hidden, appended, axis=1)
        hidden = add_node("Relu", graph.add_normalization(hidden, _WIDTH + 2 * _GROWTH))
        hidden = graph.add_convolution(hidden, _WIDTH, _WIDTH + 2 * _GROWTH, 1)
    hidden = add_node("Relu", graph.add_normalization(hidden, _WIDTH))

    means = add_node("ReduceMean", hidden, axes=[2])
    squares = add_node("ReduceSumSquare", add_node("Sub", hidden, means), axes=[2])
    frame_count = add_node("Gather", add_node("Shape", hidden), 2)
    divisor = add_node("Cast", add_node("Sub", frame_count, 1), to=TensorProto.FLOAT)
    stds = add_node("Sqrt", add_node("Div", squares, divisor))
    statistics = add_node("Concat", means, stds, axis=1)
    projected = graph.add_convolution(statistics, _EMBEDDING_DIMENSION, 2 * _WIDTH, 1)
    graph.add_normalization(add_node("Squeeze", projected, [2]), _EMBEDDING_DIMENSION)
    graph.nodes[-1].output[0] = "embedding"

    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", "T", 80])]
    outputs = [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, None)]
    onnx_graph = helper.make_graph(graph.nodes, "campplus", inputs, outputs, graph.constants)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(onnx_graph, opset_imports=opsets, ir_version=8), path)
    return Path(path).absolute()


def _add_head(graph):
    add_node, channels = graph.add_node, _HEAD_CHANNELS
    image = add_node("Unsqueeze", add_node("Transpose", "x", perm=[0, 2, 1]), [1])
    hidden = add_node("Relu", graph.add_convolution(image, channels, 1, 3, 3))
    for stride in (2, 1, 2, 1):
        inner = graph.add_convolution(hidden, channels, channels, 3, 3, stride=stride)
        branch = graph.add_convolution(add_node("Relu", inner), channels, channels, 3, 3)
        if stride == 2:
            hidden = graph.add_convolution(hidden, channels, channels, 1, 1, stride=2)
        hidden = add_node("Relu", add_node("Add", branch, hidden))
    return add_node("Relu", graph.add_convolution(hidden, channels, channels, 3, 3, stride=2))


def _add_dense_layer(graph, hidden, width, dilation, gate_operator):
    add_node = graph.add_node
    hidden = add_node("Relu", graph.add_normalization(hidden, width))
    hidden = graph.add_normalization(graph.add_convolution(hidden, _WIDTH, width, 1), _WIDTH)
    hidden = add_node("Relu", hidden)
    local = graph.add_convolution(hidden, _GROWTH, _WIDTH, 3, dilation=dilation)
    segments = add_node("AveragePool", hidden, kernel_shape=[100], strides=[100], ceil_mode=1)
    frame_count = add_node("Gather", add_node("Shape", hidden), 2)
    frame_segments = add_node("Div", add_node("Range", 0, frame_count, 1), 100)
    segment_means = add_node("Gather", segments, frame_segments, axis=2)
    context = add_node("Add", add_node("ReduceMean", hidden, axes=[2]), segment_means)
    context = add_node("Relu", graph.add_convolution(context, 16, _WIDTH, 1))
    gates = add_node(gate_operator, graph.add_convolution(context, _GROWTH, 16, 1))
    return add_node("Mul", local, gates)
