"""The MLflow UI on one folder. It is served from this process, so nothing can outlive it."""

import logging
import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from filelock import Timeout

from veilbench.core.errors import CampaignError
from veilbench.core.messages import log
from veilbench.store.folder import Folder
from veilbench.tracking.dashboard import OPENING, opening_page
from veilbench.tracking.environment import mlflow_environment
from veilbench.tracking.local import LocalStore
from veilbench.tracking.private import experiment_with, server_app
from veilbench.tracking.sync import Sync

HOST = "127.0.0.1"
_USUAL_PORTS = range(5000, 5020)
_START_SECONDS = 300


def _listen(port: int | None) -> socket.socket:
    """A socket that listens on loopback at `port` or, if that is None, at the first free port."""
    for candidate in (*_USUAL_PORTS, 0) if port is None else (port,):
        try:
            return socket.create_server((HOST, candidate))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
    raise CampaignError(f"cannot listen on port {port}: {reason}. Choose another with --port, or leave that out")


@contextmanager
def _store(folder: Path) -> Iterator[LocalStore]:
    """The folder's own store or, if that is read-only, a temporary one."""
    own = LocalStore(folder)
    if all(os.access(path, os.W_OK) for path in (folder, own.database, own.directory) if path.exists()):
        yield own
    else:
        with TemporaryDirectory(prefix="veilbench-ui-", ignore_cleanup_errors=True) as scratch:
            yield LocalStore(Path(scratch))


class _Follower(threading.Thread):
    """Keeps the store up to date, except while a run or a report does."""

    def __init__(self, folder: Path, store: LocalStore) -> None:
        super().__init__(daemon=True)
        self._store = store
        self._sync = Sync(folder, store, lambda message: log.warning("%s", message))
        self._busy = False
        self._fault: Exception | None = None

    def run(self) -> None:
        while True:
            try:
                with self._store.lock().acquire(timeout=0):
                    self._busy = False
                    self._sync(with_reports=True)
                self._fault = None
            except Timeout:
                self._busy = True
            except Exception as error:
                log.debug("MLflow's store was not updated", exc_info=True)
                if self._sync.experiment and not self._fault:
                    log.warning("cannot update %s (%s); the pages may be out of date", self._store.database, error)
                self._fault = error
            time.sleep(3)

    def experiment(self) -> str:
        """Wait for the experiment to exist, and return its id. Its runs may still be arriving."""
        while not self._sync.experiment:
            if self._fault:
                raise CampaignError(f"cannot open {self._store.database}: {self._fault}")
            if self._busy and (found := experiment_with(OPENING, self._store)):
                return found
            time.sleep(0.05)
        return self._sync.experiment


def _configure() -> None:
    """Give this process the environment that MLflow must see when it is imported."""
    quiet = not log.isEnabledFor(logging.DEBUG)
    environment = mlflow_environment(os.environ, None) | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.environ.clear()
    os.environ.update(environment | {"MLFLOW_LOGGING_LEVEL": "CRITICAL" if quiet else "INFO"})
    if quiet:
        warnings.simplefilter("ignore")


def _run_is_starting(path: Path) -> bool:
    """Whether a new `veilbench run` may write there: it works above that folder, or names it."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = [Path(word).name for word in process.cmdline()]
            if ("veilbench", "run") not in pairwise(words) or time.time() - process.create_time() > _START_SECONDS:
                continue
            if path.is_relative_to(process.cwd()) or path.name in words:
                return True
    return False


def wait_for_a_starting_run(folder: Folder) -> None:
    """A run takes some seconds to load its data before it writes campaign.json."""
    said = False
    while not folder.has_manifest() and _run_is_starting(folder.path):
        if not said:
            log.info("%s holds no campaign yet. A run is starting, so this waits for it", folder.path)
            said = True
        time.sleep(0.5)


def serve(path: Path, port: int | None, announce: Callable[[str], None]) -> None:
    """Call `announce` with the experiment's link, and serve until Ctrl-C or SIGTERM. It takes over the process."""
    folder = Folder(path)
    wait_for_a_starting_run(folder)
    folder.manifest()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _listen(port) as listener, _store(folder.path.resolve()) as store:
        _configure()
        import uvicorn

        app = server_app(store)
        follower = _Follower(folder.path.resolve(), store)
        follower.start()
        announce(f"http://{HOST}:{listener.getsockname()[1]}/{opening_page(follower.experiment())}")
        level = "info" if log.isEnabledFor(logging.DEBUG) else "critical"
        uvicorn.Server(uvicorn.Config(app, log_level=level, timeout_graceful_shutdown=1)).run([listener])
