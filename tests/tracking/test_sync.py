"""The store follows every change to a folder. These run in one process, which imports MLflow once."""

import json
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from fabricate import fabricate, method, tabulate, task
from tracking.stores import HOSTILE, PARENT, assert_mirrors, client, curve, forget_artifact_paths, ids, runs
from veilbench.analysis.results.view import View
from veilbench.store.folder import Folder
from veilbench.store.running import Running
from veilbench.tracking.local import LocalStore
from veilbench.tracking.names import task_titles
from veilbench.tracking.private import Bulk
from veilbench.tracking.sync import Sync

NOTE = "mlflow.note.content"
TWO = [method("a", [0.9, 0.92, 0.91]), method("b", [0.8, 0.83, 0.81])]


def make(path, methods=TWO, tasks=None, *, repeats=3, rates=(1e-3, 3e-3), **top):
    """Like a run, it leaves alone the file of a record that it already has."""
    before = {file: (file.read_bytes(), file.stat()) for file in path.glob("trials/*")}
    fabricate(path, tasks, methods, repeats=repeats, rates=rates, epochs=4, **top)
    for file, (content, status) in before.items():
        if file.read_bytes() == content:
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    tabulate(path)


def sync(path, uri=None):
    forget_artifact_paths()
    store, warnings = LocalStore(path), []
    with store.lock():
        Sync(path, uri or store, warnings.append)(with_reports=True)
    return warnings


def edit(path, change):
    manifest = json.loads((path / "campaign.json").read_text())
    change(manifest)
    (path / "campaign.json").write_text(json.dumps(manifest))
    tabulate(path)


def trials(found):
    return [run for run in found if PARENT in run.data.tags]


def snapshot(path):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in path.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original")
    make(path)
    assert sync(path) == []
    return path


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a copy ?%41#'")


@pytest.fixture
def elsewhere(original, tmp_path):
    """The URI of an empty database outside any folder."""
    path = shutil.copy(original / "mlflow.db", tmp_path / "team.db")
    with closing(sqlite3.connect(path)) as connection, connection:
        for table in ("metrics", "latest_metrics", "params", "tags", "runs", "experiment_tags"):
            connection.execute(f"DELETE FROM {table}")
        connection.execute("DELETE FROM experiments WHERE name = 'example'")
    return f"sqlite:///{path}"


def test_cells_trials_and_report_are_as_the_contract_says(original):
    found = {run.info.run_name: run for run in assert_mirrors(original)}
    assert {name for name in found if name.startswith("a")} == {
        "a on digits: 91.00% ± 1.00, best",
        "a on digits: search lr=0.001",
        "a on digits: search lr=0.003 (winner, repeat 0)",
        "a on digits: repeat 1",
        "a on digits: repeat 2",
    }
    assert found["a on digits: repeat 1"].data.metrics["accuracy"] == 0.92
    assert found["a on digits: repeat 1"].data.metrics["epoch/accuracy"] == pytest.approx(0.92 * 0.97)  # the last
    assert found["a on digits: search lr=0.003 (winner, repeat 0)"].data.tags["candidate"] == "1"
    assert "`report.html` says" in found["report"].data.tags[NOTE]
    cell = found["b on digits: 81.33% ± 1.53, ruled out"].data.metrics
    from scipy.stats import ttest_rel

    assert cell["accuracy/mean"] == pytest.approx(2.44 / 3)
    assert cell["accuracy/p_value"] == pytest.approx(ttest_rel(TWO[0].scores, TWO[1].scores).pvalue)


def shown(path, key):
    """The runs that a saved view lists, in its order."""
    store = client(path)
    experiment = store.get_experiment_by_name("example")
    state = json.loads(json.loads(experiment.tags[f"mlflow.sharedViewState.veilbench-{key}"])["state"])
    return store.search_runs([experiment.experiment_id], state["searchFilter"], order_by=[state["orderByKey"]])


