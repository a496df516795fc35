"""The built-in metrics against scikit-learn, and a plugin's from its file to its table."""

import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier

import veilbench
from campaigns import COMPLEMENTARY, drive, records, resolved, small
from tracking import stores
from veilbench.checking.plugin import check_plugin
from veilbench.data.builtin.digits import Digits
from veilbench.data.dataset import Places
from veilbench.inference.cards import write_cards
from veilbench.metrics.quantities import BUILT_IN
from veilbench.store.folder import Folder

PLUGIN = """\
import numpy as np
from veilbench import Metric, register

@register("mistakes")
class Mistakes(Metric):
    higher_is_better = False

    def from_confusion(self, matrix):
        return matrix.sum() - matrix.trace()

@register("top2")
class TopTwo(Metric):
    is_share = True

    def from_scores(self, scores, y):
        return (np.argsort(-scores)[:, :2] == y[:, None]).any(1).mean()
"""


def by_scikit_learn(y, predicted, hidden):
    own = {"labels": [hidden], "average": "macro", "zero_division": 0}
    return {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "macro_f1": metrics.f1_score(y, predicted, average="macro"),
        "hidden_recall": metrics.recall_score(y, predicted, **own),
        "hidden_precision": metrics.precision_score(y, predicted, **own),
        "hidden_f1": metrics.f1_score(y, predicted, **own),
        "majority_accuracy": DummyClassifier().fit(y, y).score(y, y),
    }


def calibration_error(probabilities, y):
    confidence = probabilities.max(1)
    right, sure = calibration_curve(probabilities.argmax(1) == y, confidence, n_bins=15)
    counts = np.histogram(confidence, 15, (0, 1))[0]
    return np.abs(right - sure) @ counts[counts > 0] / len(y)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize(
    ("true", "guessed"), [([0, 1, 2, 3], [0, 1, 2, 3]), ([0, 1, 3], [0, 1, 2]), ([0, 0, 0, 3], [3]), ([0, 3], [0, 3])]
)
def test_those_of_the_confusion_matrix(true, guessed):
    rng = np.random.default_rng(0)
    y, predicted = rng.choice(true, 200), rng.choice(guessed, 200)
    matrix = metrics.confusion_matrix(y, predicted, labels=range(4))
    found = {name: each.from_confusion(matrix) for name, each in BUILT_IN.items() if each.sources() == ["confusion"]}
    assert found == pytest.approx(by_scikit_learn(y, predicted, 3))


@pytest.mark.parametrize("decimals", [0, 8])
def test_those_of_the_scores(decimals):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 500)
    scores = (rng.normal(size=(500, 4)) + 1.5 * np.eye(4)[y]).round(decimals)
    assert BUILT_IN["hidden_auroc"].from_scores(scores, y) == pytest.approx(metrics.roc_auc_score(y == 3, scores[:, 3]))
    probabilities = torch.tensor(scores).softmax(1).numpy()
    assert BUILT_IN["calibration_error"].from_scores(probabilities, y) == pytest.approx(
        calibration_error(probabilities, y)
    )


def test_a_trials_metrics_are_those_of_its_kept_models_predictions(tmp_path):
    campaign = small(repeats=1, keep_models="first", search={"lr": [0.03]})
    manifest, _ = drive(campaign, tmp_path)
    write_cards(Folder(tmp_path), resolved(campaign), manifest)
    test, classes = Digits().load(Places(tmp_path, tmp_path)).test, manifest.tasks[0].classes
    answer = veilbench.load_model(tmp_path).predict(test.x)
    y = np.array([classes.index(str(label)) for label in test.y])
    probabilities = answer[[f"p_{name}" for name in classes]].to_numpy()
    expected = by_scikit_learn(y, probabilities.argmax(1), 9)
    expected["hidden_auroc"] = metrics.roc_auc_score(y == 9, probabilities[:, 9])
    expected["calibration_error"] = calibration_error(probabilities, y)
    assert expected.keys() == BUILT_IN.keys()
    assert veilbench.load_results(tmp_path).results.loc[0, list(expected)].to_dict() == pytest.approx(
        expected, abs=1e-4
    )


