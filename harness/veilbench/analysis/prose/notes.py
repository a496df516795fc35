"""What a reader must be told beside a number: captions and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence

from veilbench.analysis.prose.glossary import glossary
from veilbench.analysis.prose.training import failed_to_learn, is_trivial, lost_candidates, own_budget
from veilbench.analysis.results.findings import CellResult, Findings
from veilbench.analysis.results.literature import literature
from veilbench.analysis.results.rows import Row
from veilbench.analysis.statistics.contest import Contest
from veilbench.analysis.words import in_sentence, percent, points, spelled
from veilbench.core.revisions import Revision
from veilbench.core.wording import counted, listed
from veilbench.metrics.quantities import Quantity
from veilbench.store.manifest import Baseline, CellEntry, Manifest, TaskEntry

UPPER_BOUND = "Upper bound: trained on the true labels, so it is not tested against the others."
_PRIOR = "the true class prior θ (the share of the items that belong to the known classes)"
TRUE_THETA = f"Methods were given {_PRIOR}."
SCALED_THETA = f"Training used {_PRIOR} times a factor that misstates it; the choice of epoch used θ itself."
PRIORS = f"Methods that need it were given {_PRIOR}."
_IGNORED = {
    "labels": "Its objective makes no use of what it was told of the labels' bias or errors.",
    "shares": "Its objective makes no use of what it was told of the thinned classes.",
}
BIASED = (
    "The estimator as its paper prints it, which is biased, the more so the more labels are shown. "
    "The option “unbiased” corrects that."
)
FALLBACK = "It gives no class probabilities, so its epoch was chosen by estimated accuracy in place of the likelihood."
BLIND = "It cannot predict the hidden class, so it gets every item of that class wrong."
TRIVIAL = "Its accuracy is no better than that of always predicting the commonest class."
ORACLE = "Oracle selection reads the test labels, so these numbers are too high to report as results."

_STATUSES = {
    "diverged": "diverged (training gave infinite or undefined numbers)",
    "failed": "failed (training stopped with an error)",
    "pending": "pending (not yet run)",
    "missing": "missing (the record is lost)",
}
RULES = {
    "auto": "the accuracy estimated from held-out weak labels",
    "estimate": "the accuracy estimated from held-out weak labels",
    "likelihood": "the likelihood of held-out weak labels",
    "last": "the last epoch's accuracy, as estimated from held-out weak labels",
    "oracle": "test accuracy (oracle selection)",
}
_EPOCHS = {
    "last": "The last epoch is reported",
    "auto": "The last epoch is reported, unless held-out weak labels clearly favour an earlier one",
}


def selection_sentence(findings: Findings) -> str:
    """How the epoch and the hyper-parameters were chosen."""
    said = _selection(findings)
    if all(task.about.score == "covering_rate" for task in findings.manifest.tasks):
        return said.replace("accuracy estimated from", "covering rate on").replace(
            "accuracy, as estimated from", "covering rate on"
        )
    return said


def _selection(findings: Findings) -> str:
    rule, own = findings.rule, findings.manifest.select
    searched = any(len(search.candidates) > 1 for cell in findings.manifest.cells for search in cell.searches)
    epoch = _EPOCHS.get(rule, f"The epoch is chosen by {RULES[rule]}")
    if not searched:
        return f"{epoch}."
    if rule == own and rule not in _EPOCHS:
        return f"Epoch and hyper-parameters are chosen by {RULES[rule]}."
    return f"{epoch}; hyper-parameters are chosen by {RULES[own]}."


def name_of_test(findings: Findings) -> str:
    statistics, race = findings.statistics, findings.manifest.race
    test = "paired t-test" if statistics.test == "paired" else "Welch's t-test"
    looks = f" and {len(race.looks)} looks at the results" if race and len(race.looks) > 1 else ""
    sides, correction = {
        "holm": ("two", f"Holm-adjusted over all pairs of methods{looks}"),
        "best": ("one", f"Bonferroni-adjusted over a method's rivals{looks}"),
        "none": ("two", "with no correction"),
    }[statistics.correction]
    return f"{sides}-sided {test} over seeds, at level α = {statistics.alpha:g}, {correction}"


def bold_sentence(findings: Findings) -> str:
    which = "each task's best method, and all that it does not beat significantly"
    if findings.statistics.correction == "best":
        which = "the methods that could be the best, since no rival with all its repeats is significantly better"
    return f"Bold: {which} ({name_of_test(findings)})."


def repeats_phrase(manifest: Manifest) -> str:
    """As in "n = 5"; in a race, "n = 5, 10 or 20"."""
    return "n = " + listed(map(str, manifest.race.looks if manifest.race else [manifest.repeats]), last="or")


def spread_phrase(manifest: Manifest) -> str:
    if manifest.repeats == 1:
        return "n = 1 repeat, so there is no ± SD"
    race = ""
    if manifest.race:
        title = in_sentence(manifest.quantities[manifest.race.metric].title)
        race = f"; a method got no more repeats once it was ruled out on {title}"
    return f"mean ± sample SD (standard deviation) over {repeats_phrase(manifest)} repeats with different seeds{race}"


def _sentence(text: str) -> str:
    """The text with a capital and a full stop. A symbol or a key at the start keeps its case."""
    return re.sub(r"^[a-z]+ ", lambda word: word[0].capitalize(), text) + "."


def theta_note(task: TaskEntry) -> str:
    """The footnote that says methods were given the true class prior θ; empty if they were not."""
    if not task.true_theta:
        return ""
    if not task.about.theta_in_labels:
        return PRIORS
    return TRUE_THETA if task.about.theta_scale == 1 else SCALED_THETA


def task_notes(task: TaskEntry) -> list[str]:
    """The footnotes that hold for every method of the task."""
    of_data = [caution.finding for caution in task.inspection.cautions] if task.inspection else []
    return [*filter(None, [theta_note(task)]), *task.about.notes, *task.cautions, *of_data]


def _ignored(task: TaskEntry, cell: CellEntry) -> list[str]:
    """Footnotes for a built-in method that ignores flaws that it was told of. Of a plugin, that is not known."""
    if f"method {cell.name}" not in cell.revisions or cell.ceiling:
        return []
    forms = {cell.name, *(f"{cell.name} {key}={spelled(value)}" for key, value in cell.options.items())}
    return [_IGNORED[what] for what in task.about.told if forms.isdisjoint(glossary().allowing_for[what])]


def _closed_set(task: TaskEntry, cell: CellEntry) -> list[str]:
    """The footnote for a method that cannot predict the task's hidden class, or can only with our gate."""
    if task.hidden and not cell.predicts_hidden:
        return [f"{BLIND} The option “gate” lets it."]
    # The built-in methods on candidate sets learn a concealed class by themselves.
    by_itself = task.kind == "shown" and f"method {cell.name}" in cell.revisions
    has_gate = cell.options.get("gate") and task.hidden and not cell.joint_scores and not by_itself
    return [glossary().options["gate=true"]] if has_gate else []