def test_each_task_has_a_ranking_with_every_verdict_and_a_view_of_its_searches(out):
    methods = [
        method("bound", [0.99, 0.99, 0.99], ceiling=True),
        method("dead", "diverged"),
        method("once", [0.95, "failed", "failed"]),
        TWO[1],
        method("close", [0.93, 0.87, 0.9]),
        TWO[0],
    ]
    make(out, [*methods, method("other", settings=("complementary",))], [task(HOSTILE[1]), task("t", "complementary")])
    sync(out)
    columns = ("method", "result.verdict", "result.mean", "result.sd", "result.n")
    assert [
        tuple(run.data.tags.get(key, "").strip() or None for key in columns) for run in shown(out, "ranking-1")
    ] == [
        ("a", "best", "91.00%", "1.00%", "3"),
        ("close", "could be the best", "90.00%", "3.00%", "3"),
        ("b", "ruled out", "81.33%", "1.53%", "3"),
        ("once", "not tested", "95.00%", None, "1"),
        ("dead", "no score", None, None, "0"),
        ("bound", "upper bound", "99.00%", "0.00%", "3"),
    ]
    assert [run.data.tags["task"] for run in shown(out, "cells")] == [HOSTILE[1]] * 6 + ["t"] * 7
    searched = [(run.data.params["lr"], run.data.tags["search.result"]) for run in shown(out, "searches-1")]
    assert searched[:4] == [("0.001", "lost"), ("0.003", "winner"), ("0.001", "diverged"), ("0.003", "diverged")]
    assert (len(searched), len(shown(out, "searches-2"))) == (12, 14)

    make(out)
    sync(out)
    assert not [key for key in client(out).get_experiment_by_name("example").tags if key.endswith("-2")]


def test_the_default_table_ranks_the_methods_in_the_reports_colours_also_after_a_live_run(out):
    scores = {"low": 0.09, "top": 1.0, "middle": 0.85}
    follow = Sync(out, LocalStore(out), pytest.fail)
    forget_artifact_paths()
    make(out, [method(label, [score, score, "pending"]) for label, score in scores.items()])
    follow(with_reports=False)
    assert any(run.data.metrics.get("epoch/accuracy") for run in shown(out, "ranking-1"))
    make(out, [method(label, [score] * 3) for label, score in scores.items()])
    follow(with_reports=True)
    cells = runs(out, where="tags.phase = 'cell'")
    assert [run.data.tags["method"] for run in cells] == ["top", "middle", "low"]
    assert [run.data.tags["mlflow.runColor"] for run in cells] == ["#D55E00", "#009E73", "#0072B2"]
    assert sorted(cells, key=lambda run: run.data.tags["result.mean"], reverse=True) == cells
    assert ids(shown(out, "ranking-1")) == ids(cells)


def test_a_trial_is_no_search_where_nothing_is_searched_and_a_tie_is_no_loss(out):
    make(out, TWO[:1], rates=(1e-3,))
    sync(out)
    assert not [run for run in runs(out) if "search" in run.info.run_name or "search.result" in run.data.tags]
    make(out, TWO[:1])
    loser, winner = (
        out / "trials" / f"{each.key}.json" for each in Folder(out).manifest().cells[0].searches[0].candidates
    )
    loser.write_text(json.dumps(json.loads(loser.read_text()) | {"curves": json.loads(winner.read_text())["curves"]}))
    sync(out)
    assert [run.data.tags["search.result"] for run in shown(out, "searches-1")] == ["tied", "winner"]


def test_a_tasks_title_says_only_what_tells_it_from_the_others():
    tasks = [task("a"), task("b", shown=5), task("c", "complementary"), task("d", dataset="mnist")]
    tasks += [task("mine", dataset="x", labelled=True), task("e", dataset="y"), task("f", dataset="y")]
    titles = ["digits concealed shown=1", "digits concealed shown=5", "digits complementary", "mnist", "mine", "e", "f"]
    assert list(task_titles(tasks).values()) == titles


def test_names_that_round_alike_stay_distinct(out):
    make(out, TWO[:1], rates=(1.0001e-3, 1e-2, 1.0002e-3))
    sync(out)
    assert "a on digits: search lr=0.001 #2" in {run.info.run_name for run in assert_mirrors(out)}


