"""Labels as people give them: every record is listed with its chance, so expectations are exact."""

from itertools import combinations, product
from math import comb

import numpy as np
import pytest
import torch

from campaigns import COMPLEMENTARY, CONCEALED, drive, resolved, rows, small
from fabricate import tabulate
from veilbench import CampaignError, Observed, example_batch
from veilbench.core.seeds import Streams
from veilbench.data.dataset import Split
from veilbench.settings.complementary import Complementary
from veilbench.settings.concealed import Concealed
from veilbench.settings.labelling import label
from veilbench.settings.setting import prepared

K = 4
NAMES = tuple("abcde")
BIASED = np.array([[0, 0.6, 0.3, 0.1], [0.1, 0, 0.7, 0.2], [0.2, 0.2, 0, 0.6], [0.5, 0.4, 0.1, 0]])
CYCLE = [[0, 0.7, 0.3], [0.3, 0, 0.7], [0.7, 0.3, 0]]
UNIFORM = (1 - np.eye(K)) / (K - 1)
KINDS = [
    {},
    {"labels": 2},
    {"labels": 3},
    {"annotators": 3},
    {"noise": 0.3},
    {"transition": BIASED.tolist()},
    {"transition": BIASED.tolist(), "noise": 0.2, "annotators": 2},
]
ANSWERS = [
    {"shown": shown, "denial": denial, "reticence": reticence, "recorded": recorded}
    for shown, denial, reticence, recorded in product((1, 3), (0, 0.1), (0, 0.25), (True, False))
]


def complementary_records(keys):
    """Every tuple of labels, and [classes, records] of their chances."""
    if (m := keys.get("labels", 1)) > 1:
        records = list(combinations(range(K), m))
        return records, np.array([[(y not in each) / comb(K - 1, m) for each in records] for y in range(K)])
    noise = keys.get("noise", 0)
    matrix = (1 - noise) * np.array(keys.get("transition", UNIFORM)) + noise / K
    records = list(product(range(K), repeat=keys.get("annotators", 1)))
    return records, np.array([[np.prod(matrix[y, each]) for each in records] for y in range(K)])


def concealed_records(keys):
    """Every shown set with every answer, and [classes, records] of their chances."""
    shown, denial, reticence = keys["shown"], keys["denial"], keys["reticence"]
    records = [(labels, answer) for labels in combinations(range(K), shown) for answer in (*labels, -1)]

    def chance(y, labels, answer):
        if y == K:
            return 1 - denial if answer < 0 else denial / shown
        if y not in labels:
            return answer < 0
        return reticence if answer < 0 else (1 - reticence) * (answer == y)

    return records, np.array([[chance(y, *each) / comb(K, shown) for each in records] for y in range(K + 1)])


def assert_proportional(likelihood, chances):
    possible = chances.any(0)
    scaled = likelihood.numpy()[possible] / likelihood.numpy()[possible].sum(1, keepdims=True)
    np.testing.assert_allclose(scaled, (chances[:, possible] / chances[:, possible].sum(0)).T, atol=1e-6)


def complementary_batch(keys, records, unlabelled=0, theta=None):
    augmented = ["e"] if unlabelled else []
    setting, classes = prepared(Complementary(known=list("abcd"), augmented=augmented, **keys), NAMES)
    counts = np.array([np.bincount(each, minlength=K) for each in [*records, *[np.zeros(0, int)] * unlabelled]])
    answer = np.array([each[0] for each in records] + [-1] * unlabelled)
    observed = Observed(np.arange(len(answer)), answer, excluded=counts if len(records[0]) > 1 else None)
    return setting.batch(observed, setting.context(classes), theta, training=True)


@pytest.mark.parametrize("keys", KINDS, ids=lambda keys: "+".join(keys))
def test_complementary_weights_are_unbiased_and_the_likelihood_is_the_records_chance(keys):
    records, chances = complementary_records(keys)
    batch = complementary_batch(keys, records)
    np.testing.assert_allclose(chances @ batch.weights.numpy(), np.eye(K), atol=1e-5)
    assert_proportional(batch.likelihood, chances)
    values = torch.arange(float(K)).expand(len(records), K)
    assert batch.at_excluded(values).tolist() == pytest.approx([np.mean(each) for each in records])
    assert batch.excluded.sum(1).tolist() == list(map(len, records))


