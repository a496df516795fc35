"""`load_results`, and an ablation that needs no script."""

import pandas as pd
import pytest

import veilbench
from campaigns import CONCEALED, drive, resolved, small
from fabricate import fabricate, method, tabulate, task
from veilbench.analysis import contents
from veilbench.analysis.results.findings import gather
from veilbench.analysis.results.view import View
from veilbench.store.folder import Folder


def test_the_frames_are_the_csv_files_and_nothing_is_written(tmp_path):
    fabricate(
        tmp_path, [task("a"), task("b", "complementary")], [method("m"), method("n", [0.8, "diverged"])], repeats=2
    )
    files = set(tmp_path.rglob("*"))
    found, oracle = veilbench.load_results(tmp_path), veilbench.load_results(tmp_path, select="oracle")
    assert (oracle.results.epoch - found.results.epoch).dropna().eq(1).all() and set(tmp_path.rglob("*")) == files
    tabulate(tmp_path)
    for name in ("results", "comparisons"):
        frame, written = getattr(found, name), pd.read_csv(tmp_path / f"{name}.csv")
        assert list(frame) == list(written)
        numbers = list(frame.select_dtypes("number"))
        pd.testing.assert_frame_equal(frame[numbers], written[numbers], check_dtype=False)
        assert len(numbers) > 5


def test_trials_have_the_candidates_and_curves_have_every_epoch(tmp_path):
    fabricate(tmp_path, methods=[method("m", [0.9, 0.8], lost={0: "diverged", 2: "pruned"})], repeats=2, epochs=6)
    found = veilbench.load_results(tmp_path)
    assert found.trials[["phase", "repeat", "lr", "status", "winner"]].to_numpy().tolist() == [
        ["search", 0, 1e-3, "diverged", False],
        ["repeat", 0, 3e-3, "ok", True],
        ["search", 0, 1e-2, "pruned", False],
        ["repeat", 1, 3e-3, "ok", False],
    ]
    assert list(found.curves)[:5] == ["task", "method", "repeat", "trial", "epoch"] and len(found.curves) == 12
    chosen = found.curves.merge(found.results[["trial", "epoch"]])
    for name in ("accuracy", "hidden_f1", "estimated_accuracy"):
        assert chosen[name].tolist() == found.results[name].tolist()
    assert {"risk", "validation_nll"} <= set(found.curves) and found.search_curves.trial.nunique() == 2


def test_a_folder_that_is_none_is_named(tmp_path):
    with pytest.raises(veilbench.CampaignError, match="has no campaign"):
        veilbench.load_results(tmp_path / "nowhere")


def test_each_on_a_methods_options_gives_a_row_for_each_and_a_figure_against_them(tmp_path):
    varied = {"name": "clf", "unbiased": {"each": [False, True]}, "train": {"epochs": {"each": [4, 1]}}}
    report = [{"sweep": "ablation", "x": "train.epochs", "y": "accuracy"}]
    manifest, _ = drive(small(methods=[varied, "likelihood"], search={"lr": [0.03]}, report=report), tmp_path)
    assert manifest.methods[:2] == ["clf(unbiased=false, epochs=4)", "clf(unbiased=false, epochs=1)"]
    results = veilbench.load_results(tmp_path).results
    means = 100 * results.groupby(["method.unbiased", "method.train.epochs"]).accuracy.mean()
    [plot] = contents.figures(gather(Folder(tmp_path), manifest, View()))[0].panels
    level = 100 * results.query("method == 'likelihood'").accuracy.mean()
    assert {series.label: (series.x, series.y) for series in plot.series} == {
        "clf(unbiased=false)": ((1, 4), pytest.approx(means[False].tolist())),
        "clf(unbiased=true)": ((1, 4), pytest.approx(means[True].tolist())),
        "likelihood": ((1, 4), pytest.approx([level] * 2)),
    }
    assert len({series.appearance for series in plot.series}) == 3
    plain = small(methods=[{"name": "clf", "unbiased": True, "train": {"epochs": 4}}], search={"lr": [0.03]})
    assert veilbench.plan(plain, tmp_path).to_do == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"loss": {"each": ["square", "square"]}}, "list each value once"),
        ({"loss": {"each": ["square", "sqare"]}}, "loss"),
        ({"label": {"each": ["a", "b"]}}, "may stand for an option"),
        ({"loss": {"each": ["square"]}, "search": {"loss": ["logistic"]}}, "has this key too"),
    ],
)
def test_a_bad_each_is_refused(entry, message):
    with pytest.raises(veilbench.CampaignError, match=message):
        resolved(small(tasks=[CONCEALED], methods=[{"name": "clf", **entry}]))
