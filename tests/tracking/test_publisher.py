"""The publisher's process: following a run, dying with it, and turning faults into warnings."""

import logging
import random
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from fabricate import fabricate, method, tabulate
from isolation import isolated
from tracking.stores import assert_mirrors, free_port, ids, publish, runs, until
from veilbench.store.folder import Folder
from veilbench.tracking import publisher as publishing
from veilbench.tracking.publisher import Publisher

STORES = "from tracking.stores import *"
DRIVER = """
import sys, time
from veilbench.store.folder import Folder
from veilbench.tracking.publisher import Publisher
with Publisher(Folder(sys.argv[1]), None) as publisher:
    publisher.notify()
    print("mlflow" in sys.modules, flush=True)
    time.sleep(600)
"""


def workers():
    return [child for child in psutil.Process().children() if "veilbench.tracking.worker" in child.cmdline()]


def count(path, table="runs"):
    try:
        with closing(sqlite3.connect(f"{(path / 'mlflow.db').as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def small(path, last=0.7):
    return fabricate(path, methods=[method("a", [0.9, last])], repeats=2, rates=(1e-3,))[0]


def kill_driver(path, when):
    with subprocess.Popen([sys.executable, "-c", DRIVER, path], stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout.readline() == "False\n"
            (worker,) = psutil.Process(driver.pid).children()
            when()
        finally:
            driver.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 10)


def test_trials_appear_during_a_run_and_a_resume_costs_no_import(tmp_path, monkeypatch, caplog, capfd):
    folder = small(tmp_path, "pending")
    with monkeypatch.context() as patch:
        for name in ("RUN_ID", "EXPERIMENT_ID", "EXPERIMENT_NAME", "WORKSPACE"):
            patch.setenv(f"MLFLOW_{name}", "0" * 32)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/wrong.db")
        patch.setenv("MLFLOW_ENABLE_ASYNC_LOGGING", "true")
        patch.chdir(tmp_path)
        (tmp_path / "mlflow.py").write_text("raise SystemExit")
        with Publisher(folder, None) as publisher:
            publisher.notify()
            until(lambda: count(tmp_path) == 2)
            small(tmp_path)
            publisher.notify()
            until(lambda: count(tmp_path) == 3)
            tabulate(tmp_path)
            publisher.finish()
    assert (caplog.messages, capfd.readouterr().err, workers()) == ([], "", [])
    assert not (tmp_path / "wrong.db").exists()
    assert ids(assert_mirrors(tmp_path)) == ids(runs(tmp_path, deleted=True))

    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with caplog.at_level(logging.DEBUG, "veilbench"), Publisher(folder, None) as publisher:
        publisher.notify()
        tabulate(tmp_path)
        publisher.finish()
    imported = {message.rpartition("|")[2].strip() for message in caplog.messages}
    assert "veilbench.tracking.sync" in imported
    assert not imported & {"mlflow", "torch", "pandas", "scipy"}


def test_leaving_without_finishing_ends_the_worker(tmp_path):
    with pytest.raises(KeyboardInterrupt), Publisher(small(tmp_path), None) as publisher:
        publisher.notify()
        assert len(workers()) == 1
        raise KeyboardInterrupt
    assert workers() == []


def test_the_worker_dies_with_a_killed_driver(tmp_path):
    kill_driver(small(tmp_path).path, lambda: until((tmp_path / "mlflow" / "lock").exists))


def test_an_unreachable_server_is_a_warning_without_the_password(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    uri = f"http://ann:s3cret@127.0.0.1:{free_port()}"
    with caplog.at_level(logging.DEBUG, "veilbench"), Publisher(small(tmp_path), uri) as publisher:
        publisher.notify()
        until(lambda: "The campaign goes on" in caplog.text)
        assert "s3cret" not in " ".join(workers()[0].cmdline())
        publisher.finish()
    first, last = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert "Connection refused" in first
    assert "is not up to date" in last
    assert "Traceback" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_frozen_worker_is_given_up(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(publishing, "PATIENCE", 0.5)
    with Publisher(small(tmp_path), None) as publisher:
        publisher.notify()
        workers()[0].suspend()
        for _ in range(70_000):  # more than a pipe holds
            publisher.notify()
        publisher.finish()
    assert "no answer" in caplog.text
    assert workers() == []


@pytest.mark.system
def test_a_server_that_never_answers_is_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publish(small(tmp_path).path, f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert "timed out" in caplog.text


@pytest.mark.system
def test_a_locked_store_is_a_warning_and_is_made_good(tmp_path, caplog):
    publish(small(tmp_path).path)
    small(tmp_path, 0.6)
    tabulate(tmp_path)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        publish(tmp_path)
    (warning,) = caplog.messages
    assert "database is locked" in warning
    publish(tmp_path)
    assert_mirrors(tmp_path)
    assert not (tmp_path / "mlflow" / "old.db").exists()


@pytest.mark.system
def test_a_full_disk_is_a_warning_and_is_made_good(tmp_path):
    tabulate(small(tmp_path / "out").path)
    python = [sys.executable, "-c"]
    options = {"cwd": "/run/disk/out", "env": {"PYTHONPATH": Path(__file__).parents[1]}}
    with isolated(tmp_path) as namespace:
        namespace.run("mkdir /run/disk; mount -t tmpfs -o size=600k tmpfs /run/disk; cp -r ../out /run/disk")
        assert "disk is full" in namespace.run([*python, f"{STORES}; publish('.')"], **options).stdout
        namespace.run("mount -o remount,size=50m /run/disk")
        namespace.run([*python, f"{STORES}; publish('.'); assert_mirrors(Path.cwd())"], **options)


@pytest.mark.system
def test_kills_at_random_moments_leave_no_duplicate_and_no_half_run(tmp_path, caplog):
    fabricate(tmp_path, methods=[method(f"m{i}") for i in range(20)], epochs=30)
    tabulate(tmp_path)
    dice = random.Random(0)

    def part_way():
        before = count(tmp_path)
        until(lambda: count(tmp_path) > min(before + 2, 150), pause=0.002)
        time.sleep(dice.uniform(0, 0.01))

    kill_driver(tmp_path, lambda: until((tmp_path / "mlflow" / "new.db").exists))
    for _ in range(3):
        kill_driver(tmp_path, part_way)
    with Publisher(Folder(tmp_path), None) as publisher:
        publisher.notify()
        workers()[0].kill()
        publisher.finish()
    assert caplog.messages == []
    assert ids(assert_mirrors(tmp_path)) == ids(runs(tmp_path, deleted=True))