@pytest.mark.parametrize("keys", KINDS, ids=lambda keys: "+".join(keys))
def test_with_an_augmented_class_the_expected_weights_are_the_classes_shares(keys):
    (records, chances), shares = complementary_records(keys), np.array([0.1, 0.3, 0.15, 0.2, 0.25])
    batch, n_p = complementary_batch(keys, records, unlabelled=7, theta=0.75), len(records)
    in_p, in_u = np.vstack([chances @ batch.weights[:n_p].numpy(), np.zeros(K + 1)]), batch.weights[-1].numpy()
    expected = shares[:, None] * (n_p / 0.75 * in_p + 7 * in_u) / (n_p + 7)
    np.testing.assert_allclose(expected, np.diag(shares), atol=1e-5)
    assert_proportional(batch.likelihood[:n_p], np.vstack([chances, np.zeros(n_p)]))


@pytest.mark.parametrize("keys", ANSWERS, ids=lambda keys: "-".join(map(str, keys.values())))
def test_concealed_weights_likelihood_and_estimate_of_accuracy(keys):
    (records, chances), (setting, classes) = concealed_records(keys), prepared(Concealed(concealed="e", **keys), NAMES)
    shown = np.array([[k in labels for k in range(K)] for labels, _ in records])
    observed = Observed(np.arange(len(records)), np.array([answer for _, answer in records]), shown)
    batch = setting.batch(observed, setting.context(classes), None, training=True)
    np.testing.assert_allclose(chances @ batch.weights.numpy(), np.eye(K + 1), atol=1e-5)
    alike = np.eye(len(records)) if keys["recorded"] else observed.answer[:, None] == observed.answer
    assert_proportional(batch.likelihood, chances @ alike)
    estimates = [
        [setting.estimate(np.array([y]), observed.rows([i]), batch.rows([i])) for y in range(K + 1)]
        for i in range(len(records))
    ]
    np.testing.assert_allclose(chances @ estimates, np.eye(K + 1), atol=1e-5)


def drawn(setting, items=40_000):
    (setting, classes), y = prepared(setting, NAMES), np.arange(items) % 5
    labelling = label(Split(np.zeros((items, 1)), y), setting, classes, Streams(0, 0), limit=None, validation=0.001)
    return setting, labelling, y[labelling.train.item]


def assert_frequencies(found, y, chances):
    for row, value in zip(chances, np.unique(y), strict=True):
        counts = np.bincount(found[y == value], minlength=len(row))
        assert (np.abs(counts - row * counts.sum()) <= 4.5 * np.sqrt(row * counts.sum())).all()


@pytest.mark.parametrize("keys", KINDS, ids=lambda keys: "+".join(keys))
def test_complementary_labels_are_drawn_with_those_chances(keys):
    (records, chances), digits = complementary_records(keys), 4 ** np.arange(K)
    _, labelling, y = drawn(Complementary(known=list("abcd"), **keys))
    answer, excluded = labelling.train.answer, labelling.train.excluded
    excluded = np.eye(K, dtype=int)[answer] if excluded is None else excluded
    codes = np.eye(4**K)[[digits[list(each)].sum() for each in records]]
    assert_frequencies(excluded @ digits, y, chances @ codes)
    assert excluded[np.arange(len(y)), answer].all()
    assert_frequencies(answer, y, chances @ [np.bincount(each, minlength=K) / len(each) for each in records])


def test_answers_are_drawn_with_those_chances_and_theta_allows_for_them():
    keys = {"shown": 2, "denial": 0.2, "reticence": 0.1}
    (records, chances), (setting, labelling, y) = concealed_records(keys), drawn(Concealed(concealed="e", **keys))
    observed = labelling.train
    codes = np.eye(80)[[5 * sum(2**k for k in labels) + answer + 1 for labels, answer in records]]
    assert_frequencies(5 * observed.shown @ 2 ** np.arange(K) + observed.answer + 1, y, chances @ codes)
    assert labelling.batch(setting, observed, training=True).theta == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    "setting",
    [
        Concealed(concealed="e", shown=3, denial=0.1, imbalance=8, class_fractions={"e": 0.5}),
        Concealed(concealed="e", shown=3, imbalance=8, class_fractions={4: 0.5}),
        Complementary(augmented="e", labels=2, imbalance=8, class_fractions={"4": 0.5}),
    ],
)
def test_with_thinned_classes_the_estimate_is_of_the_whole_test_sets_accuracy(setting):
    setting, labelling, y = drawn(setting, 200_000)
    batch = labelling.batch(setting, labelling.train, training=False)
    assert np.bincount(y)[:K] / np.bincount(y)[0] == pytest.approx([1, 1 / 2, 1 / 4, 1 / 8], rel=0.01)
    assert (batch.exposure / batch.exposure[0]).tolist() == pytest.approx(np.bincount(y) / np.bincount(y)[0], rel=0.02)
    for right in (0, 3, 4):
        predictions = np.where(y == right, y, (y + 1) % 5)
        assert setting.estimate(predictions, labelling.train, batch) == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize("share", [0.006, 0.014, 0.025])