@pytest.mark.parametrize("through", ["bulk", "client"])
def test_a_running_trial_grows_and_the_finished_one_keeps_its_run(out, tmp_path, monkeypatch, through):
    if through == "client":
        monkeypatch.setattr(Bulk, "open", lambda store: None)
    final = {"methods": [method("new", [0.7, 0.6], lost={0: "pruned"})], "repeats": 2}
    future, manifest = fabricate(tmp_path / "future", rates=(1e-3, 3e-3), epochs=4, **final)
    keys = [each.key for each in manifest.cells[0].searches[0].candidates]
    pruned, winner = map(future.record, keys)
    folder, store = Folder(out), client(out)
    follow = Sync(out, LocalStore(out), pytest.fail)

    def train(key, lr, record, epochs):
        curves = {name: values[:epochs] for name, values in record.curves.items()}
        place = {"task": "digits-concealed", "method": "new", "phase": "search", "repeat": 0}
        folder.save_running(Running(key=key, hyperparameters={"lr": lr}, started=1.6e9, curves=curves, **place))

    make(out, [method("new", "pending")], repeats=2)
    train("its key before pruning", 1e-3, pruned, 1)
    train("interrupted", 1.0, pruned.model_copy(update={"curves": {"risk": [9.0]}}), 1)
    for epochs in (1, 3):
        train(winner.key, 3e-3, winner, epochs)
        follow(with_reports=False)
        live = {run.info.run_name.partition("=")[2]: run for run in runs(out, where="tags.phase = 'running'")}
        assert curve(store, live["0.003"], "accuracy") == list(enumerate(winner.curves["accuracy"][:epochs], 1))
        assert {run.info.status for run in live.values()} == {"RUNNING"}
    folder.clear_running()
    follow(with_reports=False)  # the trials have ended, and campaign.json does not say so yet
    make(out, **final)
    follow(with_reports=False)
    follow(with_reports=True)
    ended = {run.data.tags["key"]: run.info.run_id for run in trials(assert_mirrors(out))}
    assert [ended[key] for key in keys] == [live[lr].info.run_id for lr in ("0.001", "0.003")]
    assert store.get_run(live["1"].info.run_id).info.lifecycle_stage == "deleted"


def test_a_copy_is_mended_and_its_original_untouched(original, out):
    before = snapshot(original)
    tabulate(out, view=View(select="last"))
    sync(out)
    found = assert_mirrors(out)
    assert ids(runs(original)) < ids(found)
    assert all(run.info.artifact_uri.startswith(out.as_uri()) for run in found)
    assert snapshot(original) == before


def test_another_view_gets_its_own_run_and_changes_no_number(out):
    other = tabulate(out, view=View(select="oracle"))
    sync(out)
    (run,) = [run for run in assert_mirrors(out) if run.info.run_name == "report (oracle)"]
    kept = LocalStore(out).artifacts / run.info.run_id / "artifacts" / "results.csv"
    assert kept.read_bytes() == (other.directory / "results.csv").read_bytes() != (out / "results.csv").read_bytes()


def test_a_users_own_file_is_not_published(out):
    (out / "tables").mkdir(exist_ok=True)
    (out / "tables" / "private.csv").write_text("mine")
    sync(out)
    assert_mirrors(out)


def test_relabelling_and_reordering_keep_every_trials_run(out):
    def relabel(manifest):
        manifest["methods"], manifest["name"] = HOSTILE[::-1], HOSTILE[1]
        manifest["tasks"][0]["name"] = "t" * 300
        for cell, label in zip(manifest["cells"], HOSTILE, strict=True):
            cell.update(task="t" * 300, method=label)
        manifest["cells"].reverse()

    before = trials(runs(out))  # the order breaks ties between cells, and the figures' names hold the task's
    edit(out, relabel)
    sync(out)
    assert ids(assert_mirrors(out)) > ids(before)
    assert len(runs(out, where=f"tags.method = '{HOSTILE[0]}'")) == 5
    assert len(runs(out, where="tags.method LIKE 'it_s%' and tags.phase = 'repeat'")) == 3
    assert client(out).get_experiment_by_name("example") is None


def test_swapped_labels_swap_the_runs(out):
    def swap(manifest):
        manifest["cells"][0]["method"], manifest["cells"][1]["method"] = "b", "a"

    before = runs(out)
    edit(out, swap)
    sync(out)
    assert ids(assert_mirrors(out)) == ids(before)


def test_a_removed_cell_goes_with_its_trials_and_its_p_value(out):
    make(out, TWO[1:])
    sync(out)
    assert not any("accuracy/p_value" in run.data.metrics for run in assert_mirrors(out))


def test_a_longer_search_has_a_new_winner(out):
    searched = ids(runs(out, where="tags.repeat = '0' and tags.method = 'b'"))
    make(out, [method("a", [0.95, 0.96, 0.97], winner=2), TWO[1]], rates=(1e-3, 3e-3, 1e-2))
    sync(out)
    assert searched < ids(assert_mirrors(out))
    (winner,) = runs(out, where="tags.method = 'a' and tags.phase = 'repeat' and tags.repeat = '0'")
    assert winner.data.params["lr"] == "0.01"


def test_a_failed_trial_is_replaced_when_it_succeeds(out):
    lost = [method("a", [0.9, "failed", "diverged"], lost={0: "pruned"}), method("b", "diverged")]
    make(out, lost)
    sync(out)
    assert_mirrors(out)
    (failed,) = runs(out, where="tags.status = 'failed'")
    assert failed.data.tags["traceback"].endswith("RuntimeError: boom")
    assert {run.info.status for run in runs(out, where="tags.phase = 'cell'")} == {"FAILED"}
    make(out)
    sync(out)
    assert not any("reason" in run.data.tags for run in assert_mirrors(out))


