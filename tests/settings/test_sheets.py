"""Sheets with `label`, `answer` or `candidates`: on every kind of dataset, and through a campaign in every setting."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

import veilbench
from campaigns import finished, resolved, rows, small
from veilbench.core.errors import CampaignError

EXTRAS = str(Path(__file__).parents[2] / "examples" / "extras.py")
METRIC = "holdout_accuracy"
NAMES = np.array(["ant", "bee", "cow", "dog"])
RNG = np.random.default_rng(0)
Y = RNG.integers(4, size=3000)
X = 3 * np.eye(4)[Y] + RNG.normal(size=(len(Y), 4))
SETS = (RNG.random(X.shape) < 0.3) | (Y[:, None] == np.arange(4))
LUCK, OTHER = RNG.random(len(Y)), RNG.integers(4, size=len(Y))
ALL, HIDING = {"classes": NAMES.tolist()}, {"classes": NAMES[:3].tolist(), "hidden": "dog"}
PU = {"setting": "positive-unlabelled", "theta": 0.75}
RANDOMISED = {"setting": "randomised", "epsilon": float(np.log(13))}  # the truth or, one time in four, any class
REPORTED = NAMES[np.where(LUCK < 0.75, Y, OTHER)]
CASES = {
    "positive": (PU, HIDING, "label", np.where((Y < 3) & (LUCK < 0.5), NAMES[Y], "")),
    "partial": ({"setting": "partial", "flip": 0.3}, ALL, "candidates", ["|".join(NAMES[row]) for row in SETS]),
    "randomised": (RANDOMISED, HIDING, "label", REPORTED),
    "survey": (RANDOMISED, HIDING, "answer", np.where(np.arange(len(Y)) % 9, REPORTED, "Prefer not to say")),
    "plugin": ({"setting": "noisy", "noise": 0.25}, ALL, "label", REPORTED),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", x_train=X)


def sheet(column, cells, ids=None):
    pd.DataFrame({"id": range(len(cells)) if ids is None else ids, column: cells}).to_csv("sheet.csv", index=False)
    return {"answers": "sheet.csv"}


def task_of(dataset, **keys):
    return resolved(small(tasks=[{"dataset": dataset, **keys}], plugins=[EXTRAS])).tasks[0]


def test_with_no_true_labels_the_hold_out_covers_the_kept_models_accuracy(tmp_path):
    tasks = []
    for case, (keys, classes, column, cells) in CASES.items():
        answers = Path(sheet(column, cells)["answers"]).rename(tmp_path / f"{case}.csv")
        dataset = {"arrays": "x.npz", "test": 0.5, "answers": str(answers), **classes}
        tasks.append({"label": case, "dataset": dataset, **keys})
    keys = {
        "repeats": 1,
        "search": {},
        "train": {"epochs": 10, "lr": 0.05},
        "report": [{"table": "t", "metric": METRIC}],
    }
    out = finished(small(tasks=tasks, plugins=[EXTRAS], **keys), tmp_path / "out")
    found = {row["task"]: row for row in rows(out)}
    for case in CASES:
        accuracy, row = (veilbench.load_model(out, task=case).predict(X).prediction == NAMES[Y]).mean(), found[case]
        assert accuracy > 0.9 and not row["accuracy"]
        assert accuracy - 0.1 < float(row["holdout_low"]) < accuracy < float(row["holdout_high"])
        assert f"{100 * float(row[METRIC]):.2f}" in (out / "tables" / "t.md").read_text()


def datasets(kind):
    """The keys of a dataset whose items hold their own ids."""
    ids, y = np.arange(200), Y[:200]
    x = np.c_[ids, X[:200]]
    if kind == "images":
        for i in ids:
            Path("photos", NAMES[y[i]]).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (4, 4), (i, 0, 0)).save(f"photos/{NAMES[y[i]]}/{i}.png")
        return {"images": "photos", "size": 4}
    np.savez("xy.npz", x_train=x, y_train=NAMES[y])
    np.savez("tested.npz", x_train=x[:160], x_test=x[160:], y_test=NAMES[y[160:]])
    savemat("few.mat", {"data": x, "target": np.eye(4)[y].T})
    return {"arrays": f"{kind}.npz"} if kind != "mat" else {"mat": "few.mat"}


@pytest.mark.parametrize("kind", ["images", "xy", "tested", "mat"])
def test_each_item_gets_its_own_row_and_true_labels_only_score(kind):
    names, listed = np.array(list("0123")) if kind == "mat" else NAMES, np.arange(159, 0, -2)
    answers = sheet("candidates", ["|".join(names[row]) for row in SETS[listed]], listed)
    data = task_of(datasets(kind) | answers, setting="partial").data
    trained, tested = (split.x.reshape(len(split.x), -1)[:, 0].astype(int) for split in (data.train, data.test))
    assert set(trained) == set(listed) - set(tested) and len(tested) == 40 and data.train.y is None
    assert (data.train.answers.counts == SETS[trained]).all() and (data.test.y == Y[tested]).all()


@pytest.mark.parametrize(("name", "hidden", "tested"), [("digits", "9", 359), ("blobs", "blue", 200)])
def test_a_built_in_or_a_plugins_dataset_keeps_its_test_set(name, hidden, tested):
    whole = task_of(name, setting="partial").data
    y = whole.train.y[:500]
    labelled = (y < len(whole.classes) - 1) & (LUCK[:500] < 0.5)
    answers = sheet("label", np.where(labelled, np.array(whole.classes)[y], ""))
    data = task_of({"name": name, "hidden": hidden, **answers}, **PU).data
    assert (data.train.x == whole.train.x[:500]).all() and (
        data.train.answers.answer == np.where(labelled, y, -1)
    ).all()
    assert (data.test.y == whole.test.y).all() and len(data.test.y) == tested


def test_a_table_may_be_its_own_sheet_with_one_known_class(caplog):
    table = pd.DataFrame({"id": range(len(Y)), "a": X[:, 3], "label": np.where((Y == 3) & (LUCK < 0.5), "dog", "")})
    table.assign(checked=(table.label != "") + LUCK / 9).to_csv("own.csv", index=False)
    dataset = {"table": "own.csv", "answers": "own.csv", "classes": ["dog"], "hidden": "other"}
    task = task_of(dataset, **PU | {"theta": 0.25})
    assert task.class_names == ["dog", "other"] and task.data.shape == (2,)
    assert "The column 'checked' tells the label" in caplog.text
    with pytest.raises(CampaignError, match="'label' holds the recorded labels, not the true classes"):
        task_of(dataset | {"label": "label"}, **RANDOMISED)


def test_an_ids_rows_add_up_to_one_set():
    digests = set()
    for cells, ids in ((["ant|cow"], [0]), (["Cow", "", "ant | cow"], [0, 0, 0])):
        answers = sheet("candidates", [*cells, *["bee"] * 50], [*ids, *range(1, 51)])
        digests.add(task_of({"arrays": "x.npz", **ALL, **answers}, setting="partial", flip=0.1).data.digest)
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("case", "added", "message"),
    [
        ("partial", (3000, ""), "line 3002: the id '3000' is not in x .ids 0 to 2,999"),
        ("partial", (1, "ant|cat"), "line 3002: 'cat' is no class"),
        ("positive", (0, "ant|bee"), "line 3002: the labels of the id '0' differ"),
        ("positive", (int(np.argmax(Y == 3)), "dog"), "labels that name 'dog', which this task hides"),
        ("randomised", (0, NAMES[REPORTED[0] != NAMES][0]), "line 3002: the labels of the id '0' differ"),
    ],
)
def test_a_bad_row_is_named(case, added, message):
    keys, classes, column, cells = CASES[case]
    answers = sheet(column, [*cells, added[1]], [*range(len(Y)), added[0]])
    with pytest.raises(CampaignError, match=message):
        task_of({"arrays": "x.npz", **classes, **answers}, **keys)


@pytest.mark.parametrize("test", [0.01, 0.99])
@pytest.mark.parametrize("case", ["partial", "randomised", "plugin"])
def test_an_empty_cell_is_refused_in_either_split_where_every_item_has_a_label(case, test):
    keys, classes, column, cells = CASES[case]
    answers = sheet(column, ["" if i == 7 else cell for i, cell in enumerate(cells)])
    with pytest.raises(CampaignError, match=r"line 9: (an empty candidate set|the label is empty), as for 1 item"):
        task_of({"arrays": "x.npz", "test": test, **classes, **answers}, **keys)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("label", "", "has no labels yet"),
        ("label", "ant", "every item on the sheet has a label"),
        ("candidates", "ant", "`candidates`, which needs `setting: partial`"),
        ("class", "ant", "needs the column `id`, and `label`"),
    ],
)
def test_a_sheet_that_cannot_serve_is_refused(column, cell, message):
    with pytest.raises(CampaignError, match=message):
        task_of({"arrays": "x.npz", **HIDING, **sheet(column, [cell] * 50)}, **PU)
