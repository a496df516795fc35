"""Time whole campaigns: the overhead beyond their trials, the speed against `usual_script.py`, and the quickstart."""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

from measuring import ONCE, Ran, campaign_file, show, timed, veilbench
from veilbench.data.dataset import default_data_dir

WORKERS = len(os.sched_getaffinity(0))


def records(out: Path) -> list[dict]:
    return [json.loads(path.read_text()) for path in out.glob("trials/*.json")]


def mnist(folder: Path, name: str, model: str, epochs: int, trials: int) -> Path:
    """Write a campaign that searches two learning rates and repeats the winner: `trials` in all."""
    task = {"dataset": "mnist", "setting": "concealed", "concealed": 1}
    keys = {"tasks": [task], "methods": ["likelihood"], "model": model, "train": {"epochs": epochs}}
    return campaign_file(folder, name, **keys, search={"lr": [1e-3, 3e-3], **ONCE}, repeats=trials - 1)


def run(file: Path, data_dir: Path) -> tuple[Ran, list[dict]]:
    out = file.with_suffix("")
    return veilbench("run", file, "--out", out, "--data-dir", data_dir), records(out)


def long_trials(folder: Path, data_dir: Path, epochs: int) -> None:
    ran, done = run(mnist(folder, "long", "mlp", epochs, 12 * WORKERS), data_dir)
    # CPU time: the wall time of a trial would hide what Ray, the driver and MLflow take from its core.
    own = sum(record["cpu_seconds"] for record in done)
    first = min(record["started"] for record in done)
    show("long trials: seconds each", own / len(done))
    show("long trials: seconds of start-up", ran.seconds - (ran.ended - first))
    over = 100 * ((ran.ended - first) / (own / WORKERS) - 1)
    show("long trials: % over their own time, from the first trial's start to the command's end", over, at_most=10)


def short_trials(folder: Path, data_dir: Path, epochs: int) -> None:
    trials = 30 * WORKERS
    file = mnist(folder, "short", "linear", epochs, trials)
    ours, done = run(file, data_dir)
    assert len(done) == trials
    usual = timed([Path(__file__).with_name("usual_script.py"), file, data_dir, trials, folder / "usual"])
    show("short trials: seconds each", statistics.fmean(record["seconds"] for record in done))
    show("short trials: seconds for the whole command", ours.seconds)
    show("short trials: times faster than the usual script", usual.seconds / ours.seconds, at_least=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=default_data_dir())
    parser.add_argument("--only", choices=["quickstart", "long", "short"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, data_dir = Path(name), given.data_dir.absolute()
        if given.only in (None, "quickstart"):
            show("quickstart: seconds", veilbench("run", "quickstart", "--out", folder / "quick").seconds, at_most=60)
        if given.only == "quickstart":
            return
        # Epochs are set from a first run, so that trials take about 10 s and 1 s on this machine.
        tasks = [{"dataset": "mnist", "setting": "concealed", "concealed": 1, "model": {"each": ["linear", "mlp"]}}]
        keys = {"methods": ["likelihood"], "train": {"epochs": 4}, "search": ONCE, "repeats": 3}
        probe = campaign_file(folder, "probe", tasks=tasks, **keys)
        epoch = {
            model: statistics.median(r["cpu_seconds"] / 4 for r in done if r["spec"]["model"]["name"] == model)
            for done in [run(probe, data_dir)[1]]
            for model in ("linear", "mlp")
        }
        if given.only in (None, "long"):
            long_trials(folder, data_dir, round(10 / epoch["mlp"]))
        if given.only in (None, "short"):
            short_trials(folder, data_dir, max(1, round(1 / epoch["linear"])))


if __name__ == "__main__":
    main()
