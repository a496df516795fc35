"""What a campaign found, in sentences."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from veilbench.analysis.prose.cautions import cautions, unmeasured
from veilbench.analysis.prose.notes import ORACLE, baseline_sentence, doubts, scoreless, spared
from veilbench.analysis.results.edges import edge_keys, searched, settings_tried
from veilbench.analysis.results.findings import Findings
from veilbench.analysis.statistics.contest import Contest, Standing
from veilbench.analysis.statistics.gaps import MOST_REPEATS
from veilbench.analysis.statistics.samples import NOISE, Scores, mean
from veilbench.analysis.tables.choices import oracle_gains
from veilbench.analysis.words import in_sentence, p_text, percent, points, with_spread
from veilbench.core.wording import listed
from veilbench.metrics.quantities import Quantity
from veilbench.store.manifest import TaskEntry

_GROUPS: dict[Standing, str] = {
    "could be the best": "Could also be the best",
    "not tested": "Too few repeats to test",
    "ruled out": "Ruled out",
    "no score": "No score",
}


@dataclass(frozen=True)
class Verdict:
    """The report's answer for one task: which method is best, and which are ruled out."""

    task: str
    quantity: Quantity
    contest: Contest
    lines: list[tuple[str, str]]
    """Each a heading, such as "Ruled out", and its sentences."""
    doubts: list[str]
    """Warnings about the methods that are not ruled out."""

    def score(self, method: str) -> str:
        return with_spread(self.contest.scores[method].values(), self.quantity.is_share)


def _score(scores: Scores, quantity: Quantity) -> str:
    return with_spread(scores.values(), quantity.is_share) + ("%" if quantity.is_share else "")


def _lead(contest: Contest, best: str, second: str, lead: float, quantity: Quantity) -> list[str]:
    """Sentences on the best method's lead over another, and on its test."""
    p = contest.p(best, second)
    assert p is not None
    said = f"It leads {second} by {points(lead, quantity.is_share)}"
    if contest.statistics.test == "paired" and contest.scores[best].keys() != contest.scores[second].keys():
        said += f" over the {len(contest.scores[best].keys() & contest.scores[second].keys())} repeats that both have"
    evidence = p_text(p[1]) if contest.statistics.correction == "none" else f"adjusted {p_text(p[1])}"
    # The rule `best` promises only that a best method stays in. Its one-sided test is no two-sided claim.
    best_rule = contest.statistics.correction == "best"
    yes, no = ("rules it out", "does not rule it out") if best_rule else ("is significant", "is not significant")
    if contest.beats(best, second):
        return [f"{said}, which {yes} ({evidence})."]
    if needed := contest.repeats_needed(best, second):
        outlook = f"If that gap is real, about {needed} repeats in all would probably show it."
    elif contest.allowances.get(second):
        outlook = f"The search of {second} may have cost it about as much, so more repeats would not show such a gap."
    else:
        outlook = f"Even {MOST_REPEATS:,} repeats would be unlikely to show so small a gap."
    return [f"{said}, which {no} ({evidence}).", outlook]


def _runner_up(
    contest: Contest, quantity: Quantity, between: Callable[[str, str], tuple[float, float] | None]
) -> list[str]:
    """Sentences that compare the best method with the next one. `between` gives the interval on a lead."""
    best, *rivals = contest.ranking
    higher = [rival for rival in rivals if contest.merit(rival) > contest.merit(best) + NOISE]
    sentences = []
    if better := [rival for rival in higher if not contest.ruled_out(rival)]:
        sentences.append(f"{listed(better, 4)} scored better, but on fewer than {contest.wanted[best]} repeats.")
    out_by_others = [rival for rival in rivals if contest.ruled_out(rival) and not contest.beats(best, rival)]
    second = next((rival for rival in rivals if rival not in higher + out_by_others), None)
    if second is None or (gap := contest.gap(best, second)) is None or gap.difference < -NOISE:
        return sentences
    if gap.difference <= NOISE:
        return [*sentences, f"It is level with {second}."]
    sentences += _lead(contest, best, second, gap.difference, quantity)
    if interval := between(best, second):
        low, high = (percent(end).replace("-", "−") for end in interval)
        sentences.append(f"With other test items as well as other seeds, the lead could be {low} to {high} (95%).")
    return sentences


