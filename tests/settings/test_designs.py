"""Positive-unlabelled, partial and randomised labels, against their definitions."""

import itertools
import math

import numpy as np
import pytest

import veilbench
from campaigns import drive, rows, small
from fabricate import tabulate
from veilbench import CampaignError, Observed, Setting, Split
from veilbench.core.registry import lookup
from veilbench.core.seeds import Streams
from veilbench.data.dataset import Marks
from veilbench.settings import built_in  # noqa: F401
from veilbench.settings.labelling import label
from veilbench.settings.setting import prepared

NAMES = ["a", "b", "c", "h"]
PRIOR = np.array([0.1, 0.2, 0.3, 0.4])
PU = "positive-unlabelled"


def bound(name, answers=None, names=NAMES, **keys):
    return prepared(lookup(Setting, name)(**keys), names, answers)


def records_of(name, keys):
    """Each record that can occur, as (true class, answer, candidates), with its share of the training items."""
    if name == "randomised":
        for y, answer in itertools.product(range(4), repeat=2):
            yield (y, answer if answer < 3 else -1, ()), PRIOR[y] * (4 if y == answer else 1) / 7
    elif name == PU and keys["sampling"] == "one-sample":
        for y in range(4):
            chance = 0.25 if y < 3 else 0
            yield (y, y, ()), PRIOR[y] * chance
            yield (y, -1, ()), PRIOR[y] * (1 - chance)
    else:
        for y in range(4):
            yield (y, -1, ()), 0.7 * PRIOR[y]
        for y in range(3):
            if name == PU:
                yield (y, y, ()), 0.3 * PRIOR[y] / 0.6
                continue
            for others in itertools.product([False, True], repeat=2):
                chance = math.prod(0.25 if each else 0.75 for each in others)
                yield (y, -1, tuple(np.insert(others, y, True))), 0.3 * PRIOR[y] / 0.6 * chance


FORMS = [
    (PU, {"augmented": "h", "sampling": "one-sample"}),
    (PU, {"augmented": "h", "sampling": "two-sample"}),
    ("partial", {"augmented": "h", "flip": 0.25}),
    ("randomised", {"sensitive": "h", "epsilon": math.log(4)}),
]


@pytest.mark.parametrize(("name", "keys"), FORMS)
def test_over_every_record_w_is_unbiased_and_q_gives_its_chance(name, keys):
    setting, classes = bound(name, **keys)
    shares = {record: share for record, share in records_of(name, keys) if share}
    everyone = [record for record, share in shares.items() for _ in range(round(share * 11_200))]
    y, answer = (np.array([record[i] for record in everyone]) for i in (0, 1))
    sets = np.array([record[2] or (False,) * 3 for record in everyone]) if name == "partial" else None
    observed = Observed(np.arange(len(y)), answer, candidates=sets)
    batch = setting.batch(observed, setting.context(classes), 0.6 if name != "randomised" else None, training=True)
    assert len(y) == 11_200 and batch.theta == pytest.approx(0.6)
    by_true_class = np.eye(4)[y].T @ batch.weights.double().numpy() / len(y)
    assert by_true_class == pytest.approx(np.diag(PRIOR), abs=1e-6)
    assert batch.exposure.numpy() * PRIOR == pytest.approx(np.bincount(y) / len(y))
    for record in shares:
        joint = np.array([shares.get((true, *record[1:]), 0) for true in range(4)])
        posterior = PRIOR * batch.likelihood[everyone.index(record)].numpy()
        assert posterior / posterior.sum() == pytest.approx(joint / joint.sum(), abs=1e-6)
        assert batch.candidates[everyone.index(record)].tolist() == (joint > 0).tolist()


def labelled(name, keys, repeat=0, items=4000, x=None):
    y = np.repeat(np.arange(4), np.round(items * PRIOR).astype(int))
    setting, classes = bound(name, **keys)
    split = Split(np.zeros((len(y), 1), np.float32) if x is None else x, y)
    return setting, classes, y, label(split, setting, classes, Streams(0, repeat), limit=None, validation=0.25)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        *FORMS,
        (PU, {"known": ["a", "b"], "binary": True, "labelled": 300}),
        (PU, {"augmented": "h", "labelled": 1, "class_fractions": {"h": 0.001}}),
        ("partial", {"flip": 0.5}),
        ("randomised", {"epsilon": 2}),
        ("randomised", {"epsilon": 1, "sensitive": "h", "binary": True}),
        ("concealed", {"concealed": "h", "shown": 3, "class_fractions": {"h": 0.001}}),
        ("concealed", {"concealed": "h", "shown": 3, "class_fractions": {"h": 0.014}}),
    ],
)
def test_the_estimate_from_held_out_weak_labels_averages_to_the_true_accuracy(name, keys):
    gaps, rng = [], np.random.default_rng(0)
    for repeat in range(60):
        setting, classes, y, labelling = labelled(name, keys, repeat)
        truth, outputs = classes.outputs(y), labelling.context.outputs
        predictions = np.where(rng.random(len(y)) < 0.8, truth, rng.integers(outputs, size=len(y)))
        if "class_fractions" in keys:  # so few are left that only a perfect classifier gives a steady estimate
            predictions = truth
        estimate = labelling.estimator(setting, None)(predictions[labelling.validation.item])
        gaps.append(estimate - (predictions == truth).mean())
    assert abs(np.mean(gaps)) < 3 * np.std(gaps) / math.sqrt(60) + 2e-3 < 0.02


