"""Data that would give a misleading score is pointed out, and clean data is not."""

import html

import numpy as np
import pandas as pd
import pytest

import veilbench
from campaigns import drive, resolved, small
from fabricate import tabulate
from trees import KINDS, accuracy, arrays, bands, campaign, cautions, images, table, task, trees
from veilbench.campaign.document import parse
from veilbench.inspection import leaks

RNG = np.random.default_rng(1)
CLEAN, NOISE = trees(), trees(signal=0)
X, Y = CLEAN.iloc[:, :3].to_numpy(), np.arange(400) % 4
WIDE = RNG.normal(size=(160, 150)).round(2)
COPIES = np.repeat(np.arange(160), 5)
AWKWARD_NAMES = ["Q3: dose, mg [x]", "no", "# of visits", "größe", "1e3", "tRue", "two\nlines"]


def copied_rows(folder):
    return table(folder, pd.DataFrame(WIDE[COPIES]).add_prefix("f").assign(kind=KINDS[COPIES % 4], id=range(800)))


def copied_arrays(folder):
    return arrays(folder, WIDE[COPIES], COPIES % 4)


def copied_images(folder):
    pixels = np.random.default_rng(2).integers(0, 256, (160, 8, 8, 3), np.uint8)
    return images(folder / "photos", pixels[COPIES], COPIES % 4)


@pytest.mark.parametrize("form", [copied_rows, copied_arrays, copied_images])
def test_copies_are_counted_and_can_be_dropped(tmp_path, form):
    with pytest.raises(
        veilbench.CampaignError, match=r"\[0\]: dataset: .*are copies of training items.*`duplicates: keep`"
    ):
        task(form(tmp_path))
    dataset = form(tmp_path) | {"duplicates": "keep"}
    data, (caution,) = task(dataset).data, cautions(dataset)
    copies = sum(item.tobytes() in {each.tobytes() for each in data.train.x} for item in data.test.x)
    assert caution.startswith(f"{copies} of the 160 test items are copies") and "`duplicates: drop`" in caution
    inspection = task(dropped := dataset | {"duplicates": "drop"}).inspection
    assert (inspection.items, inspection.copies, inspection.cautions, list(inspection.left_out.values())) == (
        (128, 32),
        0,
        [],
        [640],
    )
    assert accuracy(dataset) > 0.7 and accuracy(dropped) < 0.45


def test_copies_are_refused_from_a_fifth_of_the_test_items(tmp_path):
    def with_copies(count):
        return arrays(tmp_path, X[:300], Y[:300], X[300 - count : 400 - count], Y[300 - count : 400 - count])

    assert cautions(with_copies(19))[0].startswith("19 of the 100 test items are copies")
    with pytest.raises(veilbench.CampaignError, match="20 of the 100 test items are copies"):
        task(with_copies(20))
    assert task(table(tmp_path, CLEAN.iloc[COPIES].assign(person=COPIES)) | {"group": "person"}).inspection.copies == 0


@pytest.mark.parametrize(
    ("cells", "tells"),
    [
        (1000 + 5000 * Y + 9 * np.arange(400), "the label"),
        (np.array(["N1", "S7", "E2", "W4"])[Y], "the label"),
        (np.array([7.5, 0.5, 9.5, 3.5])[np.where(np.arange(400) % 199, Y, 1)], "the label"),
        (np.where(Y == 3, RNG.integers(50, 90, 400), 0), "the hidden class 'elm'"),
        (np.where(Y == 3, "treated", ""), "the hidden class 'elm'"),
        (np.where(Y == 3, np.nan, RNG.normal(size=400)), "the hidden class 'elm'"),
    ],
    ids=["record number", "code", "number with slips", "fee", "text or gap", "gap"],
)
def test_a_column_that_gives_the_class_away_is_named(tmp_path, cells, tells):
    dataset = table(tmp_path, NOISE.assign(extra=cells))
    (caution,) = cautions(dataset)
    assert f"'extra' tells {tells} almost perfectly" in caution and "`ignore: [extra]`" in caution
    assert task(dataset | {"ignore": "extra"}).data.digest == task(table(tmp_path, NOISE)).data.digest


@pytest.mark.parametrize(
    ("cells", "scored"),
    [(KINDS[Y], False), (np.array([7, 0, 9, 3])[Y], False), (KINDS[Y], True), (5000 * Y + 9.5 * np.arange(400), True)],
    ids=["name", "code", "name beside true labels", "record number beside true labels"],
)
def test_a_column_that_gives_the_class_away_is_named_beside_complementary_labels(tmp_path, cells, scored):
    said = KINDS[(Y + np.random.default_rng(3).integers(1, 4, 400)) % 4]
    pd.DataFrame({"id": range(400), "not": said}).to_csv(tmp_path / "sheet.csv", index=False)
    frame = NOISE.assign(id=range(400), extra=cells, other=RNG.integers(0, 4, 400))
    dataset = table(tmp_path, frame if scored else frame.drop(columns="kind"))
    dataset |= {"answers": str(tmp_path / "sheet.csv"), "label": "kind" if scored else None, "classes": KINDS.tolist()}
    (caution,) = cautions(dataset, setting="complementary")
    assert caution.startswith("The column 'extra' tells the label almost perfectly")
    assert cautions(dataset | {"ignore": "extra"}, setting="complementary") == []