def test_one_key_in_two_cells_and_twice_in_a_search(out):
    def twin(manifest):
        manifest["cells"][0]["searches"][0]["candidates"] *= 2
        manifest["cells"].append({**manifest["cells"][0], "method": "twin"})
        manifest["methods"].append("twin")

    edit(out, twin)
    sync(out)
    assert len(trials(assert_mirrors(out))) == 12


def test_a_new_selection_rule_changes_the_scores(out):
    edit(out, lambda manifest: manifest.update(select="last"))
    sync(out)
    assert {run.data.metrics["epoch"] for run in trials(assert_mirrors(out))} == {4}


def test_a_survey_shows_only_its_holdout_estimate(out):
    make(out, TWO[:1], [task("survey", survey=True)])
    sync(out)
    names = {name for run in assert_mirrors(out) for name in run.data.metrics}
    assert {"holdout_accuracy", "holdout_low", "holdout_high", "holdout_accuracy/mean"} <= names
    assert not [name for name in names if "estimated" in name or name.startswith("accuracy")]


def test_long_curves_span_several_batches(out):
    fabricate(out, methods=[method("a")], repeats=1, rates=(1e-3,), epochs=250)
    tabulate(out)
    sync(out)
    assert_mirrors(out)


def test_a_live_campaign_shows_no_stale_statistics_and_keeps_its_runs(out):
    forget_artifact_paths()
    follow = Sync(out, LocalStore(out), pytest.fail)
    make(out, [method(m.label, [*m.scores, "pending"]) for m in TWO], repeats=4)
    follow(with_reports=False)
    live = runs(out)
    assert [(run.info.status, run.data.metrics) for run in live if run.data.tags["phase"] == "cell"] == [
        ("RUNNING", {})
    ] * 2
    make(out, [method(m.label, [*m.scores, 0.85]) for m in TWO], repeats=4)
    follow(with_reports=True)
    assert ids(live) < ids(assert_mirrors(out))


def test_bulk_writes_are_the_rows_that_the_client_writes(out, elsewhere):
    def trial_rows(database):
        with closing(sqlite3.connect(database)) as connection:
            connection.row_factory = sqlite3.Row
            keys = dict(map(tuple, connection.execute("SELECT run_uuid, value FROM tags WHERE key = 'key'")))
            return Counter(
                (table, keys[row["run_uuid"]], *(item for item in dict(row).items() if item[0] not in own))
                for table in ("runs", "tags", "params", "metrics", "latest_metrics")
                for row in map(dict, connection.execute(f"SELECT * FROM {table}"))
                if row["run_uuid"] in keys and row.get("key") not in (PARENT, "veilbench.folder")
            )

    own = ("run_uuid", "artifact_uri", "experiment_id")
    assert Bulk.open(LocalStore(out))
    sync(out, elsewhere)
    written = trial_rows(out / "mlflow.db")
    assert len(written) > 300
    assert written == trial_rows(out.parent / "team.db")


def test_an_unfamiliar_schema_is_left_to_the_client(out):
    with closing(sqlite3.connect(out / "mlflow.db")) as connection:
        connection.execute("ALTER TABLE metrics ADD COLUMN new")
    assert Bulk.open(LocalStore(out)) is None


def test_a_stop_after_any_write_is_made_good(out, monkeypatch):
    """Each attempt dies just after its first write lands, so every state between two writes is a starting point."""
    from mlflow import MlflowClient

    class Killed(BaseException):
        pass

    budget = []

    def dying(write):
        def wrapped(*arguments, **options):
            result = write(*arguments, **options)
            budget[0] -= 1
            if not budget[0]:
                raise Killed
            return result

        return wrapped

    make(out, [method("a", [0.9, 0.5]), method("c", ["failed", 0.7])], repeats=2, rates=(3e-3,))
    stops = 0
    with monkeypatch.context() as patch:
        patch.setattr(Bulk, "open", lambda store: None)  # as on a server, where a run takes several writes
        for name in ("create_run", "log_batch", "set_terminated", "update_run", "delete_run"):
            patch.setattr(MlflowClient, name, dying(getattr(MlflowClient, name)))
        while True:
            budget[:] = [1]
            try:
                sync(out)
                break
            except Killed:
                stops += 1
                assert stops < 100
    assert stops > 20
    assert_mirrors(out)


