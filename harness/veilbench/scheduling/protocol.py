"""What each cell runs and in what order: θ, then the search, then the repeats, look by look.

It is a pure function of the records. A cell is one method on one task. A look is a point at which a race compares the
methods and drops those that are ruled out; a campaign with a fixed number of repeats has one look.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from veilbench.analysis.statistics.contest import Contest
from veilbench.campaign.resolved import Campaign, Cell
from veilbench.core.seeds import Streams
from veilbench.metrics.quantities import stand_in
from veilbench.scheduling.samplers import Round, rounds
from veilbench.store.record import Record
from veilbench.store.values import values_at
from veilbench.training.job import Job
from veilbench.training.selection import Pruning, choose_epoch, trial_score

Phase = Literal["theta", "search", "repeat"]


@dataclass(frozen=True)
class Step:
    """Jobs that can run at once."""

    phase: Phase
    jobs: list[Job]


@dataclass(frozen=True)
class Trial:
    job: Job
    hyperparameters: dict[str, Any]


@dataclass(frozen=True)
class Lost:
    """Why a repeat has no trial."""

    status: Literal["diverged", "failed"]
    reason: str


@dataclass(eq=False)
class CellState:
    """What is decided so far for one cell. The dictionaries are keyed by repeat."""

    cell: Cell
    most: int
    """How many repeats it can come to have. A race lowers this."""
    wanted: int = 0
    """How many repeats have been asked of it."""
    thetas: dict[int, Job] = field(default_factory=dict)
    candidates: dict[int, list[Trial]] = field(default_factory=dict)
    repeats: dict[int, Trial | Lost] = field(default_factory=dict)
    records: dict[int, Record] = field(default_factory=dict)


Chain = Generator[Step, list[Record], None]
"""Yields each step, and is sent its records in the same order."""


def _thetas(
    campaign: Campaign, state: CellState, repeats: Sequence[int]
) -> Generator[Step, list[Record], dict[int, Any]]:
    """Estimate θ where the task asks for it. Returns each usable repeat's estimate, or None if none is needed."""
    task = state.cell.task
    if task.setting.theta_estimator() is None:
        return dict.fromkeys(repeats)
    state.thetas |= {repeat: Job(campaign.estimation(task, repeat)) for repeat in repeats}
    records = dict(zip(repeats, (yield Step("theta", [state.thetas[repeat] for repeat in repeats])), strict=True))
    for repeat, record in records.items():
        if record.status != "ok":
            state.repeats[repeat] = Lost("failed", f"estimating θ failed: {record.reason}")
    return {repeat: record.theta for repeat, record in records.items() if record.status == "ok"}


def _trial(
    campaign: Campaign,
    cell: Cell,
    chosen: dict[str, Any],
    repeat: int,
    theta: float | None,
    pruning: Pruning | None = None,
) -> Trial:
    keep = cell.task.keep_models == "all" or (cell.task.keep_models == "first" and repeat == 0)
    job = Job(
        campaign.trial(cell, chosen, repeat, theta),
        pruning,
        campaign.select if keep else None,
        metrics=campaign.measures.from_scores,
    )
    return Trial(job, chosen)


def _search(
    campaign: Campaign, state: CellState, repeat: int, theta: float | None
) -> Generator[Step, list[Record], Trial | Lost]:
    """Run one repeat's hyper-parameter search. Returns the winning trial, or why there is none."""
    trials = state.candidates[repeat] = []
    records: list[Record] = []
    proposals = rounds(state.cell.search, Streams(campaign.seed, repeat).integer("search"), campaign.select)
    round_: Round | None = next(proposals)
    while round_:
        asked = [_trial(campaign, state.cell, chosen, repeat, theta, round_.pruning) for chosen in round_.candidates]
        trials += asked
        told = yield Step("search", [trial.job for trial in asked])
        records += told
        try:
            round_ = proposals.send(told)
        except StopIteration:
            round_ = None
    scored = [(trial_score(r.curves, campaign.select), -i) for i, r in enumerate(records) if r.status == "ok"]
    if scored:
        return trials[-max(scored)[1]]
    if failed := [record for record in records if record.status != "diverged"]:
        return Lost("failed", f"no candidate finished: {failed[0].reason}")
    return Lost("diverged", f"every candidate diverged: {records[0].reason}")


