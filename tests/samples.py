"""Small sets of weak labels, both as the product's `Batch` and as the `Sample` that `formulas` reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
import torch

from formulas import Item, Sample
from veilbench import Context, Method, Observed
from veilbench.core import hooks
from veilbench.core.needs import settings_of
from veilbench.core.options import choices_of
from veilbench.core.plugins import load_installed
from veilbench.core.registry import registered
from veilbench.settings import built_in  # noqa: F401
from veilbench.settings.complementary import Complementary
from veilbench.settings.concealed import Concealed
from veilbench_baselines.closed_set import ClosedSet

load_installed()
BUILT_IN = {
    name: cls
    for name, cls in registered(Method).items()
    if cls.__module__.partition(".")[0] in ("veilbench_methods", "veilbench_baselines")
}
STEPPING = {name: cls for name, cls in BUILT_IN.items() if cls.training_step is not Method.training_step}
_OTHER_NUMBERS = {"penalty": 2.5, "power": 1.5, "gamma": 0.4}


@dataclass(frozen=True)
class Form:
    """A setting, with its numbers of known classes and of shown labels."""

    name: str
    K: int
    L: int = 0
    hidden: bool = True

    def __str__(self):
        shown = f"-L{self.L}" if self.L else ""
        closed = "" if self.hidden else "-closed"
        return f"{self.name}-K{self.K}{shown}{closed}"

    @property
    def context(self):
        return Context(
            setting=self.name,
            kind="shown" if self.L else "complementary",
            known=self.K,
            has_hidden=self.hidden,
            shown=self.L,
        )

    def setting(self, **keys):
        if self.name == "concealed":
            return Concealed(concealed=self.K, shown=self.L, **keys)
        return Complementary(known=tuple(range(self.K)), augmented=(self.K,) * self.hidden, **keys)


CONCEALED = [Form("concealed", 3, 1), Form("concealed", 4, 2), Form("concealed", 2, 2)]
COMPLEMENTARY = [Form("complementary", K, hidden=hidden) for hidden in (True, False) for K in (4, 2)]
FORMS = CONCEALED + COMPLEMENTARY


def biased(known):
    """A transition matrix that is far from uniform, and not symmetric."""
    chances = np.random.default_rng(0).uniform(0.2, 1, (known, known)) ** 3 * (1 - np.eye(known))
    return tuple(map(tuple, (chances / chances.sum(1, keepdims=True)).tolist()))


def variants(cls):
    """No options, then every combination of flags and choices that differs, then other numbers."""
    values = {name: choices for name, field in cls.model_fields.items() if (choices := choices_of(field.annotation))}
    if not issubclass(cls, ClosedSet):
        del values["gate"]
    found = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    found.append({name: value for name, value in _OTHER_NUMBERS.items() if name in cls.model_fields})
    return [{}] + [options for options in found if cls(**options) != cls()]


def cases(forms):
    """(name, options, form) for every built-in objective and variant, on each form that it takes."""
    return [
        (name, options, form)
        for name, cls in BUILT_IN.items()
        if name not in STEPPING
        for options in variants(cls)
        for form in forms
        if form.name in settings_of(cls) and not hooks.refusal(cls(**options), form.context)
    ]


def case_id(value):
    return ",".join(f"{k}={v}" for k, v in value.items()) or "default" if isinstance(value, dict) else str(value)


@dataclass(frozen=True)
class Labelled:
    """Items that are each one of a few points, with their true classes and weak labels."""

    form: Form
    point: np.ndarray
    truth: np.ndarray
    observed: Observed
    true_theta: float

    @classmethod
    def of(cls, form, rows, true_theta):
        point, truth, answer = (np.array([row[i] for row in rows]) for i in range(3))
        shown = np.array([[k in row[3] for k in range(form.K)] for row in rows]) if form.L else None
        return cls(form, point, truth, Observed(np.arange(len(rows)), answer, shown), true_theta)

    def batch(self, **keys):
        setting = self.form.setting(**keys)
        theta = self.true_theta if setting.uses_true_theta() else None
        batch = setting.batch(self.observed, self.form.context, theta, training=True)
        return replace(batch, index=torch.arange(len(self.point)))

    @cached_property
    def _likeliest_theta(self):
        """By EM over the classes that each concealed answer leaves possible."""
        answer, shown = self.observed.answer, self.observed.shown
        possible = np.where(answer[:, None] >= 0, np.eye(self.form.K + 1)[answer], np.c_[~shown, np.ones(len(shown))])
        rows, counts = np.unique(possible, axis=0, return_counts=True)
        shares = np.ones(self.form.K + 1)
        for _ in range(3000):
            shares = shares * (counts / (rows @ shares) @ rows) / len(answer)
        return 1 - shares[-1]

    def sample(self, scores, rows=None, state=None):
        form, answer, shown = self.form, self.observed.answer, self.observed.shown
        n, n_p = len(answer), int((answer >= 0).sum())
        items = [
            Item(
                f=[float(value) for value in scores[at]],
                answer=int(answer[i]) if answer[i] >= 0 else None,
                shown=() if shown is None else tuple(k for k in range(form.K) if shown[i, k]),
                truth=int(self.truth[i]),
                state=None if state is None else state[at].tolist(),
            )
            for at, i in enumerate(range(n) if rows is None else rows)
        ]
        theta = self._likeliest_theta if form.L else self.true_theta
        counts = tuple(int((answer == k).sum()) for k in range(form.K))
        return Sample(items, form.name, form.K, form.L, form.hidden, theta, n_p, n, counts)

    def batch_for(self, method):
        batch = self.batch()
        if method.needs_true_labels:
            return replace(batch, weights=torch.eye(batch.outputs)[self.truth])
        return batch


def counts_of(form):
    """[points, classes]: an uneven distribution in which every point can be of every class."""
    return np.array([[4, 1, 2, 1, 3], [1, 3, 1, 2, 1], [2, 1, 5, 1, 4]])[:, : form.K + form.hidden]


def population(form, counts):
    """Every outcome, as often as its chance says: a mean over these items is an exact expectation."""
    rows = []
    for (x, y), count in np.ndenumerate(counts):
        if form.name == "concealed":
            outcomes = [(y if y in shown else -1, shown) for shown in combinations(range(form.K), form.L)]
        else:
            outcomes = [(other, ()) for other in range(form.K) if other != y and y < form.K]
            outcomes += [(-1, ())] * 2 * form.hidden
        rows += [(x, y, *outcome) for outcome in outcomes] * count
    return Labelled.of(form, rows, counts[:, : form.K].sum() / counts.sum())


def draw(form, items=20):
    """A random few of the population's items, so that no count is what it should be on average."""
    everyone = population(form, counts_of(form))
    rows = np.random.default_rng(1).permutation(len(everyone.point))[:items]
    return replace(
        everyone, point=everyone.point[rows], truth=everyone.truth[rows], observed=everyone.observed.rows(rows)
    )


def memorised(batch):
    """The scores of a network that has learnt the weak labels by heart, which drives estimated risks negative."""
    sign = 1 if batch.setting == "concealed" else -1
    scores = np.random.default_rng(2).normal(0, 0.3, batch.weights.shape)
    for row, answer in zip(scores, batch.answer.tolist(), strict=True):
        if answer >= 0:
            row[answer] += 8 * sign
        if batch.has_hidden:
            row[-1] += -5 if answer >= 0 else 1.5
    return scores