def test_labelled_is_a_share_or_a_count_and_the_other_classes_are_hidden_by_default():
    for given, count in ((0.1, 120), (50, 50), (1, 1200)):
        _, classes, y, labelling = labelled(PU, {"known": ["a", "b"], "labelled": given})
        seen = labelling.observed
        assert seen.labelled.sum() == count and len(seen.item) == 4000
        assert (seen.answer == y[seen.item])[seen.labelled].all()
    assert classes.names(NAMES) == ["a", "b", "c+h"]
    assert bound(PU, known=["a", "b"], binary=True)[1].names(NAMES) == ["positive", "c+h"]


def test_in_two_samples_p_is_drawn_from_outside_u():
    *_, labelling = labelled(PU, {"known": ["a"], "labelled": 100, "sampling": "two-sample", "unlabelled": 0.3})
    assert (labelling.observed.labelled.sum(), (~labelling.observed.labelled).sum()) == (100, 1200)


def test_selection_labels_the_items_that_look_most_or_least_known():
    x = (np.repeat([1, 0], [2400, 1600]) + np.random.default_rng(0).normal(0, 0.7, 4000))[:, None].astype(np.float32)
    means = []
    for selection in ("hard", "random", "easy"):
        seen = labelled(PU, {"augmented": "h", "selection": selection}, x=x)[-1].observed
        means.append(x[seen.item[seen.labelled]].mean())
    assert means[0] + 0.5 < means[1] == pytest.approx(1, abs=0.15) and means[2] > 1.5


@pytest.mark.parametrize("epsilon", [0.1, 1, 5])
def test_no_answer_is_more_than_exp_epsilon_times_as_likely_under_one_class_as_under_another(epsilon):
    setting, classes = bound("randomised", epsilon=epsilon)
    chances = setting.chances(setting.context(classes))
    assert chances.max(0) / chances.min(0) == pytest.approx(math.exp(epsilon))


def test_peoples_candidate_sets_give_a_covering_rate_and_no_accuracy():
    sets = np.array([[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [1, 0, 0, 1]], np.int16)
    setting, classes = bound("partial", Marks(sets, column="candidates"))
    observed = Observed(np.arange(4), np.full(4, -1), candidates=sets > 0)
    batch = setting.batch(observed, setting.context(classes), None, training=False)
    assert not setting.estimates_accuracy() and setting.estimate(np.array([0, 0, 2, 3]), observed, batch) == 0.75
    assert bound("partial", Marks(sets, column="candidates"), flip=0.2)[0].estimates_accuracy()


def test_peoples_matrix_is_cut_to_the_known_classes():
    names = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
    setting, _ = bound("complementary", names=names, transition="human")
    assert setting.transition[3][:4] == pytest.approx(np.array([17, 17, 8, 4]) / 101)
    setting, _ = bound("complementary", names=names, transition="human", known=["airplane", "bird"])
    assert np.array(setting.transition) == pytest.approx(np.array([[5 / 14, 9 / 14], [14 / 18, 4 / 18]]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"setting": PU}, "augmented: say which classes never get a label"),
        ({"setting": PU, "known": ["x"]}, "no class 'x'"),
        ({"setting": PU, "known": [1], "labelled": 0.001}, "0 have a label"),
        ({"setting": PU, "known": [1], "labelled": 5000}, "only 146 items can get a label"),
        ({"setting": PU, "known": [1], "labelled": 2.5}, "a whole number"),
        ({"setting": PU, "known": [1], "labelled": 1, "theta": 0.05}, "theta cannot be 0.05"),
        ({"setting": PU, "known": [1], "theta": 1.5}, "theta"),
        ({"setting": PU, "known": [1], "unlabelled": 0.2}, "add `sampling: two-sample`"),
        ({"setting": "partial", "flip": 1}, "flip"),
        ({"setting": "partial", "known": [1]}, "at least two known classes"),
        ({"setting": "randomised"}, "epsilon"),
        ({"setting": "randomised", "epsilon": 1, "binary": True}, "say which class"),
        ({"setting": "complementary", "transition": "human"}, "CIFAR-10, which has no class '0'"),
    ],
)
def test_a_task_that_cannot_be_is_refused(tmp_path, keys, message):
    with pytest.raises(CampaignError, match=message):
        veilbench.plan(small(tasks=[{"dataset": "digits", **keys}]), tmp_path)


def test_likelihood_learns_in_each_and_bbe_finds_theta_in_one_sample(tmp_path):
    tasks = [
        {"setting": PU, "known": [1, 4, 7], "binary": True, "labelled": 0.5, "theta": "bbe"},
        {"setting": PU, "augmented": 0, "labelled": 0.3, "sampling": "two-sample"},
        {"setting": "partial", "augmented": 0},
        {"setting": "randomised", "epsilon": 3, "sensitive": 0},
    ]
    train = {"epochs": 15, "precision": "fp32", "lr": 0.003}
    drive(small(tasks=[{"dataset": "digits", **each} for each in tasks], model="mlp", train=train, search={}), tmp_path)
    tabulate(tmp_path)
    found = rows(tmp_path)
    assert all(float(row["accuracy"]) > 0.85 and float(row["hidden_recall"]) > 0.7 for row in found)
    assert float(found[0]["theta"]) == pytest.approx(0.3, abs=0.07)
    assert "ε = 3" in (tmp_path / "report.html").read_text()
