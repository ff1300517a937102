"""Convolution layers as arrays. Activations are channels-last: (batch, *positions, channels)."""

import itertools
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array


class Convolution(NamedTuple):
    """A convolution whose zero padding keeps the length at stride 1.

    Attributes:
        weights: (outputs, inputs, *kernel_shape).
        bias: (outputs,).
        strides: One for each kernel axis.
        dilations: One for each kernel axis.
    """

    weights: Array
    bias: Array
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    @property
    def kernel_shape(self) -> tuple[int, ...]:
        return tuple(self.weights.shape[2:])

    @property
    def padding(self) -> list[int]:
        return [size // 2 * dilation for size, dilation in zip(self.kernel_shape, self.dilations)]

    def extract_patches(self, values: Array) -> Array:
        """Return (batch, *output positions, kernel positions * inputs): what each output reads."""
        if not any(self.padding) and max(self.strides) == 1:
            return values
        padded = np.pad(values, [(0, 0), *zip(self.padding, self.padding), (0, 0)])
        slices_by_axis = [
            [slice(tap * dilation, tap * dilation + length, stride) for tap in range(size)]
            for size, dilation, stride, length in zip(
                self.kernel_shape, self.dilations, self.strides, values.shape[1:]
            )
        ]
        taps = [padded[:, *slices] for slices in itertools.product(*slices_by_axis)]
        return np.concatenate(taps, axis=-1)

    def get_matrix(self) -> Array:
        """Return the weights as the (kernel positions * inputs, outputs) factor of the patches."""
        return np.moveaxis(self.weights, 1, -1).reshape(len(self.weights), -1).T

    def compute_output(self, values: Array) -> Array:
        matrix = self.get_matrix()
        outputs = []
        for example in values:  # The patches of a whole batch would take gigabytes.
            patches = self.extract_patches(example[None])[0]
            products = patches.reshape(-1, len(matrix)) @ matrix
            outputs.append(products.reshape(*patches.shape[:-1], -1) + self.bias)
        return np.stack(outputs)


class Normalization(NamedTuple):
    """Batch normalization at inference: output = gain * input + bias, for each channel."""

    gain: Array
    bias: Array
