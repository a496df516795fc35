"""Complementary labels with augmented classes: a label says what an item is not."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import BeforeValidator, Field, PositiveFloat

from veilbench.core.batch import Batch, Context
from veilbench.core.errors import BadKeyError
from veilbench.core.needs import BUILT_IN_KINDS
from veilbench.core.options import Added
from veilbench.core.registry import register
from veilbench.core.seeds import Streams
from veilbench.data.dataset import Exclusions, Places, Recorded
from veilbench.data.spelling import quoted, some
from veilbench.settings.chances import as_rows, draw, is_singular, joint_likelihood, unbiased_weights
from veilbench.settings.imperfect import Assumed, Fractions, Imbalance, Imperfect, Rate
from veilbench.settings.setting import Classes, ClassList, Observed, class_indices
from veilbench.settings.transitions import KINDS, Matrix, refuse_number, with_noise, written_out

_NOISY = 10
"""Weights this many times as large as those of uniform labels get a note."""
_UNLIKELY = 1e-3
"""The significance level of the test that recorded labels follow the transition matrix that methods are told."""


@register("complementary")
class Complementary(Imperfect):
    """Items of the `known` classes get labels that are not theirs; unlabelled items also hold `augmented` ones."""

    gives = BUILT_IN_KINDS["complementary"]
    _assumable: ClassVar = ("transition", "noise", "class_fractions", "imbalance")

    known: ClassList = ()
    augmented: ClassList = ()
    unlabelled: Annotated[float, Field(gt=0, lt=1)] = 0.5
    theta: Literal["known", "bbe", "km2"] | Annotated[float, Field(gt=0, le=1)] = "known"
    theta_scale: PositiveFloat = 1.0
    labels: Annotated[int, Field(ge=1), Added] = 1
    annotators: Annotated[int, Field(ge=1, le=1000), Added] = 1
    transition: Annotated[str | Matrix, BeforeValidator(refuse_number), Added] = "uniform"
    noise: Rate = 0
    class_fractions: Fractions = {}  # noqa: RUF012
    imbalance: Imbalance = 1
    assume: Assumed = {}  # noqa: RUF012

    def bind(self, names: Sequence[str], answers: Recorded | None) -> tuple[Self, Classes]:
        if answers is not None and not isinstance(answers, Exclusions):
            raise BadKeyError("setting", "a dataset with a survey's answers needs `setting: concealed`")
        known = class_indices("known", self.known, names)
        hidden = class_indices("augmented", self.augmented, names) or (answers.hidden if answers else ())
        if answers is not None and (forgotten := [names[i] for i in answers.hidden if i not in hidden]):
            raise BadKeyError("augmented", f"the dataset's `hidden` class is {some(forgotten)}, so list it here too")
        if "known" not in self.model_fields_set:
            known = tuple(i for i in range(len(names)) if i not in hidden)
        if both := set(known) & set(hidden):
            raise BadKeyError("augmented", f"the class {names[min(both)]!r} is both known and augmented")
        if len(known) < 2:
            raise BadKeyError("known", "complementary labels need at least two known classes")
        self._check_order(names)
        for key in ("unlabelled", "theta", "theta_scale"):
            if not hidden and getattr(self, key) != type(self).model_fields[key].default:
                raise BadKeyError(key, "it has no meaning without an `augmented` class; add one, or leave this key out")
        if answers is not None:
            self._check_recorded(answers, Classes(known, hidden), names)
        return self.model_copy(update={"known": known, "augmented": hidden}), Classes(known, hidden)

    def _check_order(self, names: Sequence[str]) -> None:
        """Refuse a matrix with `known` out of the dataset's order, since the order of its rows would be ambiguous."""
        listed = [class_indices("known", [each], names)[0] for each in self.known]
        matrices = self._true("transition"), self._told("transition")
        if listed != sorted(listed) and any(each not in KINDS for each in matrices):
            ordered = some(names[i] for i in sorted(listed))
            raise BadKeyError(
                "known",
                f"with a transition matrix, list the classes in the dataset's order: {ordered}."
                " The matrix's rows and columns must follow that order too, unless its file names them",
            )

    def _check_recorded(self, answers: Exclusions, classes: Classes, names: Sequence[str]) -> None:
        self._refuse_simulated("labels", "annotators", "unlabelled")
        if others := [name for i, name in enumerate(names) if i not in (*classes.known, *classes.hidden)]:
            raise BadKeyError(
                "known", f"only true labels could leave out the items of {some(others)}; each is known or augmented"
            )
        if named := [names[i] for i in classes.hidden if answers.counts[:, i].any()]:
            raise BadKeyError("augmented", f"the sheet has labels that name {some(named)}, so that is a known class")
        if classes.hidden and self.theta == "known":
            raise BadKeyError(
                "theta", "with recorded labels the true class prior is unknown; give `theta: bbe`, or a number"
            )

    def _canonical(
        self, key: str, value: Any, classes: Classes, names: Sequence[str], seed: int, places: Places
    ) -> Any:
        if key == "transition":
            return written_out(value, [names[i] for i in classes.known], seed, places)
        return super()._canonical(key, value, classes, names, seed, places)

    def _settled(self, classes: Classes, names: Sequence[str], seed: int, places: Places) -> Self:
        settled = super()._settled(classes, names, seed, places)
        labels, known = self._true("labels"), len(classes.known)
        if labels >= known:
            raise BadKeyError("labels", f"an item has only {known - 1} known classes that it is not; got {labels}")
        if labels > 1 and self._true("annotators") > 1:
            raise BadKeyError("labels", "give either distinct `labels` or independent `annotators`, not both")
        for key, told in (("transition", False), ("assume", True)):
            if settled._ideal(told=told):
                continue
            if labels > 1:
                raise BadKeyError(
                    "labels", "several distinct labels must be uniform and free of noise; use `annotators`"
                )
            if is_singular(settled._matrix(known, told=told)):
                raise BadKeyError(key, "the transition matrix is singular, so the labels cannot tell all classes apart")
        return settled

    def _ideal(self, *, told: bool) -> bool:
        """Whether the labels are uniform and free of noise: in truth or, with `told`, as methods are told."""
        read = self._told if told else self._true
        return read("transition") == "uniform" and not read("noise")

    def _matrix(self, known: int, *, told: bool) -> np.ndarray:
        """The transition matrix with its noise: the true one or, with `told`, the one that methods are told."""
        read = self._told if told else self._true
        return with_noise(read("transition"), known, read("noise"))

    def _transition(self, context: Context) -> list[list[float]] | None:
        return None if self._ideal(told=False) else self._matrix(context.known, told=False).tolist()

    def _cautions(self, context: Context) -> list[str]:
        if self._ideal(told=True):
            return []
        times = np.abs(unbiased_weights(self._matrix(context.known, told=True))).max() / max(1, context.known - 2)
        text = (
            f"The transition matrix is nearly singular: its inverse is up to {times:,.0f} times as large as that of"
            " uniform labels, so unbiased estimates, and the choice of epoch and hyper-parameters by them, are very"
            " noisy."
        )
        return [text] * bool(times > _NOISY)

    def _doubts(self, answers: Recorded, classes: Classes, names: Sequence[str]) -> list[str]:
        from scipy.special import betainc

        if not isinstance(answers, Exclusions):
            return []
        counts, known = answers.counts[:, list(classes.known)], [names[i] for i in classes.known]
        counts = counts[counts.any(1)]
        if unnamed := [known[i] for i in np.flatnonzero(counts.sum(0) == 0)]:
            return [
                f"No training label names {some(unnamed)}, so nothing counts against predicting it for every item, and"
                " estimates of accuracy cannot be trusted. If it is a hidden class, name it under “augmented”."
            ]
        # An item's labels may depend on each other, so together they count as one draw.
        n, named = len(counts), (counts / counts.sum(1, keepdims=True)).sum(0)
        most = self._matrix(len(known), told=True).max(0)
        chances = betainc(named, n - named + 1, most)  # the binomial's upper tail
        if chances[worst := chances.argmin()] >= _UNLIKELY / len(known):
            return []
        return [
            f"The labels do not fit what the methods are told of them: {named[worst] / n:.1%} name"
            f" {quoted(known[worst])}, where at most {most[worst]:.1%} would, whatever the classes' shares. So"
            " estimates of accuracy, and the choice of epoch and hyper-parameters by them, are biased. “transition” can"
            " state the labels' bias."
        ]

    def _draws(self, y: np.ndarray, known: int, streams: Streams) -> np.ndarray:
        """[items, labels]: complementary labels for known classes `y`. The first is the same however many follow."""
        rng, n = streams.numpy("weak labels"), len(y)
        if not self._ideal(told=False):
            matrix = self._matrix(known, told=False)
            return np.stack([draw(matrix, y, rng) for _ in range(self._true("annotators"))], 1)
        draws = np.stack([(y + rng.integers(1, known, n)) % known for _ in range(self._true("annotators"))], 1)
        if (more := self._true("labels") - 1) == 0:
            return draws
        order = rng.random((n, known))
        order[np.arange(n), y] = order[np.arange(n), draws[:, 0]] = np.inf
        return np.hstack([draws, order.argsort(1)[:, :more]])

    def observe(self, y: np.ndarray, context: Context, streams: Streams) -> Observed:
        n, known = len(y), context.known
        in_u = streams.numpy("unlabelled").permutation(n) < (round(self.unlabelled * n) if context.has_hidden else 0)
        draws, excluded = self._draws(y % known, known, streams), None
        if draws.shape[1] > 1:
            excluded = np.zeros((n, known), np.int16)
            np.add.at(excluded, (np.arange(n)[:, None], draws), ~in_u[:, None])
        everyone = Observed(np.arange(n), np.where(in_u, -1, draws[:, 0]), excluded=excluded)
        return everyone.rows(np.flatnonzero(in_u | (y < known)))

    def batch(self, observed: Observed, context: Context, theta: float | None, *, training: bool) -> Batch:
        answer, known, counts = torch.tensor(observed.answer), context.known, observed.excluded
        in_p = answer >= 0
        n, n_p = len(answer), int(in_p.sum())
        n_u = n - n_p
        if isinstance(self.theta, float):
            theta = self.theta
        theta = (1.0 if theta is None else theta) * (self.theta_scale if training else 1.0)
        transition = self._matrix(known, told=True)
        inverse = unbiased_weights(transition)
        # Distinct uniform labels have the same w and q as independent ones that happen to differ.
        if counts is None:
            w, q = as_rows(inverse)[answer], as_rows(joint_likelihood(transition, np.eye(known)))[answer]
        else:
            shares = counts / counts.sum(1, keepdims=True).clip(min=1)
            w, q = as_rows(shares @ inverse), as_rows(joint_likelihood(transition, counts))
        is_known, hidden = (torch.arange(context.outputs) < known).float(), (0, int(context.has_hidden))
        weights_p = n / n_p * theta * torch.nn.functional.pad(w, hidden, value=-1)
        weights_u = n / max(n_u, 1) * (1 - is_known)
        likelihood_p = n_p / (n * theta * (known - 1)) * torch.nn.functional.pad(q, hidden)
        return Batch(
            **vars(context),
            theta=theta,
            exposure=n_u / n + n_p / (n * theta) * is_known,
            weights=torch.where(in_p[:, None], weights_p, weights_u),
            likelihood=torch.where(in_p[:, None], likelihood_p, n_u / n),
            answer=answer,
            in_p=in_p,
            in_u=~in_p,
            transition=as_rows(transition),
            counts=None if counts is None else as_rows(counts),
        )

    def uses_true_theta(self) -> bool:
        return self.theta == "known" and bool(self.augmented)

    def theta_estimator(self) -> str | None:
        return self.theta if self.theta in ("bbe", "km2") else None
