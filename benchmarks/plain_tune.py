"""A campaign on veilbench's workers, but with Tune's own resources, reuse of actors and retries: no dispatcher."""

import tempfile
from collections.abc import Callable
from typing import Any

from ray import tune

from veilbench.cluster import tuning
from veilbench.cluster.connection import environment
from veilbench.cluster.messages import Update
from veilbench.cluster.pool import NodePool
from veilbench.cluster.shares import WHOLE
from veilbench.cluster.worker import Kit, Parcel, Worker
from veilbench.protocol.agenda import Agenda
from veilbench.training.job import Job, Outcome
from veilbench.version import __version__


class Searcher(tuning._Unpickled, tune.search.Searcher):
    def __init__(self, agenda: Agenda, on_tick: Callable[[], None]) -> None:
        super().__init__()
        self.agenda, self.on_tick = agenda, on_tick
        self.jobs: dict[str, Job] = {}

    def suggest(self, trial_id: str) -> Any:
        self.on_tick()
        if (work := self.agenda.take()) is None:
            return self.FINISHED if self.agenda.is_done() else None
        (self.jobs[trial_id],) = work.jobs
        return {"jobs": Parcel(work.jobs)}

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if error:
            job = self.jobs[trial_id]
            self.agenda.finish(job, Outcome(job.failure("it failed three times", "", started=0, seconds=0)))


class Recorder(tuning._Unpickled, tune.Callback):
    def __init__(self, searcher: Searcher) -> None:
        self.searcher = searcher

    def on_trial_result(self, iteration: int, trials: list, trial: Any, result: dict, **info: Any) -> None:
        for outcome in result.pop("news").open().outcomes:
            self.searcher.agenda.finish(self.searcher.jobs[trial.trial_id], outcome)


def run_agenda(agenda: Agenda, pool: NodePool, on_tick: Callable[[], None], on_progress: Callable[[], None]) -> None:
    class Raising(Worker):  # a local class reaches the workers by value
        def _news(self) -> Update:
            news = super()._news()
            if any(outcome.record.status == "failed" for outcome in news.outcomes):
                raise RuntimeError("Tune retries only a trial that raises")
            return news

    kit = Kit(agenda.campaign.datasets(), agenda.campaign.plugins, 1, None)
    share = max(pool.ask.least_share(node, 0) for node in pool.usable.values()) / WHOLE
    worker = tune.with_resources(tune.with_parameters(Raising, kit=kit, version=__version__), {"cpu": 1, "gpu": share})
    searcher = Searcher(agenda, on_tick)
    # A second trial waits for each worker, since Tune keeps a worker only for a trial that is waiting.
    at_once = 2 * pool.concurrency().trials
    search = tune.TuneConfig(search_alg=searcher, num_samples=-1, reuse_actors=True, max_concurrent_trials=at_once)
    tuning.skip_callback_census()
    with tempfile.TemporaryDirectory() as storage, environment(tuning._SWITCHES):
        run = tune.RunConfig(
            storage_path=storage,
            verbose=0,
            callbacks=[Recorder(searcher)],
            failure_config=tune.FailureConfig(max_failures=2),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        )
        tune.Tuner(worker, tune_config=search, run_config=run).fit()
