"""Rounding weights so that the errors cancel in a layer's output.

This is GPTQ (Frantar and others, arXiv:2210.17323): each rounding error is offset by changing the
weights, not yet rounded, of correlated inputs.
"""

import numpy as np

from svkit.arrays import Array

_DAMPING = 0.03  # Relative to the mean square. It limits the trust in the calibration inputs.


def round_weights(weights: Array, inputs: Array, max_magnitude: int) -> Array:
    """Round (D, outputs) `weights` to integers, to preserve their product with (N, D) `inputs`."""
    gram_matrix = (inputs.T @ inputs).astype(np.float64)
    gram_matrix[np.diag_indices_from(gram_matrix)] += (
        _DAMPING * gram_matrix.diagonal().mean() + 1e-6
    )
    # With gram_matrix = L Lᵀ, the output error of row j is that of rows j and above, weighted by L.
    factor = np.linalg.cholesky(gram_matrix)
    feedback = (factor / factor.diagonal()).T.astype(np.float32, order="C")
    rounded = np.empty(weights.shape, np.float32)
    errors = np.zeros_like(rounded)
    for row in reversed(range(len(weights))):
        target = weights[row] + feedback[row, row:] @ errors[row:]
        rounded[row] = np.minimum(np.maximum(np.rint(target), -max_magnitude), max_magnitude)
        errors[row] = weights[row] - rounded[row]
    return rounded