def _race(findings: Findings, task: TaskEntry, contest: Contest) -> list[str]:
    """Sentences on why methods that were not ruled out have fewer repeats than a race allows."""
    most, sentences = findings.manifest.repeats, []
    cells = findings.every_cell([task])
    if not contest.looks or any(row["status"] == "pending" for cell in cells for row in cell.rows):
        return []
    if contest.best and (reached := contest.wanted[contest.best]) < most:
        sentences.append(f"The race ended after {reached} of at most {most} repeats, since no rival was left.")
    if (bounds := [cell.entry.method for cell in cells if cell.entry.ceiling]) and contest.looks[0] < most:
        sentences.append(f"An upper bound does not race, so {listed(bounds)} got the first {contest.looks[0]} repeats.")
    return sentences


def _best(findings: Findings, task: TaskEntry, contest: Contest, quantity: Quantity) -> str:
    if contest.best is None and any(contest.scores.values()) and not contest.wanted:
        return "There is none until every method is measured."
    if contest.best is None:
        return "No method that learns from weak labels has a score."
    scores, cell = contest.scores[contest.best], findings.cells[task.name][contest.best]
    n = f" (n = {len(scores)})" if len(scores) < findings.manifest.repeats else ""
    sentences = [f"{contest.best}, with {_score(scores, quantity)} {in_sentence(quantity.title)}{n}."]
    if quantity.source == "answers":
        low, high = (percent(mean(cell.values(f"holdout_{end}"))) for end in ("low", "high"))
        sentences.append(f"Its 95% interval is {low} to {high}%.")
    between = partial(findings.intervals.between, task.name, quantity.name)
    sentences += _runner_up(contest, quantity, between) if contest.ranking[1:] else ["No rival has a score."]
    return " ".join(sentences)


def _verdict(findings: Findings, task: TaskEntry) -> Verdict:
    quantity, cells = findings.manifest.headline(task), findings.cells[task.name]
    contest = findings.contests[task.name, quantity.name]
    methods = list(dict.fromkeys([*contest.ranking, *cells]))
    lines = [("Best", _best(findings, task, contest, quantity))]
    if not contest.wanted:
        methods = [method for method in methods if cells[method].entry.ceiling]
    for standing, heading in _GROUPS.items():
        if group := [method for method in methods if contest.standing(method) == standing]:
            lines.append((heading, f"{listed(group)}."))
        elif standing in ("could be the best", "ruled out") and any(map(contest.evidence, contest.ranking)):
            lines.append((heading, "none."))
    for method in methods:
        if contest.standing(method) == "upper bound":
            score = _score(contest.scores[method], quantity)
            lines.append(("Upper bound", f"{method} reaches {score}, but it trains on the true labels."))
    if task.baseline:
        lines.append(("Baseline", baseline_sentence(task.baseline)))
    if race := _race(findings, task, contest):
        lines.append(("Repeats", " ".join(race)))
    found = [
        f"{method}: {note}"
        for method in filter(contest.bold, methods)
        for note in (*doubts(findings, task, cells[method]), *spared(contest, method, quantity))
    ]
    return Verdict(findings.title(task), quantity, contest, lines, found)


def verdicts(findings: Findings) -> list[Verdict]:
    return [_verdict(findings, task) for task in findings.manifest.tasks]


def warnings(findings: Findings) -> list[str]:
    """What makes the numbers unfit to quote as they stand."""
    found = [ORACLE] if findings.rule == "oracle" else []
    if lost := scoreless(findings.rows):
        found.append(lost)
    inspected = [(task.dataset, task.inspection) for task in findings.manifest.tasks if task.inspection]
    of_data = (f"{dataset}: {caution}" for dataset, inspection in inspected for caution in inspection.cautions)
    return [*found, *dict.fromkeys(of_data), *cautions(findings)]


def observations(findings: Findings) -> list[str]:
    """Sentences on the whole campaign: the gain from oracle selection, narrow searches and unmeasured metrics."""
    found = []
    cells = findings.every_cell()
    if gains := [(mean(each), cell.entry) for cell in cells if (each := oracle_gains(findings, cell))]:
        most, entry = max(gains, key=lambda pair: pair[0])
        task = next(task for task in findings.manifest.tasks if task.name == entry.task)
        found.append(
            f"Choosing the epoch on the test set {'adds' if findings.rule == 'oracle' else 'would add'} "
            f"{percent(mean([gain for gain, _ in gains]))} points on average"
            + (f", and {percent(most)} for {entry.method} on {findings.title(task)}." if most > 0 else ".")
        )
    searches = [cell.entry for cell in cells if searched(cell.entry)]
    if edges := sum(bool(edge_keys(entry)) for entry in searches):
        if all(settings_tried(each) == 2 for each in searches):
            found.append(
                "Each hyper-parameter search tried two values, so it cannot show whether others would do better."
            )
        else:
            found.append(f"{edges} of {len(searches)} hyper-parameter searches chose their smallest or largest value.")
    return found + unmeasured(findings)
