"""The command with its own private Ray: what it prints, whom it contacts, and what it survives."""

import os
import random
import re
import signal
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing, suppress

import psutil
import pytest

from campaigns import COMMAND, COMPLEMENTARY, CONCEALED, command, records, rows, small, written
from isolation import isolated

pytestmark = pytest.mark.system

SLOWER = small(
    tasks=[CONCEALED, COMPLEMENTARY],
    methods=["likelihood", "nrpr"],
    train={"epochs": 20, "batch_size": 64},
    search={"sampler": "optuna", "trials": 10, "prune": True, "lr": {"log": [1e-4, 1e-1]}},
    repeats=4,
)


class Driver:
    """`veilbench run`, with a mark in the environment by which all its processes can be found."""

    def __init__(self, file, out):
        self.out, self.mark = out, uuid.uuid4().hex
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        # With its title set, a Ray worker's environment cannot be read.
        environment |= {"MARK": self.mark, "SPT_NOENV": "1", "MLFLOW_RUN_ID": "someone-elses"}
        self.process = subprocess.Popen(
            [*COMMAND, "run", str(file), "--out", str(out)],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def wait_for_records(self, count):
        deadline = time.monotonic() + 300
        while len(list(self.out.glob("trials/*.json"))) < count and self.process.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("MARK") == self.mark:
                    found.append(process)
        return found

    def ended(self, grace=0):
        """Its status and output, having checked that no process outlives it by more than `grace` seconds."""
        stdout, stderr = self.process.communicate(timeout=600)
        psutil.wait_procs(self.processes(), timeout=grace)
        assert [process.cmdline() for process in self.processes()] == []
        return self.process.returncode, stdout, stderr


def mlflow_trials(out):
    with closing(sqlite3.connect(out / "mlflow.db")) as database:
        query = """select t.value, r.status from runs r join tags t using (run_uuid)
            where t.key = 'key' and r.lifecycle_stage = 'active'"""
        return sorted(database.execute(query))


def test_ctrl_c_keeps_the_finished_trials_and_a_second_run_prints_only_its_own_words(tmp_path):
    file, out = written(tmp_path, SLOWER | {"tasks": [CONCEALED]}), tmp_path / "out"
    driver = Driver(file, out)
    driver.wait_for_records(3)
    assert len(driver.processes()) > 5
    os.killpg(driver.process.pid, signal.SIGINT)
    status, stdout, stderr = driver.ended()
    assert (status, stderr) == (130, "") and "run the same command" in stdout
    kept = records(out)

    status, stdout, stderr = Driver(file, out).ended()
    assert (status, stderr) == (0, "")
    lines = stdout.splitlines()
    assert lines[0].startswith("digits: 1,438 training items")
    assert re.fullmatch(r"Ray has 1 node\(s\), \d+ CPU\(s\) and \d+ GPU\(s\)", lines[1])
    assert lines[-1] == str(out)
    assert "±" in stdout and not re.search(r"INFO|WARNING|pid=|Trial status", stdout)
    assert kept.items() <= records(out).items()
    assert [key for key, _ in mlflow_trials(out)] == sorted(records(out))


def test_a_campaign_killed_at_random_moments_ends_as_an_uninterrupted_one(tmp_path):
    """VEILBENCH_KILLS=10 gives the long form."""
    kills, rng = int(os.environ.get("VEILBENCH_KILLS", "3")), random.Random(0)
    file, calm, out = written(tmp_path, SLOWER), tmp_path / "calm", tmp_path / "out"
    assert Driver(file, calm).ended()[0] == 0
    total, finished = len(records(calm)), {}
    # One kill falls in start-up, one after the last trial (while reporting and publishing), the rest between.
    for moment in [0, *sorted(rng.sample(range(1, total - 5), kills - 2)), total]:
        driver = Driver(file, out)
        driver.wait_for_records(moment and max(moment, min(total, len(finished) + 1)))
        time.sleep(rng.uniform(0, 0.5) if moment else rng.uniform(4, 8))
        driver.process.kill()
        assert driver.ended(grace=20)[0] == -signal.SIGKILL
        assert finished.items() <= records(out).items()
        finished = records(out)
    assert Driver(file, out).ended()[0] == 0
    assert finished.items() <= records(out).items()
    assert rows(out) == rows(calm)
    assert mlflow_trials(out) == mlflow_trials(calm)


def test_nothing_but_loopback_is_contacted_or_listened_on(tmp_path):
    file, trace = written(tmp_path, small()), tmp_path / "trace"
    with isolated(tmp_path, "strace") as namespace:
        # None of our own switches, and nothing that makes MLflow think it is under test.
        bare = ["env", "-i", f"PATH={os.environ['PATH']}", f"HOME={tmp_path / 'bare'}", "RAY_TMPDIR=/run"]
        strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind,sendto,sendmmsg", "-o", str(trace)]
        namespace.run([*bare, *strace, *COMMAND, "run", str(file), "--out", str(tmp_path / "out")], timeout=600)
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', trace.read_text()))
    assert "127.0.0.1" in {address.removeprefix("::ffff:") for address in addresses} <= {"127.0.0.1", "::1"}
    assert "htons(53)" not in trace.read_text()


def test_a_full_disk_stops_the_run_with_a_message_and_loses_nothing(tmp_path):
    file, disk = written(tmp_path, SLOWER | {"tasks": [CONCEALED]}), tmp_path / "disk"
    disk.mkdir()
    run = [*COMMAND, "run", str(file), "--out", str(disk / "out")]
    with isolated(tmp_path) as namespace:
        namespace.run(["mount", "-t", "tmpfs", "-o", "size=150k", "tmpfs", str(disk)])
        stopped = namespace.run(run, expect=1, timeout=600).stdout
        assert "No space left on device" in stopped and "Traceback" not in stopped
        listing = ["bash", "-c", f"cd '{disk}/out/trials' && md5sum *.json"]
        before = set(namespace.run(listing).stdout.splitlines())
        namespace.run(["mount", "-o", "remount,size=100m", str(disk)])
        assert "warning" not in namespace.run(run, timeout=600).stdout
        assert set() < before < set(namespace.run(listing).stdout.splitlines())


GREEDY = """\
import time
from veilbench import Method, register

@register("greedy")
class Greedy(Method):
    settings = ("concealed",)

    def objective(self, scores, batch):
        held = [b"x" * 100_000_000 for _ in range(40)]
        time.sleep(120)
"""


@pytest.mark.alone
def test_a_trial_that_ray_kills_for_its_memory_spoils_only_itself(tmp_path, monkeypatch):
    memory = psutil.virtual_memory()
    if memory.available < 8e9:
        pytest.skip("needs 8 GB of free memory")
    monkeypatch.setenv("RAY_memory_usage_threshold", str(1 - (memory.available - 4e9) / memory.total))
    (tmp_path / "greedy.py").write_text(GREEDY)
    keys = {"methods": ["greedy", "likelihood"], "search": {"lr": 0.03}, "resources": {"cpus": os.cpu_count()}}
    done = command("run", written(tmp_path, small(plugins=["greedy.py"], **keys)), "--out", tmp_path / "out")
    assert (done.returncode, done.stderr) == (1, "")
    assert [row["status"] for row in rows(tmp_path / "out")] == ["failed", "failed", "ok", "ok"]
    assert "ran out of memory" in done.stdout and "raylet" not in done.stdout
