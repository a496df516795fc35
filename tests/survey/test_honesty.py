"""Denial and reticence, against whole populations and against the simulated setting."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from veilbench.core.seeds import Streams
from veilbench.data.dataset import Answers
from veilbench.settings.concealed import Concealed
from veilbench.survey.auditing import audit
from veilbench.survey.planning import designs, labels_to_show

NAMES = "ABCDEFGHI"
MEMBERS = [0] * 4 + [1] * 3 + [2] * 2 + [3]
# Each class's share with the hidden one last, L, the respondents, and reticence. Denial is 10%.
DESIGNS = [
    ([0.1] * 10, 1, 1000, 0),
    ([0.1] * 10, 5, 1000, 0),
    ([0.6, 0.28, 0.02, 0.1], 2, 300, 0.05),
]


def population(shown, denial, reticence):
    """Every member, shown set, tenth of a chance and pick, once each: the classes, and their answers."""
    rows = []
    for y in MEMBERS:
        for labels in combinations(range(3), shown):
            for tenth in range(10):
                for pick in labels:
                    if y == 3:
                        said = pick if Fraction(tenth, 10) < Fraction(str(denial)) else -1
                    else:
                        said = y if y in labels and Fraction(tenth, 10) >= Fraction(str(reticence)) else -1
                    rows.append((y, [k in labels for k in range(3)], said))
    y, sets, said = map(np.array, zip(*rows, strict=True))
    return y, Answers(sets, said)


@pytest.mark.parametrize("shown", [1, 2])
@pytest.mark.parametrize(("denial", "reticence"), [(0, 0), (0.1, 0), (0, 0.3), (0.2, 0.1), (0.9, 0.2)])
def test_every_figure_is_exact_on_a_whole_population(shown, denial, reticence):
    y, answers = population(shown, denial, reticence)
    hidden, none, rates = y == 3, answers.answer < 0, {"denial": denial, "reticence": reticence}
    found = audit(answers, "ABC", **rates)
    assert [each.estimate for each in (*found.shares.values(), found.hidden_share)] == pytest.approx(
        [0.4, 0.3, 0.2, 0.1]
    )
    assert found.hidden_share.low < 0.1 < found.hidden_share.high
    assert not any("do not fit" in warning for warning in found.warnings)
    given_none, given_label = hidden[none].mean(), hidden[~none].mean()
    assert found.p_hidden_given_none.estimate == pytest.approx(given_none)
    assert found.p_hidden_given_label.estimate == pytest.approx(given_label)
    sets = [(answers.shown == row).all(1) for row in np.unique(answers.shown, axis=0)]
    assert found.p_hidden_given_none_worst == pytest.approx(max(hidden[each & none].mean() for each in sets))
    assert found.p_hidden_given_label_worst == pytest.approx(max(hidden[answers.answer == k].mean() for k in range(3)))

    ignoring = audit(answers, "ABC", reticence=reticence)
    assert ignoring.by_denial == [each for each in found.by_denial if each.denial != 0.9]
    assert {each.denial: each.hidden_share for each in found.by_denial}[denial] == found.hidden_share

    design = designs(3, 500, 0.1, **rates)[shown - 1]
    assert design.labelled == pytest.approx((~none).mean())
    assert (design.disclosure, design.label_disclosure) == pytest.approx((given_none, given_label))
    assert 0.1 * design.signal == pytest.approx(ignoring.hidden_share.estimate)
    gap = abs(none[hidden].mean() - none[~hidden].mean())
    assert design.margin == pytest.approx(stats.norm.ppf(0.975) * none.std() / gap / 500**0.5)


def surveys(shares, shown, n, reticence, count=1000):
    """Audits of answers that the simulated setting drew, told its rates."""
    known, rng = len(shares) - 1, np.random.default_rng(0)
    setting = Concealed(concealed=[known], shown=shown, denial=0.1, reticence=reticence)
    setting, classes = setting.bind([*NAMES[:known], "hidden"], None)
    drawn = setting.observe(rng.choice(known + 1, count * n, p=shares), setting.context(classes), Streams(0, 0))
    parts = zip(np.split(drawn.shown, count), np.split(drawn.answer, count), strict=True)
    return [audit(Answers(*part), NAMES[:known], denial=0.1, reticence=reticence) for part in parts]


def coverage(estimates, truth):
    return np.mean([each.low <= truth <= each.high for each in estimates])


@pytest.mark.parametrize(("shares", "shown", "n", "reticence"), DESIGNS)
def test_told_the_denial_the_intervals_cover_the_truth(shares, shown, n, reticence):
    audits = surveys(shares, shown, n, reticence)
    hidden = [each.hidden_share for each in audits]
    assert 0.935 <= coverage(hidden, shares[-1]) <= 0.975
    for name, truth in zip(NAMES, shares[:-1], strict=False):
        assert 0.935 <= coverage([each.shares[name] for each in audits], truth) <= 0.985
    design = designs(len(shares) - 1, n, shares[-1], denial=0.1, reticence=reticence)[shown - 1]
    assert design.margin == pytest.approx(1.96 * np.std([each.estimate for each in hidden]), rel=0.1)
    assert np.mean([any("do not fit" in text for text in each.warnings) for each in audits]) <= 0.05


def test_denial_that_an_unchosen_class_contradicts():
    shown = np.eye(3, dtype=bool)[np.arange(3000) % 3]
    answers = Answers(shown, np.full(3000, -1))
    answers.answer[:900] = np.where(shown[:900, 2], -1, shown[:900].argmax(1))
    assert audit(answers, "ABC").warnings == []
    (warning,) = audit(answers, "ABC", denial=0.1).warnings
    assert "0 chose 'C', which is fewer than" in warning


@pytest.mark.parametrize(
    ("known", "denial", "reticence", "shown"),
    [(9, 0, 0, 1), (9, 0.1, 0, 5), (9, 0.1, 0.2, 6), (2, 0.1, 0, 1), (9, 0.2, 0, None)],
)
def test_labels_to_show(known, denial, reticence, shown):
    assert labels_to_show(known, denial=denial, reticence=reticence) == shown
