"""Whose fault a failure is, the trial's or its node's, and so whether and where the trial runs again.

Tune's own retries would go on sending trials to a broken node, and would not say which one it is.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from veilbench.protocol.agenda import Failure

ATTEMPTS = 3
"""How often a trial is started before a failure counts as its own."""
STRIKES = 3
"""How many failures in a row, of trials that then finish elsewhere, set a node aside."""


@dataclass
class _Streak:
    """A node's failures since it last finished a trial."""

    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By key, when each trial started and failed."""
    cleared: set[str] = field(default_factory=set)
    """Those that have since finished on another node."""
    reason: str = ""

    def strikes(self) -> int:
        """How many failures count against the node. Trials that ran at the same time count once."""
        count, last = 0, -float("inf")
        for started, ended in sorted((self.spans[key] for key in self.cleared), key=lambda span: span[1]):
            if started >= last:
                count, last = count + 1, ended
        return count


class Health:
    def __init__(self) -> None:
        self.proven: set[str] = set()
        """The nodes that have finished a trial."""
        self._streaks: defaultdict[str, _Streak] = defaultdict(_Streak)

    def failed(self, failure: Failure, started: float, ended: float) -> None:
        streak = self._streaks[failure.node]
        streak.spans[failure.record.key], streak.reason = (started, ended), failure.record.reason

    def finished(self, key: str, node: str) -> dict[str, str]:
        """Note that a trial finished on `node`. Returns the nodes that this shows to be faulty, with their last errors.

        Only a trial that finishes elsewhere counts against a node, so a method that always fails condemns none.
        """
        self.proven.add(node)
        self._streaks.pop(node, None)
        suspects = {other: streak for other, streak in self._streaks.items() if key in streak.spans}
        for streak in suspects.values():
            streak.cleared.add(key)
        return {other: streak.reason for other, streak in suspects.items() if streak.strikes() >= STRIKES}

    def choices(self, failures: Sequence[Failure], usable: Collection[str]) -> frozenset[str] | None:
        """The nodes on which a failed trial may run next. None means any.

        They are the soundest that it has not tried or, failing those, the ones where it raised no ordinary error.
        """
        if not failures:
            return None
        untried = frozenset(usable) - {failure.node for failure in failures}
        no_error = frozenset(usable) - {failure.node for failure in failures if failure.kind == "error"}
        return untried.difference(self._streaks) or untried & self.proven or untried or no_error or None

    def verdict(self, failures: Sequence[Failure], usable: Collection[str], aside: Collection[str]) -> Failure | None:
        """The failure to record, or None if the trial is to run again."""
        charged = [failure for failure in failures if failure.kind != "start" and failure.node not in aside]
        if not charged or failures[-1] is not charged[-1]:
            return None
        # On the same node, an ordinary error would only come again.
        if len(charged) < ATTEMPTS and (charged[-1].kind != "error" or self.choices(failures, usable)):
            return None
        return max(reversed(charged), key=lambda failure: failure.node in self.proven)
