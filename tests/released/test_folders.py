"""Output folders of every release open, whole, in every later release. Never regenerate them.

`format1.tar.xz` is all that release 0.1.0 (commit bf22b50) left of a study: its campaign, which has every method, and
its plugin files; the folder `out`, with kept models and the MLflow store; and two models' predictions for `items.npy`.
`format1-records/` has records and CSV files alone. `release-0.2.tar.xz` is such a study from commit 666f4c9, with
imperfect labels and a table, and without its pictures.
"""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import veilbench
from campaigns import EARLIER_RULES, drive, records, rows
from fabricate import tabulate
from tracking import stores
from veilbench.store.folder import Folder

HERE = Path(__file__).parent
REVISED = {"cl-ga", "compu"}
"""The methods whose numbers have been corrected since release 0.1.0."""
RELEASES = {"format1": REVISED, "release-0.2": {"likelihood-views"}}
"""Each archive, with the methods that have been corrected since."""
USING_THETA = ("mpu", "area", "compu", "eulac", "urea", "nrpr")


def unpacked(folder, archive="format1"):
    with tarfile.open(HERE / f"{archive}.tar.xz") as content:
        content.extractall(folder, filter="data")
    return folder / "study"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """To read, never to write."""
    return unpacked(tmp_path_factory.mktemp("released"))


@pytest.fixture
def study(tmp_path):
    return unpacked(tmp_path)


def upgraded(file):
    """The changelog's keys, under which a campaign keeps its earlier rules."""
    tasks = yaml.safe_load(file.read_text())["tasks"]
    concealed = [i for i, task in enumerate(tasks) if task["setting"] == "concealed"]
    return [*EARLIER_RULES, *(f"tasks.{i}.theta=labelled-share" for i in concealed)]


def assert_holds_the_same(old, new, name):
    """Rows and columns may be added or moved."""

    def numeric(text):
        try:
            return round(float(text), 9)
        except ValueError:
            return text

    before, now = rows(old, name, without=("notes",)), rows(new, name, without=("notes",))
    assert before
    for old_row in before:
        same = (
            all(row[key] == value or numeric(row[key]) == numeric(value) for key, value in old_row.items())
            for row in now
        )
        assert any(same), (name, old_row)


def report_files(out):
    patterns = ("*.csv", "*.html", "tables/*", "figures/*")
    return [path.relative_to(out) for pattern in patterns for path in out.glob(pattern)]


@pytest.fixture(scope="module", params=RELEASES)
def rebuilt(request, tmp_path_factory):
    """A released folder; a copy whose report was deleted and made again; and the copy's MLflow runs before that.

    A user has put a note and a tag on each of those runs, and has renamed the last.
    """
    old, new = (unpacked(tmp_path_factory.mktemp(name), request.param) / "out" for name in ("old", "new"))
    for name in report_files(old):
        (new / name).unlink()
    client = stores.client(new)
    before = client.search_runs(["1"])
    for run in before:
        client.set_tag(run.info.run_id, "mlflow.note.content", "mine")
        client.set_tag(run.info.run_id, "verdict", "my tag")
    client.update_run(before[-1].info.run_id, name="my name")
    assert veilbench.report(new) == new
    return old, new, before


def test_every_file_of_a_report_is_rebuilt_with_the_same_numbers(rebuilt):
    old, new, _ = rebuilt
    files = report_files(old)
    assert len(files) > 20 and all((new / name).is_file() for name in files)
    for name in files:
        if name.suffix == ".csv":
            assert_holds_the_same(old, new, name)
    assert records(new) == records(old)


def test_a_folder_of_records_alone_is_rebuilt_too(tmp_path):
    old = HERE / "format1-records"
    new = shutil.copytree(old, tmp_path / "out", ignore=shutil.ignore_patterns("*.csv"))
    tabulate(new)
    for name in ("results.csv", "comparisons.csv"):
        assert_holds_the_same(old, new, name)
    planned = veilbench.plan(new / "campaign.yaml", new, set=EARLIER_RULES)
    assert (planned.done, planned.to_do) == (11, 0)


@pytest.mark.parametrize("archive", RELEASES)
def test_with_the_changelogs_keys_nothing_is_left_to_train_but_what_was_corrected(tmp_path, archive):
    file = unpacked(tmp_path, archive) / "campaign.yaml"
    planned = veilbench.plan(file, file.with_name("out"), set=upgraded(file))
    assert {cell.method for cell in planned.cells if cell.to_do} == RELEASES[archive]
    assert planned.to_do == {"format1": 4, "release-0.2": 6}[archive] and planned.done > 60


def test_without_them_only_the_new_trials_run(tmp_path):
    file = unpacked(tmp_path, "release-0.2") / "campaign.yaml"
    before = records(file.with_name("out"))
    manifest, jobs = drive(file, file.with_name("out"), assignments=["keep_models=none"])
    assert manifest.complete() and not any(job.spec.key in before for job in jobs)
    trained = {job.spec.method.name for job in jobs}
    assert trained == {"likelihood", "likelihood-views", *USING_THETA}  # the first has a search


