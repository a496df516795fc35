"""How loading a table scales: a million rows of 20 columns against 100,000.

    python benchmarks/table_loading.py

Each load runs in a fresh process. Time is CPU time and memory is the rise in peak resident size, both counted from
after the imports, so that a fixed cost cannot flatter the ratio. Exits 1 if either ratio is above 12. Needs Linux.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SIZES = (100_000, 1_000_000)
ROUNDS = 3
LIMIT = 12


def write_table(path: Path, rows: int) -> None:
    """An id, a label, 14 columns of numbers with 1% gaps, and 4 of text."""
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(rows), "label": rng.choice(list("ABCD"), rows)}
    for i in range(14):
        columns[f"number{i}"] = np.where(rng.random(rows) < 0.01, np.nan, rng.normal(50, 10, rows).round(2))
    for i in range(4):
        columns[f"text{i}"] = rng.choice(["north", "south", "east", "west", "centre"], rows)
    pd.DataFrame(columns).to_csv(path, index=False)


def memory(field: str) -> int:
    """A field of this process's memory status, in KiB."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def load(path: Path) -> None:
    from veilbench.data.dataset import Places
    from veilbench.data.tabular.tables import Table

    places = Places(path.parent, path.parent)
    Table(table="warm-up.csv", label="label").load(places)
    before, start = memory("VmRSS"), time.process_time()
    Table(table=path.name, label="label").load(places)
    print(time.process_time() - start, (memory("VmHWM") - before) / 1024)


def measure(path: Path, times: int) -> np.ndarray:
    """Mean seconds and MiB."""
    outputs = [subprocess.check_output([sys.executable, __file__, path]).split() for _ in range(times)]
    return np.array(outputs, float).mean(0)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "warm-up.csv"), 200)
        paths = [Path(folder, f"{rows}.csv") for rows in SIZES]
        for path, rows in zip(paths, SIZES, strict=True):
            write_table(path, rows)
        # A short load can fit into a fast spell of a shared machine, so the small one is averaged over several.
        runs = [[measure(paths[0], times=5), measure(paths[1], times=1)] for _ in range(ROUNDS)]
    small, large = np.median(runs, 0)
    for rows, (seconds, mebibytes) in zip(SIZES, (small, large), strict=True):
        print(f"{rows:>9,} rows: {seconds:5.2f} s, {mebibytes:4.0f} MiB (median of {ROUNDS})")
    print(f"ratio: {large[0] / small[0]:.1f} in time, {large[1] / small[1]:.1f} in memory; the limit is {LIMIT}")
    return int((large / small > LIMIT).any())


if __name__ == "__main__":
    sys.exit(load(Path(sys.argv[1])) if sys.argv[1:] else main())