def test_a_class_thinned_to_a_few_items_keeps_its_share_of_the_weight(share):
    y = np.arange(500) % 5
    setting, classes = prepared(Concealed(concealed="e", shown=K, class_fractions={"b": share}), NAMES)
    labelling = label(Split(np.zeros((500, 1)), y), setting, classes, Streams(0, 0), limit=None, validation=0.1)
    parts = (labelling.batch(setting, each, training=False) for each in (labelling.train, labelling.validation))
    assert torch.cat([each.weights for each in parts]).mean(0).tolist() == pytest.approx([0.2] * 5)


def test_a_limit_above_what_thinning_leaves_is_remarked_on(caplog):
    task = first_task(CONCEALED | {"class_fractions": {0: 0.5}, "limit": 1400}).tasks[0]
    assert f"has only {1438 - (task.data.train.y == 0).sum() // 2} training items" in caplog.text


@pytest.mark.parametrize(
    ("name", "truth", "told"),
    [
        ("concealed", {"denial": 0.2}, {"denial": 0}),
        ("complementary", {"noise": 0.5, "transition": "strong"}, {"noise": 0, "transition": "uniform"}),
    ],
)
def test_assume_changes_what_methods_are_told_and_not_the_labels(name, truth, told):
    informed, misled = (example_batch(name, 200, **truth, assume=assume) for assume in ({}, told))
    assert torch.equal(informed.answer, misled.answer)
    assert (informed.at_answer(informed.likelihood) > 0).sum() == informed.in_p.sum()
    assert (misled.likelihood[misled.in_p] > 0).sum(1).unique().tolist() == [1 if name == "concealed" else K - 1]


def test_labels_that_were_taken_for_faultless_and_exclude_every_class_say_nothing():
    batch = complementary_batch({"annotators": 4, "noise": 0.5, "assume": {"noise": 0}}, [(0, 1, 2, 3), (0, 0, 1, 2)])
    assert (3 * batch.likelihood).tolist() == [[1, 1, 1, 1], [0, 0, 0, 1]]


def first_task(task, **keys):
    return resolved(small(tasks=[task], **keys))


def test_a_biased_matrix_has_three_groups_a_row_and_follows_the_seed_alone():
    task = {"dataset": "digits", "setting": "complementary", "transition": "strong"}
    one, other = (np.array(first_task(task, seed=seed).tasks[0].setting.transition) for seed in (0, 1))
    np.testing.assert_allclose(np.sort(one, 1), np.tile(np.repeat([0, 0.01, 0.24, 0.75], [1, 3, 3, 3]) / 3, (10, 1)))
    assert not one.diagonal().any() and not np.array_equal(one, other)


def test_every_way_to_write_the_same_task_has_one_key(tmp_path):
    def key(task, **keys):
        campaign = first_task(task | keys)
        return campaign.trial(campaign.cells[0], {}, 0, None).key

    np.savetxt(tmp_path / "t.csv", BIASED, delimiter=",")
    four = COMPLEMENTARY | {"known": [0, 1, 2, 3]}
    assert key(four) == key(four, labels=1, noise=0.0, transition=UNIFORM.tolist(), class_fractions={0: 1}, imbalance=1)
    assert key(four, transition=str(tmp_path / "t.csv")) == key(four, transition=BIASED.tolist()) != key(four)
    assert key(four, transition="weak") == key(four, transition="weak", known=[3, 2, 1, 0])
    assert key(CONCEALED, denial=0.1) == key(CONCEALED, denial=0.1, assume={"denial": 0.1, "reticence": 0})
    assert key(CONCEALED, denial=0.1) != key(CONCEALED, denial=0.1, assume={"denial": 0})


