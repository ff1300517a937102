"""The scale on which the decision rule measures how far a score lies above a threshold."""

from typing import NamedTuple

import numpy as np

from svkit.arrays import Array

_MIN_SPAN = 3.0  # Of the self-score above the origin, in standard deviations.
_MIN_DISTANCE = 0.2  # Relative to the origin's. Below it, the map continues linearly.


class MarginScale(NamedTuple):
    """An increasing map from scores to margins, with the value 0 and slope 1 / `std` at `origin`.

    An embedding system's score is about `self_score` minus a squared distance. A shared channel
    shortens all distances, which compresses the scores far more than the distances. Margins are
    therefore linear in the distance. If `self_score` is None, they are linear in the score.
    """

    origin: float
    std: float
    self_score: float | None

    def convert_to_margins(self, scores: Array) -> Array:
        linear_margins: Array = (scores - self.origin) / self.std
        if self.self_score is None:
            return linear_margins
        span = self._get_span(self.self_score)
        squared_distances = 1 - linear_margins / span
        bounded = np.maximum(squared_distances, _MIN_DISTANCE**2)
        distances = np.sqrt(bounded) + (squared_distances - bounded) / (2 * _MIN_DISTANCE)
        return np.asarray(2 * span * (1 - distances))

    def convert_to_score(self, margin: float) -> float:
        if self.self_score is None:
            return self.origin + self.std * margin
        span = self._get_span(self.self_score)
        distance = 1 - margin / (2 * span)
        bounded = max(distance, _MIN_DISTANCE)
        squared_distance = bounded**2 + (distance - bounded) * 2 * _MIN_DISTANCE
        return self.origin + self.std * span * (1 - squared_distance)

    def _get_span(self, self_score: float) -> float:
        return max((self_score - self.origin) / self.std, _MIN_SPAN)