def _biased(cell: CellEntry) -> list[str]:
    """The footnote for a built-in estimator that ran in its printed form in some repeat."""
    ran_with = [(cell.options | repeat.hyperparameters).get("unbiased") for repeat in cell.repeats]
    return [BIASED] if False in ran_with and cell.name in glossary().biased else []


def estimated_theta(findings: Findings, task: TaskEntry) -> str:
    """The footnote for a method that trained with an estimate of θ."""
    values, truth = findings.thetas(task), findings.true_theta(task)
    ends = listed((f"{end(values):.2f}" for end in (min, max) if values), last="to")
    found = f", as {ends}" if ends else ""
    if truth is not None:
        found += f" where the true value is {truth:.2f}"
    return (
        f"The class prior θ (the known classes' share) was estimated from the weak labels{found}. "
        "A method that relies on θ can lose much accuracy to a wrong one."
    )


def outdated_note(revision: Revision) -> str:
    return f"Out of date: trained before the {revision.subject} was corrected."


def _coinciding(twins: Sequence[CellEntry]) -> str:
    names = {cell.name for cell in twins}
    known = [each.why for each in literature().coinciding if len(names) > 1 and names <= each.methods]
    return " ".join([f"{listed(cell.method for cell in twins)} scored the same in every epoch and repeat.", *known])


