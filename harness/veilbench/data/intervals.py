"""Confidence intervals for proportions of a survey's answers."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def clopper_pearson(count: int, n: int, level: float = 0.95) -> tuple[float, float]:
    """The exact interval for a binomial share, which covers at least as often as `level` however rare the event."""
    from scipy.stats import binomtest  # only a survey pays for the import

    low, high = binomtest(count, n).proportion_ci(level)
    return float(low), float(high)


def weighted_margins(
    counts: tuple[int, int], weights: tuple[float, float], n: int, level: float = 0.95
) -> tuple[float, float]:
    """How far the interval reaches below and above Σ weight·count/n, for the counts of two different answers.

    Each count's exact margins are added as correlated errors (the method of variance estimates recovery, MOVER).
    Its coverage is approximate.
    """
    first, second = counts
    correlation = -((first * second / ((n - first) * (n - second))) ** 0.5) if first and second else 0.0
    ends = [
        sorted(weight * (end - count / n) for end in clopper_pearson(count, n, level))
        for count, weight in zip(counts, weights, strict=True)
    ]
    if weights[0] * weights[1] < 0:
        correlation = -correlation
    below, above = (max(0.0, a * a + b * b + 2 * correlation * a * b) ** 0.5 for a, b in zip(*ends, strict=True))
    return below, above