@pytest.mark.parametrize("damage", ["deleted", "garbage", "truncated", "other version", "no artifacts"])
def test_a_lost_store_is_rebuilt(out, damage):
    database = out / "mlflow.db"
    if damage == "deleted":
        database.unlink()
    elif damage == "garbage":
        database.write_bytes(b"not a database" * 100)
    elif damage == "truncated":
        database.write_bytes(database.read_bytes()[:200_000])
    elif damage == "other version":
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("UPDATE alembic_version SET version_num = 'fromthefuture'")
    else:
        shutil.rmtree(out / "mlflow")
    warnings = sync(out)
    assert_mirrors(out)
    assert len(warnings) == (out / "mlflow" / "old.db").exists() == (damage not in ("deleted", "no artifacts"))


def test_what_a_user_deletes_renames_or_adds_stays_so(out):
    sync(out)
    store, (first, second, *_) = client(out), trials(runs(out))
    store.delete_run(first.info.run_id)
    store.update_run(second.info.run_id, name="my favourite")
    store.set_tag(second.info.run_id, "notes", "check this")
    store.rename_experiment(first.info.experiment_id, "for the paper")
    store.set_experiment_tag(first.info.experiment_id, NOTE, "mine")
    store.create_run(first.info.experiment_id)
    before = ids(runs(out, name="for the paper", where="tags.phase != 'report'"))
    edit(out, lambda manifest: manifest["tasks"][0].update(labelled=True))  # every name of ours changes
    assert sync(out) == []
    assert ids(runs(out, name="for the paper", where="tags.phase != 'report'")) == before
    names = [run.info.run_name for run in runs(out, name="for the paper")]
    assert len(names) == len(before) + 2 and {"my favourite", "a on digits-concealed: 91.00% ± 1.00, best"} < set(names)
    assert store.get_experiment(first.info.experiment_id).tags[NOTE] == "mine"
    assert store.get_run(second.info.run_id).data.tags["notes"] == "check this"


def test_a_run_that_is_replaced_hands_on_its_users_name_note_and_tags(out):
    (old,) = runs(out, where="tags.phase = 'cell' and tags.method = 'b'")
    store, theirs = client(out), {NOTE: "my note", "verdict": "my tag", "notes": "check this", "view": "mine"}
    store.update_run(old.info.run_id, name="my name")
    for key, value in theirs.items():
        store.set_tag(old.info.run_id, key, value)
    make(out, TWO[1:])
    sync(out)
    (new,) = runs(out, where="tags.phase = 'cell'")
    assert new.info.run_id != old.info.run_id and "result.test" not in new.data.tags
    assert new.info.run_name == "my name" and theirs.items() < new.data.tags.items()
    make(out)
    sync(out)
    assert_mirrors(out)  # the cell that left has come back, since no user deleted it


def test_a_deleted_experiment_is_restored_with_a_warning(out):
    client(out).delete_experiment(runs(out)[0].info.experiment_id)
    (warning,) = sync(out)
    assert "was deleted. It is restored" in warning
    assert_mirrors(out)


def test_two_folders_with_one_name_share_a_store_but_no_experiment(tmp_path, elsewhere):
    first, second = tmp_path / "first", tmp_path / "second"
    make(first)
    make(second, [method("a", 0.5)])
    sync(first, elsewhere)
    before = ids(runs(first, elsewhere))
    sync(second, elsewhere)
    moved = first.rename(tmp_path / "moved")
    sync(moved, elsewhere)
    assert ids(assert_mirrors(moved, elsewhere)) == before
    assert_mirrors(second, elsewhere, f"example ({(second / 'mlflow.id').read_text()[:6]})")
    assert not (moved / "mlflow.db").exists()


def test_an_experiment_made_beforehand_is_used(out, elsewhere):
    made = client(out, elsewhere).create_experiment("example", (out.parent / "theirs").as_uri())
    sync(out, elsewhere)
    assert {run.info.experiment_id for run in assert_mirrors(out, elsewhere)} == {made}


def test_a_damaged_record_is_left_out_and_not_counted(out):
    key = Folder(out).manifest().cells[0].repeats[1].key
    (out / "trials" / f"{key}.json").write_text("{")
    sync(out)
    assert not runs(out, where=f"tags.key = '{key}'")
    (cell,) = runs(out, where="tags.phase = 'cell' and tags.method = 'a'")
    assert cell.data.metrics["accuracy/n"] == 2
    assert cell.data.metrics["accuracy/mean"] == pytest.approx(0.905)
