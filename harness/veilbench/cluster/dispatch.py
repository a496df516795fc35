"""Deciding where each queued trial runs, and what to do when an attempt ends. Ray Tune only carries this out.

Tune's own resources and retries are as quick, but a fixed share of a GPU cannot spread few trials or grow for one.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from veilbench.campaign.resolved import Cell
from veilbench.cluster.health import ATTEMPTS, STRIKES, Health
from veilbench.cluster.messages import Update
from veilbench.cluster.placement import Card, Placement, Slot
from veilbench.cluster.pool import NodePool
from veilbench.cluster.shares import WHOLE, doubled_need, memory_share
from veilbench.core.messages import log
from veilbench.protocol.agenda import Agenda, Failure, Work
from veilbench.store.record import Record
from veilbench.training.job import Job, Outcome, Progress
from veilbench.version import __version__

_LOOK_AHEAD = 2000
"""How many pieces of work that fit nowhere are passed over, in search of one that does."""
_MOST_FAILED_STARTS = 6
_IDLE_SECONDS = 60
_PATIENCE = 60
"""Seconds with nothing running before the cluster is looked at again."""


@dataclass(eq=False)
class Attempt:
    """One try at a piece of work, on one worker's slot. It is one Tune trial."""

    work: Work
    slot: Slot
    placed: float
    started: float | None = None
    """When its worker took it. Both are Unix times."""
    epoch: int = 0
    """The epoch of the last checkpoint that it has sent."""


