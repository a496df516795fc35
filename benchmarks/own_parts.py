"""What veilbench's own parts gain over Ray's and MLflow's usual ways. Run it again before raising their versions."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from measuring import campaign_file, show, timed
from veilbench.tracking.environment import NO_OUTSIDE_CONTACT
from veilbench.tracking.local import LocalStore
from veilbench.tracking.private import Bulk
from veilbench.tracking.sync import Sync

WITHOUT = Path(__file__).with_name("without.py")


def campaign(folder: Path, trials: int) -> Path:
    task = {"dataset": "digits", "setting": "concealed", "concealed": 0, "shown": 5}
    keys = {"methods": ["likelihood", "clf"], "model": "linear", "train": {"epochs": 30}, "search": {"lr": [0.01]}}
    return campaign_file(folder, f"trials{trials}", tasks=[task], repeats=trials // 2, **keys)


def compare(file: Path, parts: list[str], rounds: int) -> None:
    """Run the campaign whole, and without each part. They take turns, so that a slow spell falls on all alike."""
    seconds: dict[str, list[float]] = {part: [] for part in ("nothing", *parts)}
    for _ in range(rounds):
        for part, times in seconds.items():
            shutil.rmtree(out := file.with_suffix(""), ignore_errors=True)
            times.append(timed([WITHOUT, part, "run", file, "--out", out]).seconds)
    for part, times in seconds.items():
        show(f"{file.stem}: seconds with {part} left out", statistics.median(times))


def seconds_to_publish(out: Path, store: Path) -> float:
    store.mkdir()
    start = time.perf_counter()
    with LocalStore(store).lock():
        Sync(out, LocalStore(store), print)(with_reports=True)
    return time.perf_counter() - start


def main() -> None:
    os.environ.update(NO_OUTSIDE_CONTACT, MLFLOW_LOGGING_LEVEL="ERROR")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare(campaign(folder, 10), ["forks", "lean-head"], rounds=3)
        compare(many := campaign(folder, 200), ["dispatcher"], rounds=1)
        out = many.with_suffix("")
        seconds_to_publish(out, folder / "warm-up")
        show(f"{many.stem}: seconds to fill a new MLflow database", seconds_to_publish(out, folder / "sql"))
        with patch.object(Bulk, "open", return_value=None):
            show(f"{many.stem}: the same through MLflow's client", seconds_to_publish(out, folder / "client"))


if __name__ == "__main__":
    main()
