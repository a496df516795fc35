"""Trials that are cut short go on from their checkpoints, and a stopped campaign leaves what it has finished usable."""

import signal
import subprocess

import numpy as np
import pytest

import veilbench
from campaigns import COMMAND, resolved, small, written
from cluster.sites import until
from stalling import check_resumed, stalling
from veilbench.protocol.agenda import Agenda
from veilbench.protocol.ledger import Ledger
from veilbench.store.folder import Folder
from veilbench.training.job import Checkpoint, Outcome


def test_a_trial_whose_worker_dies_resumes_and_one_with_a_damaged_checkpoint_says_so(ray_cluster, tmp_path, caplog):
    campaign, ledger = stalling(tmp_path, dies=True), Ledger(Folder(tmp_path / "out"), writable=True)
    (calm,) = Agenda(resolved(campaign | {"methods": ["likelihood"]}), ledger).take().jobs
    ledger.save_checkpoint(calm, Checkpoint(calm.spec.key, 2, b"damaged"))
    veilbench.run(campaign, tmp_path / "out")
    check_resumed(tmp_path)
    assert caplog.text.count(f"Trial {calm.spec.key} starts afresh") == 1


def test_a_failed_trial_keeps_its_checkpoint_until_it_finishes(tmp_path):
    ledger = Ledger(Folder(tmp_path), writable=True)
    (job,) = Agenda(resolved(small()), ledger).take().jobs
    ledger.save_checkpoint(job, checkpoint := Checkpoint(job.spec.key, 2, b"state"))
    ledger.save(job, Outcome(failure := job.failure("timeout", started=0, seconds=1)))
    assert ledger.checkpoint(job) == checkpoint
    ledger.save(job, Outcome(failure.model_copy(update={"status": "diverged"})))
    assert ledger.checkpoint(job) is None


@pytest.mark.system
def test_a_killed_campaign_has_usable_models_and_goes_on_from_its_checkpoints(tmp_path):
    file, out = written(tmp_path, stalling(tmp_path, dies=False, keep_models="first")), tmp_path / "out"
    run = [*COMMAND, "run", file, "--out", out, "--set", "resources.cpus=0.5"]
    folder = Folder(out)

    def ready():
        curves = [len(each.curves["risk"]) for each in folder.running() if each.method == "stalling"]
        return curves == [7] and folder.manifest().cells[1].repeats[0].status == "ok"

    with subprocess.Popen(run, stdout=subprocess.DEVNULL) as driver:
        try:
            until(lambda: (tmp_path / "stalled").exists() and ready(), driver)
        finally:
            driver.kill()
    (running,) = folder.running()
    assert (running.phase, running.repeat, running.hyperparameters) == ("search", 0, {"lr": 0.03})
    assert len(veilbench.load_model(out).predict(np.zeros((3, 1, 8, 8), "uint8"))) == 3
    subprocess.run(run, check=True, stdout=subprocess.DEVNULL, timeout=600)
    check_resumed(tmp_path)


@pytest.mark.system
def test_sigterm_among_many_short_trials_exits_130(tmp_path):
    file, out = written(tmp_path, small(repeats=2000, train={"epochs": 1})), tmp_path / "out"
    with subprocess.Popen([*COMMAND, "run", file, "--out", out], stderr=subprocess.PIPE, text=True) as driver:
        try:
            until(lambda: len(list(out.glob("trials/*.json"))) >= 30, driver)
        finally:
            driver.send_signal(signal.SIGTERM)
        assert (driver.communicate(timeout=600)[1], driver.returncode) == ("", 130)