class Dispatcher:
    def __init__(
        self, agenda: Agenda, pool: NodePool, on_idle: Callable[[Slot, bool], None], on_progress: Callable[[], None]
    ) -> None:
        self.agenda, self.pool = agenda, pool
        self.placement, self.health = Placement(pool.ask, on_idle), Health()
        self.attempts: set[Attempt] = set()
        self._resources, self._ledger = agenda.campaign.resources, agenda.ledger
        self._on_progress = on_progress
        self._estimates = {cell: pool.ask.estimate(cell, self._resources.pack_size) for cell in agenda.campaign.cells}
        self._learnt: defaultdict[Cell, dict[str, int]] = defaultdict(dict)
        """The bytes that a cell needs, as running out of memory on each node has shown."""
        self._failed_starts: Counter[str] = Counter()
        self._changed = True
        self._last_busy = time.time()

    def need(self, cell: Cell) -> int:
        """The bytes of GPU memory to allow one of the cell's trials."""
        learnt = (need for node, need in self._learnt[cell].items() if node not in self.pool.aside)
        return max([self._estimates[cell], *learnt])

    def follow_cluster(self) -> None:
        self.pool.refresh(self.agenda.queued())
        self.placement.close_idle(_IDLE_SECONDS)
        if any(attempt.started for attempt in self.attempts):
            self._last_busy = time.time()
        elif self.pool.aside and not self.agenda.is_done():
            self.pool.require(proven=bool(self.health.proven))
        if time.time() - self._last_busy > _PATIENCE:
            self.pool.require(proven=bool(self.health.proven))
            log.info("Waiting for a worker: the cluster is busy, or is starting a node")
            self._last_busy = time.time()

    def assign(self) -> Iterator[Attempt]:
        """Yield an attempt for all work that can start now. For work that fits nowhere, a GPU is left to empty."""
        if self.placement.nodes.keys() != self.pool.usable.keys():
            self.placement.use(self.pool.usable)
        elif not self._changed:
            return
        self._changed = False
        passed: list[Work] = []
        blocked: dict[tuple[int, frozenset[str] | None], Card | None] = {}
        while len(passed) < _LOOK_AHEAD and self.placement.has_room() and (work := self.agenda.take()):
            need, among = self.need(work.cell), self.health.choices(work.failures, self.pool.usable)
            waiting = math.inf if work.cramped else self.agenda.queued() + 1
            draining = [card for card in blocked.values() if card]
            if (need, among) not in blocked and (slot := self.placement.place(need, waiting, among, draining)):
                self.attempts.add(attempt := Attempt(work, slot, time.time()))
                yield attempt
            else:
                blocked.setdefault((need, among), self.placement.nearest(among))
                passed.append(work)
        for work in passed:
            self.agenda.put(work)

    def jobs(self, attempt: Attempt) -> list[Job]:
        """The attempt's jobs as its worker should get them, with any checkpoint to resume from."""
        every, compiled = self._resources.checkpoint_every, self._resources.compile
        return [
            replace(job, resume=self._ledger.checkpoint(job), checkpoint_every=every, compile=compiled)
            for job in attempt.work.jobs
        ]

    def started(self, attempt: Attempt) -> None:
        attempt.started = time.time()
        self.placement.crowded.discard(attempt.slot.node.id)

    def withdrawn(self, attempt: Attempt) -> None:
        """Requeue an attempt that never started, because its node has gone or another job holds its resources."""
        self._end(attempt, keep_worker=False)
        self.placement.crowded.add(attempt.slot.node.id)
        self.agenda.put(replace(attempt.work, cramped=True))

    def heard(self, attempt: Attempt, news: Update) -> None:
        """Act on a message from the attempt's worker: its progress, its outcomes, or that its node is unfit."""
        node, work = attempt.slot.node, attempt.work
        self._failed_starts.pop(node.id, None)
        self.placement.seen_on(attempt.slot, news.gpu)
        for warning in news.warnings:
            log.warning("%s", warning)
        for progress in news.progress:
            self._progressed(attempt, next(job for job in work.jobs if job.spec.key == progress.key), progress)
        if not news.progress and not news.is_last:
            attempt.started = time.time()  # a new worker is ready: its start counts in no timeout
        elif news.unfit:
            self._end(attempt, keep_worker=False)
            self.pool.set_aside(node, news.unfit)
            self.agenda.put(work)
        elif news.outcomes:
            self._end(attempt, keep_worker=not any(outcome.fault == "fatal" for outcome in news.outcomes))
            for job, outcome in zip(work.jobs, news.outcomes, strict=True):
                if outcome.record.status == "failed":
                    self._failed(attempt, job, outcome)
                else:
                    self._finished(attempt, job, outcome)

    def lost(self, attempt: Attempt, error: str) -> None:
        """Retry, or record as failed, an attempt whose worker has died or could not start."""
        self._end(attempt, keep_worker=False)
        work, node, timeout = attempt.work, attempt.slot.node, self._resources.timeout
        started = attempt.started or attempt.placed
        seconds = time.time() - started

        def record(reason: str) -> Record:
            return work.jobs[0].failure(reason, error, started=started, seconds=seconds)

        if attempt.started is None or "NoCudaError" in error:
            self._failed_starts[node.id] += 1
            if self._failed_starts[node.id] > _MOST_FAILED_STARTS + self.pool.ask.slots(node, self.need(work.cell)):
                why = f"no worker can start. Does it have veilbench {__version__}, and pass `veilbench doctor`?"
                self.pool.set_aside(node, f"{why} {error[-2000:]}")
            self._retry(attempt, work, Failure(node.id, "start", record("its worker could not start")))
        elif len(work.jobs) > 1:
            for job in work.jobs:
                self.agenda.put(replace(work, jobs=(job,)))
        elif timeout is not None and seconds >= timeout:
            self.agenda.finish(work.jobs[0], Outcome(record(f"timeout: still running after {timeout:g} s")))
        else:
            # A long trial on machines that come and go is not at fault while it gets further each time.
            work = replace(work, failures=(), epoch=attempt.epoch) if attempt.epoch > work.epoch else work
            reason = f"its worker {'ran out of memory' if 'OutOfMemoryError' in error else 'died'}"
            self._retry(attempt, work, Failure(node.id, "lost", record(reason)))

    def _end(self, attempt: Attempt, *, keep_worker: bool) -> None:
        self.attempts.remove(attempt)
        (self.placement.release if keep_worker else self.placement.close)(attempt.slot)
        self._changed = True

    def _progressed(self, attempt: Attempt, job: Job, progress: Progress) -> None:
        if progress.checkpoint:
            self._ledger.save_checkpoint(job, progress.checkpoint)
            attempt.epoch = progress.checkpoint.epoch
        if running := self.agenda.running(job, progress):
            self._ledger.folder.save_running(running)
            self._on_progress()

    def _finished(self, attempt: Attempt, job: Job, outcome: Outcome) -> None:
        self.agenda.finish(job, outcome)
        for node, reason in self.health.finished(job.spec.key, attempt.slot.node.id).items():
            if node in self.pool.usable:
                why = f"it failed {STRIKES} trials in a row that finished elsewhere. Its last error: {reason}"
                self.pool.set_aside(self.pool.usable[node], why)

    def _failed(self, attempt: Attempt, job: Job, outcome: Outcome) -> None:
        slot, work = attempt.slot, replace(attempt.work, jobs=(job,))
        if outcome.fault != "memory" or not 0 < slot.share < WHOLE:
            failure = Failure(slot.node.id, "fatal" if outcome.fault == "fatal" else "error", outcome.record)
            self._retry(attempt, work, failure)
            return
        cell, need = work.cell, doubled_need(slot.share, slot.node)
        if need > self._learnt[cell].get(slot.node.id, 0):
            self._learnt[cell][slot.node.id] = need
            self.agenda.hurry(cell)  # taking turns with smaller trials, each would need a new worker
            share = memory_share(need, slot.node) / WHOLE
            log.info(
                "%s on %s ran out of GPU memory, so its trials now get %g GPU(s)", cell.label, cell.task.name, share
            )
        self._ledger.folder.log_fault(outcome.record, str(slot.node))
        self.agenda.put(work)

    def _retry(self, attempt: Attempt, work: Work, failure: Failure) -> None:
        failures, node = (*work.failures, failure), attempt.slot.node
        self.health.failed(failure, attempt.placed, time.time())
        if final := self.health.verdict(failures, self.pool.usable, self.pool.aside):
            record = final.record
            if sum(each.kind == "lost" for each in failures) >= ATTEMPTS and final.kind == "lost":
                record = record.model_copy(update={"reason": f"{record.reason} in each of {ATTEMPTS} attempts"})
            self.agenda.finish(work.jobs[0], Outcome(record))
            return
        if failure.kind == "fatal":
            log.warning(
                "A worker on %s is replaced after %s. faults.log has the traceback", node, failure.record.reason
            )
        self._ledger.folder.log_fault(failure.record, str(node))
        self._ledger.folder.drop_running(failure.record.key)
        self.agenda.put(replace(work, failures=failures))
