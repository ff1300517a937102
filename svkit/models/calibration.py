"""Calibration and fusion: an affine map from one or more scores to a log-likelihood ratio."""

import numpy as np
from msgspec import Struct, field

from svkit.arrays import Array

_L2_PENALTY = 1e-5
_MAX_ITERATIONS = 100
_LOSS_TOLERANCE = 1e-13


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """llr = scores @ weights + offset, in nats, with one weight per system."""

    weights: tuple[float, ...] = field(name="weights")
    offset: float = field(name="offset")

    def compute_llrs(self, scores: Array) -> Array:
        """Fuse (trials, systems) scores into (trials,) log-likelihood ratios."""
        return np.asarray(scores @ np.array(self.weights) + self.offset)

    def calibrate_scores(self, scores: Array) -> Array:
        """Map a single system's scores, of any shape, to log-likelihood ratios."""
        (slope,) = self.weights
        return np.asarray(slope * scores + self.offset)


def fit_calibration(scores: Array, is_target: Array) -> Calibration:
    """Fit (trials, systems) scores by logistic regression, with the two classes weighted equally.

    Labels are smoothed by Laplace's rule of succession, as in Platt scaling, so that separable
    scores give a finite slope and no more confidence than the trial counts support.
    """
    mean = scores.mean(axis=0)
    std = np.maximum(scores.std(axis=0), 1e-12)
    class_sizes = np.where(is_target, is_target.sum(), (~is_target).sum())
    smoothing = 1 / (class_sizes + 2)
    labels = np.where(is_target, 1 - smoothing, smoothing)
    inputs = np.column_stack([(scores - mean) / std, np.ones(len(scores))])
    parameters = _fit_logistic_regression(inputs, labels, 1 / class_sizes)
    weights = parameters[:-1] / std
    return Calibration(tuple(weights.tolist()), float(parameters[-1] - mean @ weights))


def _fit_logistic_regression(inputs: Array, labels: Array, trial_weights: Array) -> Array:
    """Minimize the weighted cross-entropy by Newton's method. The last input is the constant 1.

    scikit-learn finds the same minimum, but importing it takes longer than training a small model.
    """
    penalties = np.append(np.full(inputs.shape[1] - 1, _L2_PENALTY), 0)

    def compute_loss(parameters: Array) -> float:
        logits = inputs @ parameters
        cross_entropy = trial_weights @ (np.logaddexp(0, logits) - labels * logits)
        return float(cross_entropy + penalties @ parameters**2 / 2)

    parameters = np.zeros(inputs.shape[1])
    for _ in range(_MAX_ITERATIONS):
        probabilities = (1 + np.tanh(inputs @ parameters / 2)) / 2
        gradient = (trial_weights * (probabilities - labels)) @ inputs + penalties * parameters
        curvatures = trial_weights * probabilities * (1 - probabilities)
        hessian = (inputs.T * curvatures) @ inputs + np.diag(penalties)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < _LOSS_TOLERANCE:
            return np.asarray(parameters - step)
        loss = compute_loss(parameters)
        while compute_loss(parameters - step) > loss:
            step /= 2
        parameters = parameters - step
    return parameters