def _chain(campaign: Campaign, state: CellState, repeats: Sequence[int]) -> Chain:
    """Search on the first of `repeats`, unless an earlier look has, and then train the winner on them all."""
    first = repeats[0]
    thetas = yield from _thetas(campaign, state, repeats)
    searched = first if state.cell.search.strategy.per_repeat else 0
    if searched == first and first in thetas:
        winner = yield from _search(campaign, state, first, thetas[first])
    else:
        winner = state.repeats[searched]
    if isinstance(winner, Lost):
        state.repeats |= dict.fromkeys(repeats, winner)
        return
    trials = {
        repeat: _trial(campaign, state.cell, winner.hyperparameters, repeat, theta) for repeat, theta in thetas.items()
    }
    state.repeats |= trials
    state.records |= zip(trials, (yield Step("repeat", [trial.job for trial in trials.values()])), strict=True)


def _chains(campaign: Campaign, state: CellState, look: int) -> list[Chain]:
    """The independent lines of work that bring a cell up to that many repeats."""
    repeats, state.wanted = range(state.wanted, look), look
    groups: list[Sequence[int]] = (
        [[repeat] for repeat in repeats] if state.cell.search.strategy.per_repeat else [repeats]
    )
    return [_chain(campaign, state, group) for group in groups]


def _survivors(campaign: Campaign, rivals: Sequence[CellState]) -> list[CellState]:
    """The cells that the race has not ruled out. The report replays the same tests."""
    assert campaign.race is not None
    measures = campaign.measures
    quantity = measures.quantities[stand_in(campaign.race.metric, true_labels=rivals[0].cell.task.true_labels)]

    def scores(state: CellState) -> Iterator[tuple[int, float]]:
        for repeat, record in sorted(state.records.items()):
            if record.status == "ok":
                epoch = choose_epoch(record.curves, campaign.select)
                for value in values_at(record, epoch, [quantity], measures.derived(record)).values():
                    yield repeat, value

    contest = Contest(
        {state.cell.label: dict(scores(state)) for state in rivals},
        {state.cell.label: state.wanted for state in rivals},
        campaign.statistics,
        campaign.looks,
        quantity.higher_is_better,
    )
    return [state for state in rivals if contest.bold(state.cell.label)]


Looks = Iterator[list[tuple[CellState, Chain]]]
"""Yields each look's lines of work, and is resumed once all of them have ended."""


def looks(campaign: Campaign, states: Sequence[CellState]) -> Looks:
    """One task's work, look by look. An upper bound, or a method with no rival, gets only the first look's repeats."""
    rivals = [state for state in states if not state.cell.method.needs_true_labels]

    def go_on_with(racing: list[CellState]) -> list[CellState]:
        racing = racing if len(racing) > 1 else []
        for state in states:
            state.most = campaign.repeats if state in racing else max(state.wanted, campaign.looks[0])
        return racing

    racing = go_on_with(rivals)
    yield [(state, chain) for state in states for chain in _chains(campaign, state, campaign.looks[0])]
    for look in campaign.looks[1:]:
        if racing := racing and go_on_with([state for state in _survivors(campaign, rivals) if state in racing]):
            yield [(state, chain) for state in racing for chain in _chains(campaign, state, look)]


def foreseen(campaign: Campaign, state: CellState, repeat: int) -> Job | None:
    """The job of a repeat that a later look may ask for, if it is known already."""
    winner = state.repeats.get(0)
    if not isinstance(winner, Trial) or state.cell.search.strategy.per_repeat or state.thetas:
        return None
    return _trial(campaign, state.cell, winner.hyperparameters, repeat, None).job
