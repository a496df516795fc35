"""Every use of Ray's private parts. Each has a test in tests/cluster/test_ray_internals.py.

Ray is imported inside the functions, since `connection` calls some of them before it may be.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray.job_config import JobConfig
    from ray.tune import PlacementGroupFactory
    from ray.tune.experiment import Trial


MANY_NODES = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
"""When this is off, Ray listens on loopback alone, and does not look for its own address through a public one."""
UV_WORKERS = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
"""When this is on, a driver under `uv run` uploads its working folder, and each worker installs the project anew."""


def reread_switches() -> None:
    """Make Ray read its token and these switches again. It caches them, but a process may start Ray several times."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.env_bool(MANY_NODES, sys.platform not in ("darwin", "win32"))
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = ray_constants.env_bool(UV_WORKERS, True)


@contextmanager
def without_idle_services(verbose: bool) -> Iterator[None]:
    """Keep a new head from starting its autoscaler, its usage reporter and, unless it is verbose, its log reader.

    A private Ray needs none of them. They add seconds to every command, and `ray.init` has no switch for them.
    """
    from ray._private.node import Node

    names = ["start_monitor", "start_api_server", *([] if verbose else ["start_log_monitor"])]
    starters = {name: getattr(Node, name) for name in names}
    try:
        for name in names:
            setattr(Node, name, lambda *arguments, **keywords: None)
        yield
    finally:
        for name, starter in starters.items():
            setattr(Node, name, starter)


def job_without_driver_folders() -> "JobConfig":
    from ray.job_config import JobConfig

    class WithoutDriverFolders(JobConfig):
        """Ray would put the working folder and the script's first on each worker's path; see `user_folders`."""

        def _serialize(self) -> str:
            self._py_driver_sys_path.clear()
            return super()._serialize()

    return WithoutDriverFolders()


def show_raylet_remarks(show: bool) -> None:
    """Show or hide the raylet's own messages, which `log_to_driver=False` does not hide."""
    from ray._private import worker

    worker._worker_logs_enabled = show


def running_head() -> str | None:
    """The HOST:PORT that the address `auto` means, without connecting. Raises `ConnectionError` if there is none."""
    from ray._private.services import canonicalize_bootstrap_address

    return canonicalize_bootstrap_address("auto")


def skip_callback_census() -> None:
    """Stop Tune from counting its kinds of callback, for which it would import MLflow with its telemetry on."""
    from ray.air._internal import usage

    usage.tag_callbacks = lambda callbacks: False


class Controller:
    """Tune's controller, from the wrapper that a scheduler is given."""

    def __init__(self, wrapper: Any) -> None:
        self._controller = wrapper._tune_controller
        self._actors, self._cache = self._controller._actor_manager, self._controller._actor_cache
        self._cache._may_keep_one = False  # only `keep_worker` decides
        self._survive_every_loss()

    def keep_worker(self, request: "PlacementGroupFactory", keep: bool) -> None:
        """Keep an idle worker, or let it go. Tune would end it at once, and each takes seconds to replace."""
        self._cache.increase_max(request, by=1 if keep else -1)

    def has_room(self, trial: "Trial") -> bool:
        """Whether Ray has granted the trial its resources."""
        actor = self._controller._trial_to_actor.get(trial)
        return actor is not None and bool(self._actors.is_actor_started(actor))

    def withdraw(self, trial: "Trial") -> None:
        """Stop a trial that has no room yet. `stop_trial` would print a line, and go on keeping a worker for it."""
        if trial in self._controller._staged_trials:
            self._controller._unstage_trial_with_resources(trial)
        self._controller._schedule_trial_stop(trial)
        self._controller.get_live_trials().discard(trial)

    def end_workers(self) -> None:
        """End an interrupted Tuner's workers, which would otherwise hold their resources."""
        with suppress(Exception):
            self._actors.cleanup()

    def _survive_every_loss(self) -> None:
        """Treat an out-of-memory kill or a lost result as one lost worker. Tune would end the whole experiment."""
        from ray.exceptions import RayActorError, RayTaskError

        failed = self._actors._actor_task_failed

        def as_lost_worker(tracked_actor_task: Any, exception: Exception) -> None:
            if not isinstance(exception, RayActorError | RayTaskError):
                exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
            failed(tracked_actor_task=tracked_actor_task, exception=exception)

        self._actors._actor_task_failed = as_lost_worker
