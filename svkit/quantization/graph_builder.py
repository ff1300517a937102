"""Building an ONNX graph of 8-bit operators, and calibrating it as it grows.

Each operation also computes its exact result on the calibration batch, which determines the range
of each output channel. Those ranges are folded into the weights, so every channel uses all 8 bits.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import onnx

from svkit.arrays import Array
from svkit.quantization.layers import Convolution, Normalization
from svkit.quantization.weight_rounding import round_weights

RUNTIME_DOMAIN = "com.microsoft"  # onnxruntime's operators, which include channels-last ones.
SIGNED_ZERO_POINT = 128
_MAX_CODE = 255
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights could overflow.
_MAX_WEIGHT = 64
# Real speech activates channels that the synthetic calibration batch hardly does, so ranges exceed
# its extreme values, and have a minimum relative to the layer's median range.
_HEADROOM_STDS = 6.0
_MIN_RECTIFIED_RANGE_RATIO, _MIN_SIGNED_RANGE_RATIO = 2.5, 1.25
_MIN_RANGE = 1e-6
_STD_ROW_STRIDE = 7
_MAX_PATCH_COUNT = 20_000
_MAX_BIAS = 1 << 30


class Activation(NamedTuple):
    """A uint8 tensor that represents (code - zero_points) * scales.

    Attributes:
        name: Its name in the graph.
        values: Its exact (batch, *positions, channels) values on the calibration batch.
        scales: (channels,).
        zero_points: (channels,). They differ only in a concatenation.
    """

    name: str
    values: Array
    scales: Array
    zero_points: Array


class GraphBuilder:
    """Collects nodes and constants. A node's inputs are tensor names or arrays."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = map("t{}".format, itertools.count())
        self._scalar_names: dict[tuple[str, float], str] = {}

    def add_node(self, operator: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        """Append a node, and return the name of its output."""
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        output_name = next(self._names)
        self.nodes.append(onnx.helper.make_node(operator, names, [output_name], **attributes))
        return output_name

    def add_convolution(
        self,
        source: Activation,
        layer: Convolution,
        *,
        is_rectified: bool,
        scales: Array | None = None,
    ) -> Activation:
        """Append a convolution. With a zero point of 0, saturation acts as a ReLU."""
        values = layer.compute_output(source.values)
        if scales is None:
            scales = choose_scales(values, is_rectified=is_rectified)
        kernel_size = math.prod(layer.kernel_shape)
        matrix = layer.get_matrix() * np.tile(source.scales, kernel_size)[:, None] / scales
        bias = layer.bias / scales
        weight_scales = _choose_weight_scales(np.abs(matrix).max(axis=0), bias)
        input_codes = _sample_patches(layer, source.values) / np.tile(source.scales, kernel_size)
        weight_codes = round_weights(matrix / weight_scales, input_codes, _MAX_WEIGHT)
        # Rounding the weights shifts the mean output, which the bias restores.
        bias += input_codes.mean(axis=0) @ (matrix - weight_codes * weight_scales)
        kernels = weight_codes.T.reshape(len(scales), *layer.kernel_shape, -1)
        zero_point = 0 if is_rectified else SIGNED_ZERO_POINT
        name = self._add_convolution_node(
            source.name,
            np.moveaxis(kernels, -1, 1),
            weight_scales,
            bias,
            zero_points=(int(source.zero_points[0]), zero_point),
            strides=layer.strides,
            dilations=layer.dilations,
            pads=2 * layer.padding,
        )
        if is_rectified:
            np.maximum(values, 0, out=values)
        return Activation(name, values, scales, np.full(len(scales), zero_point))

    def add_rectified_normalization(self, source: Activation, layer: Normalization) -> Activation:
        """Append batch normalization and a ReLU, as a depthwise convolution of size 1."""
        values = source.values * layer.gain
        values += layer.bias
        scales = choose_scales(values, is_rectified=True)
        gains = layer.gain * source.scales / scales
        bias = layer.bias / scales - gains * source.zero_points
        weight_scales = _choose_weight_scales(np.abs(gains), bias)
        kernels = np.rint(gains / weight_scales)[:, None, None]
        name = self._add_convolution_node(
            source.name, kernels, weight_scales, bias, zero_points=(0, 0), group=len(scales)
        )
        return Activation(name, np.maximum(values, 0, out=values), scales, np.zeros(len(scales)))

    def add_concatenation(self, *sources: Activation) -> Activation:
        names, *arrays = zip(*sources)
        name = self.add_node("Concat", *names, axis=-1)
        return Activation(name, *(np.concatenate(parts, axis=-1) for parts in arrays))

    def _add_convolution_node(
        self,
        source_name: str,
        kernels: Array,
        weight_scales: Array,
        bias: Array,
        *,
        zero_points: tuple[int, int],
        **attributes: Any,
    ) -> str:
        """`bias` is in output codes, and `zero_points` are the input's and the output's."""
        return self.add_node(
            "QLinearConv",
            *(source_name, np.float32(1), np.uint8(zero_points[0])),
            *(kernels.astype(np.int8), weight_scales.astype(np.float32), np.int8(0)),
            *(np.float32(1), np.uint8(zero_points[1])),
            np.rint(bias / weight_scales).astype(np.int32),
            domain=RUNTIME_DOMAIN,
            channels_last=1,
            **attributes,
        )

    def _add_constant(self, value: Array | np.generic) -> str:
        name = next(self._names)
        if isinstance(value, np.generic):
            shared_name = self._scalar_names.setdefault((value.dtype.name, value.item()), name)
            if shared_name != name:
                return shared_name
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


def choose_scales(values: Array, *, is_rectified: bool) -> Array:
    """Return each channel's step size. `values` are those before any ReLU."""
    rows = _flatten_positions(values)
    stds = rows[::_STD_ROW_STRIDE].std(axis=0)
    extremes = rows.max(axis=0)
    if not is_rectified:
        extremes = np.maximum(extremes, -rows.min(axis=0))
    if values.ndim == 4:  # With a frequency axis, there are enough values to include the extremes.
        ranges = np.maximum(extremes, stds)
    else:
        ranges = np.maximum(extremes, 0) + _HEADROOM_STDS * stds
        min_ratio = _MIN_RECTIFIED_RANGE_RATIO if is_rectified else _MIN_SIGNED_RANGE_RATIO
        ranges = np.maximum(ranges, min_ratio * np.median(ranges))
    ranges += _MIN_RANGE
    return np.asarray(ranges / (_MAX_CODE if is_rectified else _MAX_CODE - SIGNED_ZERO_POINT))


def _choose_weight_scales(max_magnitudes: Array, bias: Array) -> Array:
    """Return step sizes at which the weights and the 32-bit bias both fit."""
    scales = np.maximum(max_magnitudes / _MAX_WEIGHT, np.abs(bias) / _MAX_BIAS)
    return np.asarray(np.maximum(scales, 1 / _MAX_BIAS))


def _sample_patches(layer: Convolution, values: Array) -> Array:
    stride = math.ceil(math.prod(values.shape[:-1]) / _MAX_PATCH_COUNT) | 1
    examples = (_flatten_positions(layer.extract_patches(example[None])) for example in values)
    return np.concatenate([patches[::stride].copy() for patches in examples])


def _flatten_positions(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])