@pytest.mark.parametrize(
    ("task", "keys", "message"),
    [
        (COMPLEMENTARY, {"labels": 3}, "labels: an item has only 2 known classes"),
        (COMPLEMENTARY, {"labels": 2, "noise": 0.1}, "labels: several distinct labels must be uniform"),
        (COMPLEMENTARY, {"labels": 2, "assume": {"noise": 0.1}}, "labels: several distinct labels must be uniform"),
        (COMPLEMENTARY, {"labels": 2, "annotators": 2}, "labels: give either"),
        (COMPLEMENTARY, {"transition": "strong"}, "transition: strong splits .* needs four known classes"),
        (COMPLEMENTARY, {"transition": "stronk"}, "transition: .* Did you mean 'strong'"),
        (COMPLEMENTARY, {"transition": 0.3}, "transition: expected uniform, weak, strong, .* matrix .*`noise`.* 0.3"),
        (COMPLEMENTARY, {"assume": {"transition": 0.3}}, "assume: transition: expected uniform, .*`noise`"),
        (COMPLEMENTARY, {"transition": "absent.csv"}, "transition: .*absent.csv does not exist"),
        (COMPLEMENTARY, {"transition": BIASED.tolist()}, "transition: the matrix has 4 rows of 4 .* are 3 known"),
        (COMPLEMENTARY, {"transition": [[0, 1, 0], [1, 0, 1], [1, 0, 0]]}, r"row 2 \(the class '2'\) sums to 2"),
        (COMPLEMENTARY, {"transition": [[0, 1, 1], [0.5, 0, 0], [0.5, 0, 0]]}, "so transpose it"),
        (COMPLEMENTARY, {"transition": [[0, 2, -1], [1, 0, 0], [0, 1, 0]]}, "row 1 .* negative"),
        (COMPLEMENTARY, {"transition": [[0, 0, 1], [0, 0, 1], [1, 0, 0]]}, "transition: .* singular"),
        (COMPLEMENTARY, {"known": [3, 1, 2], "transition": CYCLE}, "known: .* the dataset's order: '1', '2'"),
        (COMPLEMENTARY, {"known": [3, 1, 2], "assume": {"transition": CYCLE}}, "known: with a transition matrix"),
        (COMPLEMENTARY, {"noise": 1}, "noise: expected less than 1"),
        (COMPLEMENTARY, {"assume": {"denial": 0}}, "assume: 'denial' cannot be assumed"),
        (COMPLEMENTARY, {"assume": {"transition": "stronk"}}, "assume: transition: .* Did you mean"),
        (COMPLEMENTARY, {"class_fractions": {9: 0.5}}, "class_fractions: the class '9' is no class of this task"),
        (CONCEALED, {"shown": 1, "denial": 0.11111}, "denial: .* nothing can be learnt"),
        (CONCEALED, {"assume": {"denial": 10}}, "assume: denial: .* less than 1"),
        (CONCEALED, {"class_fractions": {1: 0}}, "class_fractions: .*greater than 0"),
        (CONCEALED, {"concealed": [0, 1], "class_fractions": {0: 0.5}}, "class_fractions: the hidden classes are"),
        (CONCEALED, {"class_fractions": {1: 0.001}}, "class_fractions: .* keeps none of the 146 .* the class '1'"),
        (CONCEALED, {"imbalance": 500}, "imbalance: a share of 0.002 keeps none of .* the class '9'"),
        (CONCEALED, {"imbalance": 0.1}, "imbalance: expected greater than or equal to 1"),
    ],
)
def test_an_impossible_task_is_refused_by_its_key(task, keys, message):
    with pytest.raises(CampaignError, match=message):
        first_task(task | keys)


def test_tables_say_what_the_methods_were_told(tmp_path):

    denied = CONCEALED | {"shown": 1, "denial": 0.1, "assume": {"each": [{}, {"denial": 0}, {"denial": 0.05}]}}
    biased = {"dataset": "digits", "setting": "complementary", "transition": "strong", "class_fractions": {0: 0.5}}
    campaign = small(tasks=[denied, biased], methods=["likelihood", "mpu", "scl-nl"], repeats=1, search={"lr": [0.03]})
    manifest, _ = drive(campaign | {"report": [{"table": "accuracy"}]}, tmp_path)
    tabulate(tmp_path)
    text = (tmp_path / "tables" / "accuracy.md").read_text(encoding="utf-8")
    for said in (
        "10% of the hidden class pick a label that is not theirs. The methods, and the choice of epoch and",
        "were told so.",
        "were not told.",
        "were told instead that 5% of the hidden class",
        "training keeps 50% of the class “0”",
        "picks a label about as often as the others do (10.0% and 11.1%)",
        "makes no use of what it was told of the labels",
    ):
        assert said in text
    assert [np.shape(task.transition) for task in manifest.tasks] == [(), (), (), (10, 10)]
    assert {"denial", "transition"} <= rows(tmp_path)[0].keys() and "noise" not in rows(tmp_path)[0]
