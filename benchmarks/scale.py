"""How a campaign scales from 200 tiny trials to 2,000: time, the driver's memory, and resuming, planning, reporting."""

import tempfile
from pathlib import Path

from measuring import ONCE, campaign_file, show, veilbench


def measure(folder: Path, trials: int) -> float:
    """Run five tasks and four methods, each with three learning rates and its repeats. Returns the seconds."""
    task = {"dataset": "digits", "setting": "concealed", "concealed": {"each": [0, 1, 2, 3, 4]}, "shown": 5}
    keys = {"tasks": [task], "methods": ["likelihood", "clf", "mpu", "area"], "model": "linear", "train": {"epochs": 2}}
    file = campaign_file(folder, f"scale{trials}", **keys, search=ONCE, repeats=trials // 20 - 2)
    out = folder / str(trials)
    first = veilbench("run", file, "--out", out)
    assert len(list(out.glob("trials/*.json"))) == trials
    show(f"{trials} trials: seconds", first.seconds)
    show(f"{trials} trials: the driver's peak memory, GB", first.peak_bytes / 1e9, at_most=1.5)
    if trials < 200:
        return first.seconds
    again = veilbench("run", file, "--out", out)
    assert "Ray is not started" in again.output
    show(f"{trials} trials: seconds to resume with nothing to do", again.seconds, at_most=15)
    show(f"{trials} trials: seconds to plan", veilbench("plan", file, "--out", out).seconds)
    show(f"{trials} trials: seconds to report", veilbench("report", out).seconds)
    return first.seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        least, few, many = (measure(Path(folder), trials) for trials in (60, 200, 2000))
    # Start-up is much of a short campaign, and could hide a cost that grows.
    show("ms for each further trial, from 60 to 200", 1000 * (few - least) / 140)
    show("ms for each further trial, from 200 to 2,000", 1000 * (many - few) / 1800)
    show("10 times the trials: times the time", many / few, at_most=11)


if __name__ == "__main__":
    main()