@pytest.mark.parametrize("archive", RELEASES)
def test_a_fresh_run_has_the_same_keys_and_numbers(tmp_path, archive):
    """Another CPU rounds otherwise, which can move an item or two across a boundary."""
    file = unpacked(tmp_path, archive) / "campaign.yaml"
    drive(file, tmp_path / "fresh", assignments=upgraded(file))
    before, now = records(file.with_name("out")), records(tmp_path / "fresh")
    names = {key: (record["spec"]["method"] or {}).get("name") for key, record in before.items()}
    kept = {key for key, name in names.items() if name not in RELEASES[archive]}
    assert kept == before.keys() & now.keys() and len(before) == len(now)
    for key in kept:
        old, new = before[key], now[key]
        assert (new["spec"], new["items"], new["theta"]) == (old["spec"], old["items"], pytest.approx(old["theta"]))
        assert new["curves"].keys() == old["curves"].keys()
        for name, curve in old["curves"].items():
            close = 2e-3 if name in ("risk", "validation_nll") else 0.06
            assert new["curves"][name] == pytest.approx(curve, abs=close), (old["spec"]["method"], name)
        assert np.abs(np.subtract(new["confusion"], old["confusion"])).max(initial=0) <= 2


def test_what_the_data_checks_found_is_read_and_written_under_its_stored_key(tmp_path):
    folder = Folder(unpacked(tmp_path, "release-0.2") / "out")
    assert all(task.inspection for task in folder.manifest().tasks)
    folder.save_manifest(folder.manifest())
    assert all(task["look"] for task in json.loads((folder.path / "campaign.json").read_text("utf-8"))["tasks"])


def test_a_kept_model_of_a_table_predicts_as_it_did(tmp_path):
    study = unpacked(tmp_path, "release-0.2")
    found = veilbench.load_model(study / "out", "likelihood", "table").predict(study / "new-birds.csv")
    pd.testing.assert_frame_equal(found, pd.read_csv(study / "predictions.csv"), check_dtype=False, atol=1e-5)


@pytest.mark.parametrize("method", ["likelihood", "mine"])
def test_its_kept_models_predict_as_they_did(released, method):
    model = veilbench.load_model(released / "out", method, "concealed", plugins=[released / "mine.py"])
    expected = pd.read_csv(released / f"predictions-{method}.csv", dtype={"prediction": str})
    found = model.predict(np.load(released / "items.npy"))
    assert found["prediction"].tolist() == expected["prediction"].tolist()
    assert found.filter(like="p_").to_numpy() == pytest.approx(expected.filter(like="p_").to_numpy(), abs=1e-5)


def test_its_mlflow_runs_stay_with_their_users_notes(rebuilt):
    _, new, before = rebuilt
    client = stores.client(new)
    now = {run.info.run_id: run for run in client.search_runs(["1"])}
    assert len(before) == len(now) > 66
    for run in before:
        kept = now[run.info.run_id].data
        assert (kept.tags["mlflow.note.content"], kept.tags["verdict"]) == ("mine", "my tag")
        dropped = run.data.tags.keys() - kept.tags.keys()
        if run.data.tags.get("method") != "likelihood":  # release 0.2 called a lone candidate a search's winner
            dropped -= {"search.by", "search.result"}
        assert run.data.params == kept.params and not dropped
        assert {key: kept.metrics[key] for key in run.data.metrics} == pytest.approx(run.data.metrics)
    assert now[before[-1].info.run_id].info.run_name == "my name"
    assert len({run.info.run_name for run in now.values()}) == len(now)
    cells = [run.data for run in now.values() if run.data.tags["phase"] == "cell"]
    assert cells and all("result.mean" in cell.tags and "epoch/risk" in cell.metrics for cell in cells)
    assert "mlflow.sharedViewState.veilbench-ranking-1" in client.get_experiment("1").tags


def test_it_gains_the_confusion_matrixs_metrics_with_no_training_and_names_those_that_it_lacks(study, caplog):
    found = veilbench.load_results(study / "out").results.query("setting == 'concealed'")
    assert (
        found[["balanced_accuracy", "macro_f1", "hidden_precision", "hidden_f1", "majority_accuracy"]]
        .notna()
        .all(axis=None)
    )
    assert found.hidden_auroc.isna().all()
    assert all(f"the method {name} has been corrected" in caplog.text for name in REVISED)
    tabulate(study / "out")
    page = (study / "out" / "report.html").read_text(encoding="utf-8")
    assert "before hidden_auroc and calibration_error could be measured" in page
    assert all(f"Out of date: trained before the method {name} was corrected" in page for name in REVISED)
    assert "CLLAC paper" not in page and "try another" not in page
