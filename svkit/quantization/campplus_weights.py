"""Reading the layers of CAM++ (Wang and others, arXiv:2303.00332) from an ONNX graph.

Layers are found by their shapes and order, because their names differ between exports. The result
is a hypothesis: the caller must compare its output with the graph's.
"""

import collections
from typing import NamedTuple

import numpy as np
import onnx

from svkit.arrays import Array
from svkit.quantization.layers import Convolution, Normalization

_RESIDUAL_BLOCK_COUNT = 4
_DEFAULT_EPSILON = 1e-5


class UnsupportedNetworkError(Exception):
    """The graph is not a CAM++."""


class ResidualBlock(NamedTuple):
    first: Convolution
    second: Convolution
    shortcut: Convolution | None


class DenseLayer(NamedTuple):
    """Appends `local`'s output to its input, gated by a two-layer function of the context."""

    normalization: Normalization
    bottleneck: Convolution
    local: Convolution
    gate_hidden: Convolution
    gate_output: Convolution


class TransitionLayer(NamedTuple):
    normalization: Normalization
    projection: Convolution


class CamPlusPlusWeights(NamedTuple):
    """The layers in order. Two-dimensional kernels are (time, frequency)."""

    stem: Convolution
    residual_blocks: list[ResidualBlock]
    head_output: Convolution
    tdnn: Convolution
    backbone: list[DenseLayer | TransitionLayer]
    embedding: Convolution


def read_campplus_weights(graph: onnx.GraphProto) -> CamPlusPlusWeights:
    """Read a graph whose constants are initializers, or raise UnsupportedNetworkError."""
    try:
        return _GraphReader(graph).read_weights()
    except (LookupError, ValueError) as error:
        raise UnsupportedNetworkError(str(error)) from error


class _GraphReader:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._nodes = list(graph.node)
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._consumers = collections.defaultdict(list)
        for node in self._nodes:
            for name in node.input:
                self._consumers[name].append(node)

    def read_weights(self) -> CamPlusPlusWeights:
        nodes = [node for node in self._nodes if node.op_type == "Conv"]
        head = [self._read_convolution(n) for n in nodes if len(self._get_weight_shape(n)) == 4]
        shortcuts = [layer for layer in head if layer.kernel_shape == (1, 1)]
        stem, *branches, head_output = (layer for layer in head if layer.kernel_shape != (1, 1))
        if len(branches) != 2 * _RESIDUAL_BLOCK_COUNT:
            raise ValueError(f"the residual blocks have {len(branches)} convolutions")
        blocks = [
            ResidualBlock(first, second, shortcuts.pop(0) if max(first.strides) > 1 else None)
            for first, second in zip(branches[::2], branches[1::2])
        ]
        tdnn_node, *_, last_node = (n for n in nodes if len(self._get_weight_shape(n)) == 3)
        backbone = [
            self._read_backbone_layer(node)
            for node in self._nodes
            if node.op_type == "BatchNormalization" and self._is_preactivation(node)
        ]
        embedding = self._read_convolution(last_node)
        if self._nodes[-1].op_type == "BatchNormalization":
            embedding = _fold_normalization(embedding, self._read_normalization(self._nodes[-1]))
        tdnn = self._read_convolution(tdnn_node)
        return CamPlusPlusWeights(stem, blocks, head_output, tdnn, backbone, embedding)

    def _is_preactivation(self, node: onnx.NodeProto) -> bool:
        return any(consumer.op_type == "Relu" for consumer in self._consumers[node.output[0]])

    def _read_backbone_layer(self, node: onnx.NodeProto) -> DenseLayer | TransitionLayer:
        normalization = self._read_normalization(node)
        (projection_node,) = self._find_next_convolutions(node)
        projection = self._read_convolution(projection_node)
        next_nodes = self._find_next_convolutions(projection_node)
        next_nodes.sort(key=lambda next_node: self._get_weight_shape(next_node)[-1])
        if not next_nodes or self._get_weight_shape(next_nodes[-1])[-1] == 1:
            return TransitionLayer(normalization, projection)
        hidden_node, local_node = next_nodes
        (output_node,) = self._find_next_convolutions(hidden_node)
        convolutions = map(self._read_convolution, (local_node, hidden_node, output_node))
        return DenseLayer(normalization, projection, *convolutions)

    def _find_next_convolutions(self, start_node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """Return the first convolution on each path from a node, up to any normalization."""
        found, visited_names = [], set()
        pending = list(self._consumers[start_node.output[0]])
        while pending:
            node = pending.pop()
            if node.output[0] in visited_names or node.op_type in ("BatchNormalization", "Shape"):
                continue
            visited_names.add(node.output[0])
            if node.op_type == "Conv":
                found.append(node)
            else:
                pending += self._consumers[node.output[0]]
        return found

    def _get_weight_shape(self, node: onnx.NodeProto) -> list[int]:
        return list(self._constants[node.input[1]].dims)

    def _read_parameters(self, node: onnx.NodeProto) -> list[Array]:
        return [onnx.numpy_helper.to_array(self._constants[name]) for name in node.input[1:]]

    def _read_convolution(self, node: onnx.NodeProto) -> Convolution:
        weights, *optional_bias = self._read_parameters(node)
        bias = optional_bias[0] if optional_bias else np.zeros(len(weights), np.float32)
        attributes = {attribute.name: attribute.ints for attribute in node.attribute}
        ones = [1] * (weights.ndim - 2)
        strides, dilations = attributes.get("strides", ones), attributes.get("dilations", ones)
        # The file has time as the last axis.
        return Convolution(weights.swapaxes(2, -1), bias, (*strides,)[::-1], (*dilations,)[::-1])

    def _read_normalization(self, node: onnx.NodeProto) -> Normalization:
        scale, bias, mean, variance = self._read_parameters(node)
        attributes = {attribute.name: attribute.f for attribute in node.attribute}
        gain = scale / np.sqrt(variance + attributes.get("epsilon", _DEFAULT_EPSILON))
        return Normalization(gain, bias - gain * mean)


def _fold_normalization(layer: Convolution, normalization: Normalization) -> Convolution:
    return layer._replace(
        weights=layer.weights * normalization.gain[:, None, None],
        bias=layer.bias * normalization.gain + normalization.bias,
    )
