"""Weak labels that people gave, as a setting's records, and accuracy estimated from held-out ones."""

from collections.abc import Callable

import numpy as np

from veilbench.core.errors import CampaignError
from veilbench.core.seeds import Streams
from veilbench.data.dataset import Answers, Recorded, Split
from veilbench.settings.concealed import Concealed, accuracy_from_misses
from veilbench.settings.setting import Classes, Observed, Setting

Estimate = tuple[float, float, float]
"""An unbiased estimate, and the ends of its 95% interval."""


def as_observed(recorded: Recorded, rows: np.ndarray, classes: Classes, streams: Streams) -> Observed:
    """The recorded labels of `rows` as an `Observed`. An item with several labels gets a random one as `answer`."""
    if isinstance(recorded, Answers):
        return Observed(rows, recorded.answer[rows], recorded.shown[rows])
    counts = recorded.counts[rows][:, list(classes.known)]
    labels = counts.sum(1)
    picked = (counts.cumsum(1) > streams.numpy("weak labels").integers(labels.clip(min=1))[:, None]).argmax(1)
    return Observed(rows, np.where(labels > 0, picked, -1), excluded=counts if labels.max(initial=0) > 1 else None)


def bounded_mean(values: np.ndarray, least: float, most: float) -> Estimate:
    """The mean of bounded values, and a 95% interval that, unlike a t-interval, has a width when all are equal.

    Each end is Gaffke's (2005) bound, with a beta distribution fitted to its moments. For values that are all at the
    bounds, that is the Clopper–Pearson interval.
    """
    from scipy.special import betaincinv

    def end(bound: float, level: float) -> float:
        shares = (np.append(values, bound) - least) / (most - least)
        mean, variance = shares.mean(), shares.var() / (len(shares) + 1)
        if variance < 1e-24:
            return bound
        size = mean * (1 - mean) / variance - 1
        return float(least + (most - least) * betaincinv(mean * size, (1 - mean) * size, level))

    return float(values.mean()), end(least, 0.025), end(most, 0.975)


def holdout(test: Split, setting: Setting, classes: Classes, theta: float | None) -> Callable[[np.ndarray], Estimate]:
    """A function from predictions to an `Estimate` of accuracy, for a test split that has only weak labels.

    The interval is clipped to [0, 1].
    """
    assert test.answers is not None
    observed = as_observed(test.answers, np.arange(len(test.x)), classes, Streams(0, 0))
    answer, shown = observed.answer, observed.shown
    if shown is not None and (not isinstance(setting, Concealed) or setting._honest()):
        return lambda predictions: accuracy_from_misses(predictions, answer, shown)
    if (answer < 0).all() or (classes.hidden and (answer >= 0).all()):
        raise CampaignError(
            f"too few test items: {(answer >= 0).sum()} have a label and {(answer < 0).sum()} have none. Raise `test`"
        )
    weights = setting.batch(observed, setting.context(classes), theta, training=False).weights.double().numpy()

    def estimate(predictions: np.ndarray) -> Estimate:
        mean, *ends = bounded_mean(weights[np.arange(len(weights)), predictions], weights.min(), weights.max())
        low, high = np.clip(ends, 0, 1).tolist()
        return mean, low, high

    return estimate
