"""The process that follows a folder for a `Publisher`.

It reads its settings as a line of JSON, then `c` (changed) or `f` (finish). It writes `MARK`, a word and a JSON
value on a line; all else that it prints is MLflow's noise. It ends when its input closes or its parent dies.
"""

import json
import os
import select
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

MARK = "\x1eveilbench "
_LAST_TRIES = 3
_LOCK_WAIT = 20


def _say(word: str, value: Any = None) -> None:
    try:
        os.write(1, f"\n{MARK}{word} {json.dumps(value)}\n".encode())
    except BrokenPipeError:
        os._exit(1)


def _reason(error: BaseException) -> str:
    """One line from the first cause, which MLflow, requests and SQLAlchemy each wrap in a paragraph."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


class _Orders:
    def __init__(self, parent: int) -> None:
        self.changed, self.finish = threading.Event(), threading.Event()
        threading.Thread(target=self._listen, args=(parent,), daemon=True).start()

    def _listen(self, parent: int) -> NoReturn:
        spent = 0.0
        # A process forked from the parent may hold the pipe open after the parent's death.
        while os.getppid() == parent:
            if time.process_time() > spent + 0.2:  # on a crowded machine, importing MLflow alone can take a minute
                spent = time.process_time()
                _say("beat")
            if select.select([0], [], [], 0.2)[0]:
                if not (orders := os.read(0, 4096)):
                    break
                if b"f" in orders:
                    self.finish.set()
                self.changed.set()
        os._exit(1)


def main() -> NoReturn:
    with open(0, "rb", buffering=0, closefd=False) as pipe:
        settings = json.loads(pipe.readline())
    orders = _Orders(settings["parent"])
    from veilbench.tracking.local import LocalStore
    from veilbench.tracking.sync import Sync

    last_beat = 0.0

    def beat() -> None:
        nonlocal last_beat
        if time.monotonic() - last_beat > 1:
            last_beat = time.monotonic()
            _say("beat")

    folder, lock = Path(settings["folder"]), None
    target = settings["uri"] or LocalStore(folder)
    sync = Sync(folder, target, lambda message: _say("warning", message), beat)
    faults, last_tries, warm = 0, 0, False
    while True:
        orders.changed.wait()
        orders.changed.clear()
        last, started, spent = orders.finish.is_set(), time.monotonic(), time.process_time()
        try:
            if lock is None and isinstance(target, LocalStore):
                # The lock is kept to the end, so that the UI does not write to the store meanwhile.
                lock = target.lock().acquire(timeout=_LOCK_WAIT)
            sync(with_reports=last)
        except Exception as error:
            traceback.print_exc()
            _say("fault", _reason(error))
            faults, last_tries = faults + 1, last_tries + last
            slow = time.monotonic() - started > 4 and orders.finish.is_set() and faults > 1
            if last_tries == _LAST_TRIES or slow:
                os._exit(1)
            orders.changed.set()
            time.sleep(1) if last else orders.finish.wait(min(2**faults, 30))
        else:
            _say("done" if last else "synced")
            if last:
                sys.stderr.flush()
                os._exit(0)  # tearing MLflow down takes most of a second
            # Running trials always have news, so the pause keeps this process to a tenth of a core.
            orders.finish.wait(min(max(1, 10 * warm * (time.process_time() - spent)), 30))
            faults, warm = 0, True


if __name__ == "__main__":
    main()
