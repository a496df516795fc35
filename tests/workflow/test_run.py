"""Whole campaigns on real Ray Tune and MLflow."""

import shutil

import pytest
from scipy import stats

import veilbench
from campaigns import COMPLEMENTARY, CONCEALED, command, drive, records, rows, small, written

FAULTY = """\
import os, re, torch
from pathlib import Path
from veilbench import Method, negative_log_likelihood, register

@register("faulty")
class Faulty(Method):
    settings = ("concealed",)
    fault: str

    def objective(self, scores, batch):
        if self.fault == "raises":
            raise KeyError("no such thing")
        if self.fault == "memory":
            torch.empty(1 << 50)
        if self.fault == "hangs":
            re.match("(a+)+b", "a" * 99)  # in C, holding the GIL
        if self.fault == "dies":
            with open(MARKS + "/deaths", "a") as file:
                file.write("x")
            os._exit(1)
        if self.fault == "dies-once" and not Path(MARKS, "once").exists():
            Path(MARKS, "once").touch()
            os.kill(os.getpid(), 9)
        return negative_log_likelihood(scores, batch) * (float("nan") if self.fault == "nan" else 1)
"""
CAMPAIGN = small(
    tasks=[CONCEALED, COMPLEMENTARY | {"theta": "bbe"}],
    methods=["likelihood", "clf", "cl-pc", "supervised"],
    search={"sampler": "optuna", "trials": 6, "prune": True, "lr": {"log": [1e-4, 1e-1]}, "repeats": 1},
    repeats=3,
    select="estimate",
    statistics={"correction": "none"},
    keep_models="first",
)


@pytest.fixture(scope="module")
def out(ray_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "out"
    assert veilbench.run(CAMPAIGN, out=folder) == folder
    return folder


def test_results_have_the_documented_columns_and_a_row_for_each_repeat(out):
    results = rows(out, without=())
    columns = """task dataset setting method model repeat trial status lr hyperparameters epoch accuracy hidden_recall
        estimated_accuracy theta seconds concealed shown known augmented theta_source theta_scale limit"""
    assert set(columns.split()) <= set(results[0])
    assert [(row["repeat"], row["status"]) for row in results] == [(repeat, "ok") for repeat in "012"] * 6
    found = records(out)
    for row in results:
        curves = found[row["trial"]]["curves"]
        best = max(zip(curves["estimated_accuracy"], range(1, 4), curves["accuracy"], strict=True))
        assert (int(row["epoch"]), float(row["accuracy"])) == pytest.approx(best[1:])
        assert (row["hidden_recall"] == "") == (row["method"] == "cl-pc")


def test_comparisons_are_scipys(out):
    scores = [[float(row["accuracy"]) for row in rows(out)[start : start + 3]] for start in (0, 3)]
    loser = next(row for row in rows(out, "comparisons.csv") if row["method"] != row["best"] and row["p_value"])
    assert float(loser["p_value"]) == pytest.approx(stats.ttest_rel(*scores).pvalue)


def test_ray_gives_what_one_process_gives(out, tmp_path):
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    drive(CAMPAIGN, tmp_path)
    torch.set_num_threads(threads)
    on_ray, here = ({key: record["confusion"] for key, record in records(each).items()} for each in (out, tmp_path))
    assert on_ray == here


def test_only_the_winners_models_are_kept(out):
    kept = {path.name.partition("-")[0] for path in out.glob("models/*.safetensors")}
    assert kept == {row["trial"] for row in rows(out) if row["repeat"] == "0"}


def test_a_moved_folder_resumes_from_another_directory_without_ray(out, tmp_path):
    shutil.copytree(out, tmp_path / "copy")
    done = command("run", written(tmp_path, CAMPAIGN).name, "--out", "copy", "--address", "127.0.0.1:1", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Ray is not started" in done.stdout
    assert done.stdout.splitlines()[-1] == str(tmp_path / "copy")
    assert (records(tmp_path / "copy"), rows(tmp_path / "copy")) == (records(out), rows(out))


def test_another_view_needs_no_training_and_leaves_the_campaigns_own_alone(out):
    before = rows(out)
    view = veilbench.report(out, select="oracle")
    assert (view.parent, rows(out)) == (out / "views", before)
    assert all(float(a["accuracy"]) >= float(b["accuracy"]) for a, b in zip(rows(view), before, strict=True))


@pytest.mark.system
def test_each_fault_spoils_only_its_own_trial(ray_cluster, tmp_path):
    (tmp_path / "faulty.py").write_text(f"MARKS = {str(tmp_path)!r}\n{FAULTY}")
    expected = {
        "none": ("ok", ""),
        "nan": ("diverged", "the objective was not finite"),
        "raises": ("failed", "KeyError: 'no such thing'"),
        "memory": ("failed", "out of memory"),
        "hangs": ("failed", "timeout"),
        "dies": ("failed", "worker died in each of 3 attempts"),
        "dies-once": ("ok", ""),
    }
    methods = [{"name": "faulty", "label": fault, "fault": fault} for fault in expected]
    campaign = small(plugins=["faulty.py"], methods=methods, search={"lr": 0.03}, resources={"timeout": 8})
    done = command("run", written(tmp_path, campaign), "--out", tmp_path / "out", "--address", ray_cluster)
    assert (done.returncode, done.stderr) == (1, "")
    results = rows(tmp_path / "out")
    assert len(results) == 2 * len(expected)
    for row in results:
        status, cause = expected[row["method"]]
        assert (row["status"], bool(row["accuracy"])) == (status, status == "ok")
        assert cause in row["reason"] and cause in done.stdout
    assert [row["accuracy"] for row in results[:2]] == [row["accuracy"] for row in results[-2:]]
    assert (tmp_path / "deaths").read_text() == "xxx"