def metric_notes(cell: CellResult, quantity: Quantity) -> list[str]:
    """Why finished repeats lack this metric."""
    faults = sum(quantity.key in record.metric_faults for _, record in cell.finished)
    notes = [f"The metric failed in {counted(faults, 'repeat')}."] if faults else []
    if old := cell.unmeasured(quantity):
        notes.append(f"Not measured in {counted(old, 'repeat')}, which finished before this metric was added.")
    return notes


def _own_notes(cell: CellResult) -> list[str]:
    """What the method itself said of its trials."""
    notes = []
    for note, n in Counter(note for _, record in cell.finished for note in dict.fromkeys(record.notes)).items():
        some = f" (in {n} of {len(cell.finished)} repeats)" if n < len(cell.finished) else ""
        notes.append(_sentence(glossary().reworded.get(note, note).strip().rstrip(".") + some))
    return notes


def doubts(findings: Findings, task: TaskEntry, cell: CellResult) -> list[str]:
    """Why the cell's mean should not be taken at face value."""
    notes = [outdated_note(revision) for revision in findings.manifest.corrections(cell.entry) if cell.finished]
    if is_trivial(task, cell):
        notes.append(TRIVIAL)
    return notes + failed_to_learn(findings, cell)


def cell_notes(findings: Findings, task: TaskEntry, cell: CellResult) -> list[str]:
    entry = cell.entry
    notes = task_notes(task) + _ignored(task, entry) + _closed_set(task, entry)
    if entry.ceiling:
        notes.append(UPPER_BOUND)
    notes += _biased(entry) + own_budget(findings, entry)
    if findings.estimates_theta(task) and findings.relies_on_theta(task, entry) and cell.finished:
        notes.append(estimated_theta(findings, task))
    if findings.rule == "likelihood" and any("validation_nll" not in record.curves for _, record in cell.finished):
        notes.append(FALLBACK)
    if twins := findings.twins.get((entry.task, entry.method)):
        notes.append(_coinciding(twins))
    notes += doubts(findings, task, cell) + lost_candidates(findings, entry) + _own_notes(cell)
    return list(dict.fromkeys(notes))


def spared(contest: Contest, method: str, quantity: Quantity) -> list[str]:
    """The footnote for a method that is not ruled out only because its search may have been unlucky."""
    if method not in contest.spared:
        return []
    return [
        "Not ruled out, because another finalist of its hyper-parameter search scored "
        f"{points(contest.allowances[method], quantity.is_share)} better on the test set than the one that the weak "
        "labels chose."
    ]


def baseline_sentence(baseline: Baseline) -> str:
    return (
        f"The class shares alone, which always predict “{baseline.name}”, have a hold-out accuracy of "
        f"{percent(baseline.accuracy)}% [{percent(baseline.low)}, {percent(baseline.high)}]."
    )


def scoreless(rows: Sequence[Row]) -> str:
    """A sentence that counts the repeats that gave no score, by cause; empty if all gave one."""
    lost = [row["status"] for row in rows if row["status"] != "ok"]
    causes = "; ".join(f"{n} {_STATUSES[status]}" for status, n in Counter(lost).items())
    return f"{len(lost):,} of {counted(len(rows), 'repeat')} gave no score: {causes}." if lost else ""


def table_remarks(findings: Findings, tasks: Sequence[TaskEntry]) -> list[str]:
    """Footnotes on a whole table of these tasks: oracle selection, and mixed hardware or precision."""
    records = [record for cell in findings.every_cell(tasks) for _, record in cell.finished]
    remarks = [ORACLE] if findings.rule == "oracle" else []
    for key, words in (("hardware", "on different hardware"), ("precision", "at different precisions")):
        if len(used := sorted({record.environment[key] for record in records if key in record.environment})) > 1:
            remarks.append(f"Trials ran {words}: {listed(used, 4)}.")
    return remarks
