"""The derived parameters that svkit ships for the default pretrained network."""

import functools
from pathlib import Path

import msgspec
import numpy as np

from svkit.arrays import Array
from svkit.config import ConfigSection
from svkit.models.calibration import Calibration
from svkit.models.condition_profile import ConditionProfile
from svkit.systems.trained_model import DecisionThreshold

# `benchmarks/run.sh neural_parameters` rebuilds this file.
SHIPPED_PARAMETERS_PATH = Path(__file__).with_name("campplus.json")
_MAX_PROBE_ERROR = 2e-3  # Relative. Exports of one checkpoint differ by rounding alone.


class ShippedParameters(ConfigSection, frozen=True, kw_only=True):
    """What a verifier needs besides the network, when there is no training speech.

    Attributes:
        calibration: Maps scores to log-likelihood ratios.
        threshold: The decision threshold on those.
        condition_profile: The acoustic conditions of the speech behind those two.
        probe_embedding: Identifies the network that the other values were derived from.
        condition_directions: See `NeuralScorer`.
    """

    calibration: Calibration
    threshold: DecisionThreshold
    condition_profile: ConditionProfile
    probe_embedding: list[float]
    condition_directions: list[list[float]]


def find_shipped_parameters(probe_embedding: Array) -> ShippedParameters | None:
    """Return the parameters of the network with this `PretrainedExtractor.probe_embedding`."""
    parameters = _read_parameters(SHIPPED_PARAMETERS_PATH)
    expected = np.array(parameters.probe_embedding)
    if probe_embedding.shape != expected.shape:
        return None
    if np.linalg.norm(probe_embedding - expected) > _MAX_PROBE_ERROR * np.linalg.norm(expected):
        return None
    return parameters


@functools.cache
def _read_parameters(path: Path) -> ShippedParameters:
    return msgspec.json.decode(path.read_bytes(), type=ShippedParameters)
