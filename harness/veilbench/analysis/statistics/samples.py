"""Means and spreads of a method's scores."""

import math
from collections.abc import Collection, Mapping

NOISE = 1e-10
"""Scores this close are equal: far above rounding error, and far below one item of any test set."""

Scores = Mapping[int, float]
"""One method's scores, by repeat."""


def mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def sd(values: Collection[float]) -> float | None:
    """The sample SD: None for one value, and exactly 0 for values that differ only by rounding."""
    if len(values) < 2:
        return None
    if max(values) - min(values) <= NOISE:
        return 0.0
    centre = mean(values)
    return math.sqrt(math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1))
