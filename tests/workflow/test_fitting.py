"""One trial with no Ray: `fit`, `example_batch` and `veilbench trial`."""

import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

import veilbench
from campaigns import COMPLEMENTARY, CONCEALED, command, drive, finished, records, resolved, small, written
from veilbench.cli.main import app
from veilbench.data.builtin.digits import Digits

PLUGIN = """\
from veilbench import Method, negative_log_likelihood, register

@register("mine")
class Mine(Method):
    settings = ("concealed",)
    broken: bool = False

    def objective(self, scores, batch):
        secret = 41
        return negative_log_likelihood(scores, batch) * (1 / (not self.broken))
"""


@pytest.mark.parametrize(
    "task", [CONCEALED, COMPLEMENTARY | {"theta": "km2", "limit": 300}], ids=["given", "estimated"]
)
def test_fit_gives_the_numbers_of_the_same_trial_in_a_campaign(task, tmp_path):
    keys = {"model": "cnn2", "train": {"epochs": 3, "lr": 0.01, "augment": "auto"}, "seed": 4}
    out = finished({"tasks": [task], "methods": ["likelihood-views"], "repeats": 2, **keys}, tmp_path)
    row = veilbench.load_results(out).results.iloc[1]
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    fit = veilbench.fit(task, "likelihood-views", repeat=1, **keys)
    record = records(out)[row.trial]
    assert fit.curves == record["curves"] | record["metrics"]
    assert fit.metrics == row[list(fit.metrics)].to_dict() and len(fit.metrics) > 8
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()
    test, (mean, sd) = Digits().load(None).test, fit.moments
    classes = resolved(small(tasks=[task])).tasks[0].classes.outputs(test.y)
    predicted = fit.network(torch.tensor((test.x - mean) / sd)).argmax(1).numpy()
    assert (predicted == classes)[classes >= 0].mean() == pytest.approx(fit.metrics["accuracy"], abs=0.01)


def test_in_a_notebook_it_imports_neither_ray_nor_mlflow_and_a_cell_can_run_twice(tmp_path):
    use = f"import sys, veilbench\nprint(veilbench.fit({CONCEALED}, Mine(), model='linear').status)\n"
    check = "print(sorted({'ray', 'mlflow', 'optuna'} & sys.modules.keys()))"
    done = subprocess.run(
        [sys.executable, "-c", 2 * PLUGIN + use + check], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.stdout.split(), list(tmp_path.iterdir())) == (["ok", "[]"], []), done.stderr


@pytest.mark.parametrize(
    ("task", "method", "keys", "message"),
    [
        (CONCEALED, "likelyhood", {}, "likelihood"),
        (CONCEALED, 3, {}, "a method's name"),
        (CONCEALED, "ucllac", {}, "it needs complementary labels"),
        (CONCEALED, "clf", {"train": {"epoch": 3}}, "epochs"),
        (CONCEALED | {"shown": {"each": [1, 2]}}, "clf", {}, "takes one"),
    ],
)
def test_fit_names_what_is_wrong(task, method, keys, message):
    with pytest.raises(veilbench.CampaignError, match=message):
        veilbench.fit(task, method, **keys)


@pytest.mark.parametrize("setting", ["concealed", "complementary"])
def test_an_example_batch_has_both_kinds_of_item(setting):
    batch = veilbench.example_batch(setting, items=8)
    assert batch.weights.shape == (8, 5) and batch.in_p.tolist() == [True, False] * 4
    assert veilbench.negative_log_likelihood(torch.zeros(8, batch.outputs), batch).isfinite()
    assert veilbench.example_batch(shown=4).shown == 4
    with pytest.raises(veilbench.CampaignError, match="shwon"):
        veilbench.example_batch(shwon=4)


def test_a_recorded_trial_runs_again_from_anywhere_and_nothing_is_written(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    methods = ["mine", {"name": "mine", "label": "broken", "broken": True}]
    path, out = written(tmp_path, small(methods=methods, plugins=["mine.py"])), tmp_path / "runs" / "small"
    manifest, _ = drive(path, out)
    (out / "campaign.json").write_text(
        manifest.model_copy(update={"command": ["veilbench", "run", path.name]}).model_dump_json()
    )
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    row = veilbench.load_results(out).results.iloc[1]
    result = CliRunner().invoke(app, ["trial", str(out), row.trial[:8]])
    assert (
        result.exit_code == 0
        and f"\naccuracy: {row.accuracy:.6g}\n" in result.output
        and "changed" not in result.output
    )
    failed = command("trial", out, manifest.cells[1].searches[0].candidates[0].key, "--pdb", input="p secret + 1\nq\n")
    assert failed.returncode == 1 and "ZeroDivisionError" in failed.stderr and "(Pdb) 42" in failed.stdout
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before
    assert "no trial has a key" in str(CliRunner().invoke(app, ["trial", str(out), "xyz"]).exception)