def test_an_array_s_column_that_gives_the_class_away_is_named(tmp_path):
    (caution,) = cautions(arrays(tmp_path, np.c_[RNG.normal(size=(400, 2)), Y + RNG.random(400)], Y))
    assert "column 2 (counted from 0) tells the label" in caution


@pytest.mark.parametrize(
    ("labels", "marker"), [([0, 1, 2, 3], -1), ([1, 2, 3, 4], 999), (KINDS.tolist(), "unlabelled")]
)
def test_a_mark_for_no_label_is_pointed_out(tmp_path, labels, marker):
    dataset = arrays(tmp_path, X, np.array([*labels, marker])[np.where(np.arange(400) < 100, 4, Y)])
    keys = {"setting": "concealed", "concealed": str(labels[3]), "shown": 2}
    (caution,) = cautions(dataset, **keys)
    assert f"'{marker}' of 80 training items" in caution and "`classes`" in caution
    inspection = task(listed := dataset | {"classes": labels}, **keys).inspection
    assert (inspection.train, inspection.test, list(inspection.left_out.values()), inspection.cautions) == (
        [60] * 4,
        [15] * 4,
        [100],
        [],
    )
    assert accuracy(listed, **keys) > 0.9


def test_splits_on_two_scales_give_both_ranges(tmp_path):
    (x, y), (u, v) = bands(320, 255, np.float32), bands(80, 1, np.float32, seed=1)
    ranges = f"from {x.min():.4g} to {x.max():.4g} in training, but from {u.min():.4g} to {u.max():.4g} in"
    assert ranges in cautions(arrays(tmp_path, x, y, u, v))[0]
    centred = (X[320:] - X.mean(0)) / X.std(0)
    assert (
        f"but from {centred.min():.4g} to {centred.max():.4g}" in cautions(arrays(tmp_path, X[:320], y, centred, v))[0]
    )
    test = table(tmp_path, CLEAN[320:].assign(girth=10 * CLEAN.girth), "test.csv")["table"]
    (caution,) = cautions(table(tmp_path, CLEAN[:320]) | {"test": test})
    assert f"'girth' is about {X[:320, 0].mean():.3g} ± {X[:320, 0].std():.2g} in training" in caution


@pytest.mark.parametrize(("rows", "values"), [(80, RNG.integers(1, 6, 400)), (8, RNG.normal(10, 1, 400))])
def test_ratings_or_a_small_test_set_on_another_scale_are_pointed_out(tmp_path, rows, values):
    def warned(factor):
        frame = CLEAN.assign(mood=values)
        test = table(tmp_path, frame[-rows:].assign(mood=factor * values[-rows:]), "test.csv")["table"]
        return ["'mood' is about" in caution for caution in cautions(table(tmp_path, frame[:320]) | {"test": test})]

    assert (warned(1), warned(20)) == ([], [True])


def test_a_class_that_the_test_set_lacks_is_named(tmp_path):
    (x, y), (u, v) = bands(80), bands(40, seed=1)
    untested = "is not in the test set, so the scores say nothing about it."
    assert cautions(arrays(tmp_path, x, y, u[v < 3], v[v < 3])) == [f"The hidden class '3' {untested}"]
    test = table(tmp_path, CLEAN[320:].query("kind != 'ash'"), "test.csv")["table"]
    assert cautions(table(tmp_path, CLEAN[:320]) | {"test": test}) == [f"The known class 'ash' {untested}"]
    images(tmp_path / "photos" / "train", x, y)
    images(tmp_path / "photos" / "test", u[v < 3], v[v < 3])
    assert cautions({"images": str(tmp_path / "photos"), "size": 8}) == [f"The hidden class 'elm' {untested}"]


def test_clean_data_gets_no_caution(tmp_path, caplog):
    few_values = pd.DataFrame(RNG.integers(0, 3, (400, 3)), columns=list("abc")).assign(kind=KINDS[Y])
    datasets = [table(tmp_path, CLEAN), table(tmp_path, few_values, "few.csv"), arrays(tmp_path, X, Y)]
    for dataset in (*datasets, images(tmp_path / "photos", *bands(80)), "digits"):
        assert cautions(dataset) == []
    assert not caplog.messages


@pytest.mark.data
@pytest.mark.parametrize("dataset", [{"table": "penguins.csv", "label": "species"}, {"images": "flowers", "size": 16}])
def test_real_data_gets_no_caution(data_dir, dataset):
    if not (data_dir / next(iter(dataset.values()))).exists():
        pytest.skip("the data folder lacks it")
    tasks = [{"dataset": dataset, "setting": "concealed", "concealed": hidden} for hidden in range(3)]
    assert [each.inspection.cautions for each in resolved(small(tasks=tasks), data_dir=data_dir).tasks] == [[]] * 3