def test_a_method_has_only_the_metrics_that_its_outputs_allow(tmp_path):
    drive(small(tasks=[COMPLEMENTARY], methods=["likelihood", "ucllac", "cl-pc"], repeats=1), tmp_path)
    has = veilbench.load_results(tmp_path).results.set_index("method").notna()
    assert has.hidden_auroc.to_dict() == has.hidden_f1.to_dict() == {"likelihood": True, "ucllac": True, "cl-pc": False}
    assert has.calibration_error["likelihood"] and not has.calibration_error["ucllac"]


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "measures.py").write_text(PLUGIN)
    return tmp_path / "measures.py"


def test_a_plugins_metrics_reach_tables_and_mlflow_and_change_no_trial(tmp_path, plugin):
    out, methods = tmp_path / "out", ["likelihood", {"name": "clf", "train": {"lr": 1e-6}}]
    drive(small(methods=methods, repeats=3), out)
    veilbench.report(out)
    before, runs = records(out), {run.info.run_id for run in stores.client(out).search_runs(["1"])}
    campaign = small(methods=methods, repeats=3, plugins=[str(plugin)])
    assert drive(campaign, out)[1] == []
    found = veilbench.load_results(out).results
    assert found.mistakes.tolist() == pytest.approx((359 * (1 - found.accuracy)).tolist(), abs=1)
    assert found.top2.isna().all()

    campaign["report"] = [{"table": "wrong", "metric": "mistakes"}, {"table": "two", "metric": "top2"}]
    planned = veilbench.plan(campaign, out)
    assert planned.to_do == 6 and "without top2" in planned.retraining[0]
    drive(campaign, out)
    assert {key: each["curves"] for key, each in records(out).items()} == {k: r["curves"] for k, r in before.items()}
    plugin.unlink()
    veilbench.report(out)
    found = veilbench.load_results(out)
    assert (found.results.top2 > found.results.accuracy).all()
    assert found.comparisons.query("metric == 'mistakes'").bold.tolist() == [True, False]
    assert "Lower is better" in (out / "tables" / "wrong.md").read_text()
    now = [run for run in stores.client(out).search_runs(["1"]) if run.data.tags["phase"] != "report"]
    assert {run.info.run_id for run in now} <= runs
    assert sorted(run.data.metrics["top2"] for run in now if "top2" in run.data.metrics) == sorted(found.results.top2)


def test_a_metric_that_raises_fails_no_trial_and_is_named(tmp_path, plugin, caplog):
    plugin.write_text(PLUGIN.replace("return (np", "return 1 / 0 + (np").replace("return matrix.sum()", "return [][0]"))
    manifest, _ = drive(small(plugins=[str(plugin)]), tmp_path / "out")
    found = veilbench.load_results(tmp_path / "out").results
    assert manifest.complete() and found.top2.isna().all() and found.mistakes.isna().all()
    assert "top2 failed in 2 repeats" in caplog.text and "mistakes is left empty" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "level", "text"),
    [
        ("", "", "ok", "scores the toy"),
        ("higher_is_better = False", "pass", "warning", "higher_is_better = False"),
        ("from_confusion", "from_confusoin", "error", "exactly one of"),
        ('"mistakes"', '"epoch"', "error", "another name"),
        ("matrix.trace()", "matrix.trase()", "error", "trase"),
    ],
)
def test_check_tries_a_metric(plugin, old, new, level, text):
    plugin.write_text(PLUGIN.replace(old, new))
    findings = next(check_plugin(plugin))[1]
    assert findings[-1].level == level and text in findings[-1].text
    assert any(finding.ran for finding in findings)


def test_no_method_is_best_on_a_metric_that_its_rivals_records_predate(tmp_path, plugin):
    drive(small(), tmp_path / "out")
    drive(small(methods=["likelihood", "clf"], plugins=[str(plugin)]), tmp_path / "out")
    found = veilbench.load_results(tmp_path / "out")
    assert found.results.unmeasured.fillna("").tolist() == ["top2", "top2", "", ""]
    compared = found.comparisons.query("metric == 'top2'")
    assert compared.n.tolist() == [0, 2] and compared.best.isna().all() and not compared.bold.any()


def test_a_metric_in_a_methods_file_gets_a_warning(plugin, caplog):
    plugin.write_text(PLUGIN + "from veilbench_methods.clf import CLF\n@register('own')\nclass Own(CLF): ...\n")
    resolved(small(plugins=[str(plugin)]))
    assert "top2 shares its file" in caplog.text
