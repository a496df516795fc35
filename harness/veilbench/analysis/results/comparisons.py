"""Comparing the methods on each task and metric, and the rows of `comparisons.csv`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from veilbench.analysis.results.rows import UNMEASURED, Row
from veilbench.analysis.results.view import View
from veilbench.analysis.statistics.contest import Contest
from veilbench.analysis.statistics.samples import mean, sd
from veilbench.metrics.quantities import Quantity
from veilbench.store.manifest import Manifest, TaskEntry
from veilbench.store.outputs import TableOutput

COLUMNS = (
    *("task", "metric", "method", "n", "mean", "sd"),
    *("best", "difference", "p_value", "p_adjusted", "bold", "against"),
)
_ONLY_IF_ASKED = ("estimated_accuracy", "majority_accuracy")


def _compared(manifest: Manifest) -> Iterator[tuple[TaskEntry, Quantity, bool]]:
    """Each task and metric to compare, and whether to keep it even if no method has a score.

    Those to keep come first, so that the rows that format 1 had stay in their places.
    """
    asked = [output.metric for output in manifest.report or () if isinstance(output, TableOutput)]
    raced = [manifest.race.metric] if manifest.race else []
    always = dict.fromkeys(["accuracy", "hidden_recall", "holdout_accuracy", *asked, *raced])
    others = [each.name for each in manifest.reported if each.name not in (*always, *_ONLY_IF_ASKED)]
    quantities = manifest.quantities
    for names, keep in ((always, True), (others, False)):
        for task in manifest.tasks:
            yield from ((task, quantities[name], keep) for name in names if task.has(quantities[name]))


def contests(rows: Sequence[Row], manifest: Manifest, view: View) -> dict[tuple[str, str], Contest]:
    """The comparison of the methods, by task and metric."""
    finished, cells = defaultdict(list), defaultdict(list)
    for row in rows:
        if row["status"] == "ok":
            finished[row["task"], row["method"]].append(row)
    for cell in manifest.cells:
        cells[cell.task].append(cell)
    found, statistics, looks = {}, view.statistics(manifest), manifest.race.looks if manifest.race else ()
    for task, quantity, keep in _compared(manifest):
        name = quantity.name
        scores = {
            cell.method: {row["repeat"]: row[name] for row in finished[task.name, cell.method] if row[name] is not None}
            for cell in cells[task.name]
        }
        if keep or any(scores.values()):
            wanted = {cell.method: len(cell.repeats) for cell in cells[task.name] if not cell.ceiling}
            # If some repeats predate the metric, no method competes: the best of the rest would mean nothing.
            if any(name in (row[UNMEASURED] or "").split() for each in wanted for row in finished[task.name, each]):
                wanted = {}
            found[task.name, name] = Contest(scores, wanted, statistics, looks, quantity.higher_is_better)
    return found


def comparison_rows(found: dict[tuple[str, str], Contest]) -> list[Row]:
    """One row for each task, metric and method. None is an empty cell."""
    rows = []
    for (task, metric), contest in found.items():
        for method, scores in contest.scores.items():
            spread = len(scores), mean(scores.values()) if scores else None, sd(scores.values())
            difference = None if contest.best is None else contest.difference(method, contest.best)
            against, *p = contest.evidence(method) or (None, None, None)
            values = (task, metric, method, *spread, contest.best, difference, *p, contest.bold(method), against)
            rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows
