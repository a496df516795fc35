"""The interface of a metric."""

import math
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from veilbench.core.registry import Component

if TYPE_CHECKING:
    from torch import Tensor

    from veilbench.core.batch import Context
    from veilbench.core.method import Method


class Metric(Component):
    """The base class of a score on the test set. It is only reported, and never chooses an epoch or a hyper-parameter.

    Define `from_confusion` or `from_scores`. Either may return None where the metric is not defined.
    """

    kind: ClassVar[str] = "metric"

    title: ClassVar[str] = ""
    """The metric's name in captions and on axes; by default its registered name."""
    higher_is_better: ClassVar[bool] = True
    is_share: ClassVar[bool] = False
    """Whether it lies between 0 and 1, and is shown in percent."""
    about_hidden: ClassVar[bool] = False
    """If true, it is measured only where the test set has the hidden class and the method can predict it."""

    def from_confusion(self, matrix: np.ndarray) -> float | None:
        """The value, from `matrix[true, predicted]`, which counts test items. The hidden class, if any, is last."""
        raise NotImplementedError

    def from_scores(self, scores: np.ndarray, y: np.ndarray) -> float | None:
        """The value, from `scores` [items, classes] as `read` returns them, and the items' true classes `y`."""
        raise NotImplementedError

    def read(self, method: "Method", scores: "Tensor", context: "Context") -> "Tensor | None":
        """What `from_scores` is given: by default the network's scores. None if the method has no such thing."""
        return scores

    @classmethod
    def sources(cls) -> list[Literal["confusion", "scores"]]:
        """Which of `from_confusion` and `from_scores` the class defines."""
        hooks: list[Literal["confusion", "scores"]] = ["confusion", "scores"]
        return [hook for hook in hooks if getattr(cls, f"from_{hook}") is not getattr(Metric, f"from_{hook}")]


def as_value(returned: float | None) -> float | None:
    """What a metric's hook returned, as a record can hold it: NaN and infinity count as not defined."""
    return None if returned is None or not math.isfinite(value := float(returned)) else value
