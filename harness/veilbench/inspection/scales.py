"""Telling whether two samples are on one scale."""

import numpy as np

_FEWEST_ITEMS, _FEWEST, _MANY = 8, 10, 30
_WIDER = 20


def sample(x: np.ndarray, most: int = 500) -> np.ndarray:
    """Some of the items, at random and flattened."""
    count = min(len(x), most, max(_MANY, 2_000_000 // x[0].size))
    return x[np.random.default_rng(0).choice(len(x), count, replace=False)].reshape(count, -1)


def ends(values: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest of the finite values."""
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def apart(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the bulks of two samples do not overlap, or one is far the wider. Each value counts once.

    Two samples of one distribution, whatever it is, fail to overlap about once in 100,000 times.
    """
    size = min(len(one), len(other))
    one, other = np.unique(one[:size]), np.unique(other[:size])
    if (fewest := min(len(one), len(other))) < _FEWEST:
        # So few values, such as ratings, can fail to overlap by chance: the gap must be wide too.
        if size < _FEWEST_ITEMS or fewest < 3:
            return False
        lower, upper = sorted((one.astype(float), other.astype(float)), key=min)
        return bool(upper[0] - lower[-1] > 2 * min(np.ptp(lower), np.ptp(upper)))
    cut = 0.2 if fewest >= _MANY else 0
    (a, b), (c, d) = (
        (float(each[int(cut * len(each))]), float(each[-1 - int(cut * len(each))])) for each in (one, other)
    )
    return b < c or d < a or (fewest >= _MANY and max(b - a, d - c) > _WIDER * min(b - a, d - c))


def items_apart(one: np.ndarray, other: np.ndarray) -> bool:
    """Like `apart`, for flattened items: it compares the items' means, and their SDs."""
    with np.errstate(all="ignore"):
        means, sds = [x.mean(1, np.float64) for x in (one, other)], [x.std(1, np.float64) for x in (one, other)]
    return apart(*means) or apart(*sds)
