"""Seconds from the command to the start of its first trial, side by side with release 0.1.0."""

import argparse
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from measuring import campaign_file, show
from veilbench.data.dataset import default_data_dir

RELEASE = "bf22b50"
CHECKOUT = Path(__file__).resolve().parents[1]
SOURCES = ("harness", "methods", "baselines")
WORKERS = len(os.sched_getaffinity(0))


def exported(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE, *SOURCES, "configs"], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def compiled_copy(checkout: Path, folder: Path) -> Path:
    """Copy the sources and compile their bytecode, as in an installed package, so that no side is timed compiling."""
    for name in (*SOURCES, "configs"):
        shutil.copytree(checkout / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def first_starts(sources: Path, file: Path, data_dir: Path) -> tuple[float, float]:
    """The seconds until the first trial starts, and until the command ends."""
    path = os.pathsep.join(str(sources / name) for name in SOURCES)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "veilbench", "run", file, "--out", out, "--data-dir", data_dir]
        start = time.time()
        subprocess.run(command, cwd=out, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.DEVNULL, check=True)
        whole = time.time() - start
        return min(json.loads(each.read_text())["started"] for each in Path(out).glob("trials/*.json")) - start, whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=default_data_dir())
    parser.add_argument("--release", type=Path, help=f"a checkout of {RELEASE}; by default git exports that commit")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, data_dir = Path(name), given.data_dir.absolute()
        old = compiled_copy(given.release or exported(folder / "export"), folder / "old")
        new = compiled_copy(CHECKOUT, folder / "new")
        # Enough candidates that every worker starts at once, as in a real campaign.
        search = {"lr": [1e-3 * (1 + i) for i in range(2 * WORKERS)]}
        tasks = [{"dataset": "mnist", "setting": "concealed", "concealed": 1}]
        keys = {"methods": ["likelihood"], "model": "mlp", "train": {"epochs": 1}, "repeats": 1}
        file = campaign_file(folder, "start", tasks=tasks, search=search, **keys)
        subprocess.run([sys.executable, "-m", "veilbench", "fetch", file, "--data-dir", data_dir], check=True)
        # They take turns, so that a slow spell of the machine falls on both alike.
        pairs = [[first_starts(side, file, data_dir) for side in (new, old)] for _ in range(given.rounds)]
    show("start-up: seconds", statistics.median(ours[0] for ours, _ in pairs))
    show("start-up: seconds of release 0.1.0", statistics.median(theirs[0] for _, theirs in pairs))
    show("start-up: share of release 0.1.0's", statistics.median(a[0] / b[0] for a, b in pairs), at_most=0.6)
    show("start-up: the whole command's share, with 1-epoch trials", statistics.median(a[1] / b[1] for a, b in pairs))


if __name__ == "__main__":
    main()
