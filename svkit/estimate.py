"""A statistic with its confidence interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A value and the bounds of its 95 % confidence interval, which are None if it has none."""

    value: float
    low: float | None = None
    high: float | None = None
