"""Reading a store back through MLflow's own client, and holding it against the folder's CSV files and records."""

import csv
import json
import os
import socket
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from veilbench.core.csv_text import unguard
from veilbench.store.folder import Folder
from veilbench.tracking.environment import NO_OUTSIDE_CONTACT
from veilbench.tracking.publisher import Publisher

os.environ.update(NO_OUTSIDE_CONTACT)
PARENT = "mlflow.parentRunId"
STATISTICS = ("n", "mean", "sd", "difference", "p_value", "p_adjusted", "bold")
HOSTILE = ["=a_b & 5% <script>alert(1)</script>", 'it\'s "θ" `x` \\ ;--']


def forget_artifact_paths():
    """MLflow remembers them by run id, which a copied folder shares. In use, a process sees only one folder."""
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    _artifact_repos_cache.clear()


def client(path, uri=None):
    from mlflow import MlflowClient

    from veilbench.tracking.private import sqlite_uri

    forget_artifact_paths()
    return MlflowClient(uri or sqlite_uri(Path(path) / "mlflow.db"))


def runs(path, uri=None, *, name=None, where="", deleted=False):
    store = client(path, uri)
    experiment = store.get_experiment_by_name(name or Folder(path).manifest().name)
    return list(store.search_runs([experiment.experiment_id], where, 3 if deleted else 1, max_results=50_000))


def ids(found):
    return {run.info.run_id for run in found}


def curve(store, run, name):
    """Its epochs and values."""
    return sorted((each.step, each.value) for each in store.get_metric_history(run.info.run_id, f"epoch/{name}"))


def publish(path, uri=None):
    with Publisher(Folder(path), uri) as publisher:
        publisher.finish()


def until(condition, seconds=90, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def install_plugin(path):
    """An MLflow plugin whose scheme is `lab`, in a folder for sys.path. Its store is `lab.db` there."""
    (path / "lab-1.dist-info").mkdir()
    (path / "lab-1.dist-info" / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (path / "lab-1.dist-info" / "entry_points.txt").write_text("[mlflow.tracking_store]\nlab = lab:store\n")
    (path / "lab.py").write_text(
        "def store(store_uri, artifact_uri):\n"
        "    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore\n"
        f"    return SqlAlchemyStore('sqlite:///{path}/lab.db', '{path}/files')\n"
    )


def _rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [{key: unguard(value) for key, value in row.items()} for row in csv.DictReader(file)]


def _cell(run):
    return run.data.tags["task"], run.data.tags["method"]


def _check_trials(path, store, manifest, cells, trials):
    named = {
        (cell["task"], cell["method"], entry["key"])
        for cell in manifest["cells"]
        for entry in cell["repeats"] + [one for search in cell["searches"] for one in search["candidates"]]
        if entry["key"]
    }
    assert Counter((*_cell(run), run.data.tags["key"]) for run in trials) == Counter(named)
    surveys = {task["name"] for task in manifest["tasks"] if not task["true_labels"]}
    for run in trials:
        record = json.loads((path / "trials" / f"{run.data.tags['key']}.json").read_text())
        assert run.data.tags[PARENT] == cells[_cell(run)].info.run_id
        assert run.info.status == {"ok": "FINISHED", "pruned": "KILLED"}.get(record["status"], "FAILED")
        assert run.data.tags.get("reason", "") == record["reason"]
        assert float(run.data.params["lr"]) == record["spec"]["train"]["lr"]
        for name, values in record["curves"].items():
            hidden = name == "estimated_accuracy" and _cell(run)[0] in surveys
            assert curve(store, run, name) == ([] if hidden else list(enumerate(values, 1)))


def _check_numbers(path, cells, trials):
    repeats = [run for run in trials if run.data.tags["phase"] == "repeat"]
    every_row = {(row["task"], row["method"], row["repeat"]): row for row in _rows(path / "results.csv")}
    rows = [row for row in every_row.values() if row["trial"]]
    by_place = {(*_cell(run), run.data.tags["repeat"]): run for run in repeats}
    assert len(by_place) == len(repeats)
    # Where the only candidate failed, a row names no trial, but that candidate is still its repeat.
    assert all(every_row[place]["trial"] or every_row[place]["status"] in ("failed", "diverged") for place in by_place)
    for row in rows:
        run = by_place[row["task"], row["method"], row["repeat"]]
        assert run.data.tags["key"] == row["trial"]
        for name in ("epoch", "accuracy", "hidden_recall", "holdout_accuracy", "holdout_low", "holdout_high", "theta"):
            assert run.data.metrics.get(name) == (float(row[name]) if row.get(name) else None)
    expected = {cell: {} for cell in cells}
    for row in _rows(path / "comparisons.csv"):
        row["bold"] = str(int(row["bold"] == "true"))
        for name in STATISTICS:
            if row[name] and row["n"] != "0":
                expected[row["task"], row["method"]][f"{row['metric']}/{name}"] = float(row[name])
    for cell, run in cells.items():
        assert {key: value for key, value in run.data.metrics.items() if key.split("/")[-1] in STATISTICS} == expected[
            cell
        ]


def _check_cells(store, cells, trials):
    """Once a cell has its statistics, it has its cost and its mean curve."""
    for cell, run in cells.items():
        own = [trial for trial in trials if _cell(trial) == cell]
        if "result.n" in run.data.tags:
            seconds = sum(trial.data.metrics["seconds"] for trial in own)
            assert abs(run.data.metrics["training_seconds"] - seconds) < 1e-3
            assert abs(run.info.end_time - run.info.start_time - 1000 * seconds) < 1
            repeats = [each for each in own if (each.data.tags["phase"], each.data.tags["status"]) == ("repeat", "ok")]
            curves = [curve(store, each, "risk") for each in repeats]
            np.testing.assert_allclose(curve(store, run, "risk"), np.mean(curves, axis=0) if curves else [])


def assert_mirrors(path, uri=None, name=None):
    """The store holds each cell, trial and report file exactly once, with the folder's numbers. Returns its runs."""
    path, store, found = Path(path), client(path, uri), runs(path, uri, name=name)
    manifest = json.loads((path / "campaign.json").read_text())
    trials = [run for run in found if PARENT in run.data.tags]
    parents = [run for run in found if PARENT not in run.data.tags and "task" in run.data.tags]
    assert Counter(map(_cell, parents)) == Counter((cell["task"], cell["method"]) for cell in manifest["cells"])
    cells = {_cell(run): run for run in parents}
    _check_trials(path, store, manifest, cells, trials)
    _check_numbers(path, cells, trials)
    _check_cells(store, cells, trials)
    assert len({run.info.run_name for run in found}) == len(found)
    assert "RUNNING" not in {run.info.status for run in found}
    (own,) = [run for run in found if run.info.run_name == "report"]
    assert len(found) == len(trials) + len(parents) + 1 + len(list(path.glob("views/*")))
    with TemporaryDirectory() as scratch:
        copy = Path(store.download_artifacts(own.info.run_id, "", scratch))
        files = {str(file.relative_to(copy)): file.read_bytes() for file in copy.rglob("*") if file.is_file()}
    written = {name: (path / name).read_bytes() for name in json.loads((path / ".report.json").read_text())}
    assert files == written | {f"{name}.txt": content for name, content in written.items() if name.endswith(".tex")}
    return found
