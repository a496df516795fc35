"""Describing a campaign's present state as the manifest that is saved as `campaign.json`."""

from collections.abc import Sequence

import numpy as np

from veilbench.campaign.resolved import Task
from veilbench.campaign.tasks import model_title
from veilbench.core import hooks
from veilbench.core.options import keyed
from veilbench.protocol.agenda import Agenda
from veilbench.protocol.ledger import Ledger
from veilbench.protocol.samplers import sampler_entry
from veilbench.protocol.steps import CellState, Lost, Trial
from veilbench.settings.classes import Classes
from veilbench.store.manifest import Candidate, CellEntry, Manifest, RepeatEntry, SearchEntry, TaskEntry
from veilbench.training.spec import described


def _by_output(counts: np.ndarray | None, classes: Classes) -> list[list[int]] | None:
    """`Dataset.label_counts` for a task: its known classes in order, and its hidden ones merged into one row."""
    if counts is None:
        return None
    by_true_class = classes.by_output(counts.T).T
    named, unnamed = classes.by_output(by_true_class)[:, : classes.known_outputs], by_true_class[:, -1]
    # In randomised response, an answer may name the hidden class.
    return np.c_[named, unnamed + by_true_class[:, list(classes.hidden)].sum(1)].tolist()


def _task(task: Task, thetas: dict[int, str]) -> TaskEntry:
    assert task.data is not None
    recorded = task.data.train.y is None
    chances = None if recorded else task.setting.drawn_from(task.setting.context(task.classes))
    return TaskEntry(
        name=task.name,
        labelled=task.labelled,
        dataset=task.source.title(),
        setting=task.setting.name,
        keys=task.keys,
        written=task.written,
        classes=task.class_names,
        known=list(task.classes.known),
        hidden=list(task.classes.hidden),
        true_labels=task.true_labels,
        true_theta=task.setting.uses_true_theta(),
        data=task.data.digest,
        kind=task.setting.context(task.classes).kind,
        about=task.about,
        thetas=dict(sorted(thetas.items())),
        cautions=task.cautions,
        transition=None if chances is None else chances.tolist(),
        recorded=recorded,
        baseline=task.baseline,
        inspection=task.inspection,
        label_counts=_by_output(task.data.label_counts, task.classes),
    )


def _repeat(repeat: int, decided: Trial | Lost | None, agenda: Agenda) -> RepeatEntry:
    if isinstance(decided, Lost):
        return RepeatEntry(repeat=repeat, status=decided.status, reason=decided.reason)
    if decided is None or (record := agenda.ledger.record(decided.job)) is None:
        return RepeatEntry(repeat=repeat, status="pending")
    assert record.status != "pruned"
    return RepeatEntry(
        repeat=repeat,
        status=record.status,
        key=record.key,
        hyperparameters=decided.hyperparameters,
        reason=record.reason,
        derived=agenda.campaign.measures.derived(record),
    )


def _search(repeat: int, state: CellState, ledger: Ledger) -> SearchEntry:
    winner = state.repeats.get(repeat)
    candidates = [
        Candidate(key=record.key, hyperparameters=trial.hyperparameters)
        for trial in state.candidates[repeat]
        if (record := ledger.record(trial.job))
    ]
    return SearchEntry(
        repeat=repeat, candidates=candidates, winner=winner.job.spec.key if isinstance(winner, Trial) else None
    )


def _cell(state: CellState, agenda: Agenda) -> CellEntry:
    cell = state.cell
    context = cell.task.setting.context(cell.task.classes)
    return CellEntry(
        task=cell.task.name,
        method=cell.label,
        name=cell.method.name,
        options=cell.method.options(),
        model=described(cell.model),
        model_title=model_title(cell.model),
        train=keyed(cell.train),
        search=cell.search.described(),
        overrides=cell.overrides,
        ceiling=cell.method.needs_true_labels,
        predicts_hidden=cell.predicts_hidden,
        joint_scores=hooks.joint_scores(cell.method, context),
        uses_theta=hooks.uses_theta(cell.method, context),
        citation=cell.method.citation,
        revisions=cell.revisions,
        searches=[_search(repeat, state, agenda.ledger) for repeat in sorted(state.candidates)],
        repeats=[_repeat(repeat, state.repeats.get(repeat), agenda) for repeat in range(state.wanted)],
        summary=cell.method.summary(),
        variant_of=cell.variant_of,
        varied=cell.varied,
    )


def snapshot(agenda: Agenda, command: Sequence[str]) -> Manifest:
    campaign = agenda.campaign
    thetas: dict[Task, dict[int, str]] = {task: {} for task in campaign.tasks}
    for state in agenda.states:
        thetas[state.cell.task] |= {r: job.spec.key for r, job in state.thetas.items() if agenda.ledger.record(job)}
    return Manifest(
        name=campaign.name,
        command=list(command),
        document=campaign.document,
        seed=campaign.seed,
        repeats=campaign.repeats,
        validation=campaign.validation,
        select=campaign.select,
        report=campaign.report,
        methods=campaign.labels,
        tasks=[_task(task, thetas[task]) for task in campaign.tasks],
        cells=[_cell(state, agenda) for state in agenda.states],
        statistics=campaign.statistics,
        race=campaign.race,
        optuna=sampler_entry(cell.search for cell in campaign.cells),
        metrics=campaign.measures.plugins,
        fingerprint=campaign.fingerprint,
        shard=campaign.shard,
    )
