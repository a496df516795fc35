"""Excess error against the number of training items, beside the 1/√n of the papers' bounds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from veilbench.analysis.figures.figure import Axis, Figure, Guide
from veilbench.analysis.figures.strips import Sample, Strip, pages
from veilbench.analysis.results.findings import CellResult, Findings
from veilbench.analysis.results.grouping import families
from veilbench.analysis.statistics.samples import NOISE, mean
from veilbench.metrics.quantities import Quantity
from veilbench.store.manifest import TaskEntry
from veilbench.store.outputs import ExcessOutput

_EXCESS = Quantity(name="excess_error", title="Excess test error", source="confusion", higher_is_better=False)
_TITLE = "Excess error against the number of training items"
_ABOUT = (
    f"{_TITLE}, on log axes. It is the test error less the mean test error of training on true labels at the largest "
    "size; a mean that is not above 0 is only in the CSV file. The grey line falls as 1/√n from the methods' geometric "
    "mean at the smallest size. The papers bound the excess risk at that rate; this is error, and no bound."
)


def _size(findings: Findings, task: TaskEntry) -> float | None:
    """The mean number of items trained on. It is less than `limit`, which also counts those held out or dropped."""
    cells = findings.cells[task.name].values()
    items = {row["repeat"]: record.items["train"] for cell in cells for row, record in cell.finished}
    return mean(items.values()) if items else None


def _by_size(findings: Findings, tasks: Sequence[TaskEntry], method: str) -> list[tuple[float, TaskEntry, CellResult]]:
    """The method's finished cells, in the tasks' order."""
    cells = [(task, cell) for task in tasks if (cell := findings.cells[task.name].get(method)) and cell.finished]
    return [(n, task, cell) for task, cell in cells if (n := _size(findings, task))]


def slope(sizes: Sequence[float], excesses: Sequence[float]) -> float | None:
    """The slope of the least-squares line on log axes, which is −0.5 for 1/√n; None if it cannot be fitted there."""
    if len(set(sizes)) < 2 or min(excesses) <= NOISE:
        return None
    return float(np.polyfit(np.log(sizes), np.log(excesses), 1)[0])


def _strip(findings: Findings, title: str, tasks: Sequence[TaskEntry]) -> Strip:
    tasks = sorted(tasks, key=lambda task: task.keys["limit"] or np.inf)
    strip = Strip(tasks)
    sized = {method: found for method in findings.methods(tasks) if (found := _by_size(findings, tasks, method))}
    upper_bound = next((found for method, found in sized.items() if method in findings.upper_bounds), None)
    # Were the upper bound's largest size unfinished, a smaller one's error would flatter every method.
    if upper_bound is None or upper_bound[-1][1] is not tasks[-1]:
        return strip
    best = mean(upper_bound[-1][2].values("accuracy"))
    samples: dict[str, list[Sample]] = {}
    for method, found in sized.items():
        excesses = [[best - accuracy for accuracy in cell.values("accuracy")] for _, _, cell in found]
        fitted = slope([n for n, _, _ in found], list(map(mean, excesses)))
        samples[method] = [
            (n, {"task": task.name, "items": n, "slope": fitted}, values)
            for (n, task, _), values in zip(found, excesses, strict=True)
        ]
    sizes = sorted({n for along in samples.values() for n, _, _ in along})
    axis = Axis("Training items n", "log", [(n, f"{n:,.0f}") for n, _, _ in upper_bound])
    strip.add(findings, title, axis, _EXCESS, samples, log=True)
    for i, plot in enumerate(strip.plots):
        if starts := [
            series.y[0] for series in plot.series if not series.appearance.upper_bound and series.x[0] == sizes[0]
        ]:
            start, ends = float(np.exp(np.log(starts).mean())), (sizes[0], sizes[-1])
            strip.plots[i] = replace(plot, guide=Guide("1/√n", ends, [start * (ends[0] / n) ** 0.5 for n in ends]))
    return strip


def excess(findings: Findings, output: ExcessOutput) -> Iterator[Figure]:
    found = families([task for task in findings.manifest.tasks if task.true_labels], "limit")
    strips = [_strip(findings, title, list(family.values())) for title, family in found if len(family) > 1]
    return pages(findings, output.excess, _TITLE, _ABOUT, strips, selects=True)
