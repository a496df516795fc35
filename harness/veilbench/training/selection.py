"""Choosing an epoch from a trial's curves, and stopping a hopeless trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from veilbench.store.rules import Rule, Select

Curves = Mapping[str, Sequence[float]]


def epoch_scores(curves: Curves, rule: Rule) -> Sequence[float]:
    """Each epoch's score; higher is better. Only `oracle` reads the test set."""
    if rule == "oracle":
        return curves["accuracy"]
    if rule == "likelihood" and "validation_nll" in curves:
        return [-value for value in curves["validation_nll"]]
    return curves["estimated_accuracy"]


def choose_epoch(curves: Curves, rule: Rule) -> int:
    """The chosen epoch, counted from 1. Ties go to the later one."""
    scores = epoch_scores(curves, rule)
    return len(scores) if rule == "last" else max(range(len(scores)), key=lambda i: (scores[i], i)) + 1


def trial_score(curves: Curves, rule: Rule) -> float:
    """The score by which a search compares trials: that of the chosen epoch."""
    return epoch_scores(curves, rule)[choose_epoch(curves, rule) - 1]


@dataclass(frozen=True)
class Pruning:
    """Stops a trial after the first epoch at which its best score so far is below that epoch's threshold in `bars`."""

    rule: Select
    bars: tuple[float | None, ...]

    def stops(self, curves: Curves, epoch: int) -> bool:
        bar = self.bars[epoch - 1] if epoch <= len(self.bars) else None
        return bar is not None and max(epoch_scores(curves, self.rule)[:epoch]) < bar
