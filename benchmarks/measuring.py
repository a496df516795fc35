"""What the benchmarks share: timing, and printing a ratio beside its target."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ONCE = {"repeats": 1, "extend": False}
"""The `search` keys under which each listed candidate trains once, so that a campaign has a known size."""


def side_by_side(first: Callable[[], object], second: Callable[[], object], rounds: int) -> tuple[float, float]:
    """The median of first's CPU time over second's, and first's median seconds.

    They take turns, so that a slow spell of the machine falls on both alike.
    """

    def seconds(rival: Callable[[], object]) -> float:
        start = time.process_time()
        rival()
        return time.process_time() - start

    pairs = [(seconds(first), seconds(second)) for _ in range(rounds)]
    return statistics.median(a / b for a, b in pairs), statistics.median(a for a, _ in pairs)


def show(measure: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> None:
    verdict = ""
    if at_least is not None:
        verdict = f"  (target: at least {at_least:g}; {'met' if value >= at_least else 'MISSED'})"
    if at_most is not None:
        verdict = f"  (target: at most {at_most:g}; {'met' if value <= at_most else 'MISSED'})"
    print(f"{measure}: {value:.3g}{verdict}", flush=True)


@dataclass(frozen=True)
class Ran:
    seconds: float
    ended: float
    peak_bytes: int
    output: str


def timed(arguments: Sequence[object]) -> Ran:
    """Run Python with these arguments, and watch that one process's memory."""
    import psutil  # here, as the GPU benchmark runs without it

    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    while True:
        try:
            peak = max(peak, process.memory_info().rss)
            output = process.communicate(timeout=0.2)[0]
            break
        except subprocess.TimeoutExpired:
            continue
    if process.returncode:
        raise RuntimeError(f"{arguments} exited with {process.returncode}:\n{output}")
    return Ran(time.perf_counter() - start, time.time(), peak, output)


def veilbench(*arguments: object) -> Ran:
    return timed(["-m", "veilbench", *arguments])


def campaign_file(folder: Path, name: str, **keys: object) -> Path:
    import yaml

    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(keys))
    return path
