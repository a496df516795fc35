"""Measured scores beside the papers'."""

from dataclasses import replace

from veilbench.analysis.prose.notes import (
    selection_sentence,
    spread_phrase,
    table_remarks,
    task_notes,
)
from veilbench.analysis.results.findings import CellResult, Findings
from veilbench.analysis.results.literature import Published, literature, published, published_name
from veilbench.analysis.tables.departures import departures
from veilbench.analysis.tables.scores import F1_ASIDE, LACKS, lacking_note, score_entry
from veilbench.analysis.tables.table import NOT_APPLICABLE, Block, Entry, Heading, Table, annotated
from veilbench.analysis.words import percent, signed
from veilbench.core.wording import listed
from veilbench.store.manifest import TaskEntry

_OUR_BASELINE = "Our implementation of this baseline, which may differ from the one that the paper ran."
_COLUMNS = [Heading("measured"), Heading("published"), Heading("difference")]


def _line(findings: Findings, task: TaskEntry, cell: CellResult, metric: str, theirs: Published) -> list[Entry]:
    ours = score_entry(findings, task, cell, findings.quantities[metric])
    differs = departures(findings.manifest, task, cell.entry, findings.rule)
    notes = [f"Differs from the paper, whose values are in brackets: {'; '.join(differs)}."] if differs else []
    same, sd = theirs.method == published_name(cell.entry), theirs.sd and round(theirs.sd, 4)
    if same and theirs.method not in literature().proposed:
        notes.append(_OUR_BASELINE)
    printed = Entry(
        percent(theirs.mean) + ("" if theirs.sd is None else f" ± {percent(theirs.sd)}"),
        aside="" if same else f"({theirs.method})",
        values={"mean": round(theirs.mean, 4), "sd": sd, "n": theirs.n, "method": theirs.method},
    )
    if ours.absent:
        difference = NOT_APPLICABLE
    else:
        gap = ours.values["mean"] - theirs.mean
        difference = Entry(signed(gap, is_share=True), values={"": gap})
    return [replace(ours, notes=(*notes, *ours.notes)), printed, difference]


def published_table(findings: Findings, name: str, metric: str) -> Table | None:
    """The measured scores beside the published ones; None if no task matches one of the papers'."""
    tasks = [task for task in findings.manifest.tasks if published(task, metric)]
    rows, entries, unmatched = [], [], []
    for task in tasks:
        numbers = published(task, metric)
        # A table that lacks the paper's own method has no best to stand in for another.
        whole = any(method in numbers for method in literature().proposed)
        best = max(numbers.values(), key=lambda number: number.mean) if whole else None
        for method in findings.rivals(task, metric):
            cell = findings.cells[task.name][method]
            if theirs := numbers.get(published_name(cell.entry), best):
                rows.append(Heading(method, findings.title(task)))
                entries.append(_line(findings, task, cell, metric, theirs))
            else:
                unmatched.append(f"({findings.title(task)})")
    if not rows:
        return None
    blocks = [Block("", ("task", "method"), ("", "source"), rows, _COLUMNS, entries)]
    label = findings.quantities[metric].label
    caption = (
        f"{label}, measured and published. Measured: {spread_phrase(findings.manifest)}. "
        + (f"{F1_ASIDE} " if metric == "hidden_recall" else "")
        + "A method with no published number is set against the task's best, named in brackets. The difference is "
        f"measured less published, in points, and is not tested. {selection_sentence(findings)}"
    )
    lacking = f"For {listed(unmatched, 3)}, we have only the baselines' numbers, so other methods are left out."
    remarks = [lacking] if unmatched else []
    for key, paper in literature().papers.items():
        if used := {n.table for task in tasks for n in published(task, metric).values() if n.paper == key}:
            noun = "Tables" if len(used) > 1 else "Table"
            tables = f"{noun} {listed(sorted(used))} of " if any(used) else ""
            remarks.append(f"Published: {tables}{paper.credit}. {paper.unknown}")
    title = f"{label} beside the papers'" + (", oracle selection" if findings.rule == "oracle" else "")
    table = Table(
        name, title, caption, blocks, lacking_note(findings, tasks, blocks, LACKS), table_remarks(findings, tasks)
    )
    of_tasks = {note for task in tasks for note in task_notes(task)}
    return annotated(table, [*remarks, *table.remarks], of_tasks, "there is no measured score to compare")