def test_the_plan_the_terminal_and_the_report_say_what_was_found(tmp_path, caplog):
    frame = NOISE.assign(**{"<b>fee": np.where(Y == 3, 70.5, 0)})
    frame.loc[:3, "kind"] = ""
    study, finding = campaign(table(tmp_path, frame)), "The column '<b>fee' tells the hidden class 'elm'"
    (summary,) = veilbench.plan(study, tmp_path / "out").data
    assert summary == (
        "trees: 316 training items and 80 test items. By class (training/test): ash 79/20, birch 79/20, cedar 79/20,"
        " elm 79/20. Left out: 4 row(s) whose label is empty or no class."
    )
    assert caplog.text.count(finding) == 1
    drive(study, tmp_path / "out")
    tabulate(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<b>fee" not in page
    assert all(text in html.unescape(page) for text in (finding, "`ignore", "Left out: 4 row(s)", "<td>79</td>"))


@pytest.mark.parametrize(("people", "visits"), [(250, 8), (600, 8)])
def test_a_column_of_people_who_each_have_one_class_is_named(tmp_path, people, visits):
    rng = np.random.default_rng(5)
    person, kinds = rng.permutation(np.repeat(np.arange(people), visits)), KINDS[rng.permutation(people) % 4]
    mixed = trees(len(person), signal=0).assign(patient=[f"P{i}" for i in person], number=person)
    assert cautions(table(tmp_path, mixed)) == []
    dataset = table(tmp_path, mixed.assign(kind=kinds[person]))
    (caution,) = cautions(dataset)
    assert "'patient' tells the label" in caution and "`group: patient`" in caution
    grouped = dataset | {"group": "patient"}
    assert cautions(grouped) == cautions(dataset | {"group": "number"}) == []
    assert accuracy(dataset) > 0.8 and accuracy(grouped) < 0.45
    table(tmp_path, mixed.assign(kind=kinds[person], ward=np.searchsorted(KINDS, kinds[person])))
    (caution,) = cautions(grouped)
    assert "'ward' tells the label" in caution


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_the_key_that_drops_a_column_can_be_pasted(tmp_path, name):
    dataset = table(tmp_path, NOISE.assign(**{name: Y}))
    (caution,) = cautions(dataset)
    assert parse(caution.split("`")[1], "advice") == {"ignore": [name]}


def test_the_groups_are_sorted_once_for_all_columns(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(leaks, "separate", lambda values, y, groups: seen.append(groups) or (values, y))
    cautions(table(tmp_path, CLEAN.assign(person=np.arange(400) // 4)) | {"group": "person"})
    assert len(seen) == 3 and all(groups is seen[0] for groups in seen) and len(seen[0].firsts) == 80


def test_a_column_that_gives_the_hidden_class_away_is_named_beside_answers(tmp_path):
    rng, frame = np.random.default_rng(6), trees(800, signal=0).assign(id=range(800))
    shown = KINDS[rng.integers(0, 3, 800)]
    sheet = pd.DataFrame({"id": frame.id, "shown": shown, "answer": np.where(shown == frame.kind, shown, "none")})
    dataset = table(tmp_path, frame.assign(extra=(frame.kind == "elm") * 1))
    dataset["answers"] = table(tmp_path, sheet, "sheet.csv")["table"]
    (caution,) = cautions(dataset, setting="concealed")
    assert caution.startswith("The column 'extra' tells the hidden class 'elm' almost perfectly")
    assert cautions(dataset | {"ignore": "extra"}, setting="concealed") == []


def test_a_mark_for_no_label_is_pointed_out_in_a_column_of_floats(tmp_path):
    dataset = table(tmp_path, CLEAN.assign(kind=np.where(np.arange(400) < 100, -1.0, Y)))
    (caution,) = cautions(dataset, setting="concealed", concealed="3", shown=2)
    assert "'-1.0' of 80 training items" in caution


@pytest.mark.parametrize("cells", [Y + RNG.normal(size=400), RNG.choice(["oak", "pine"], 400)], ids=["numbers", "text"])
def test_a_column_that_is_empty_in_the_test_file_is_named(tmp_path, cells):
    test = table(tmp_path, CLEAN[320:].assign(extra=""), "test.csv")["table"]
    dataset = table(tmp_path, CLEAN.assign(extra=cells)[:320]) | {"test": test}
    (caution,) = cautions(dataset)
    assert caution.startswith("The test file has no value under 'extra'")
    assert cautions(dataset | {"ignore": "extra"}) == []


@pytest.mark.parametrize("top", [200, 65535])
def test_deep_test_pictures_beyond_the_training_range_are_pointed_out(tmp_path, top):
    images(tmp_path / "train", *bands(80, 4095, np.uint16))
    images(tmp_path / "test", *bands(20, top, np.uint16, seed=1))
    (caution,) = cautions({"images": str(tmp_path), "size": 8})
    assert caution.startswith("The test images are nearly blank")
