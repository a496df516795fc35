"""Smoke checks of the datasets, models, settings and metrics that a plugin registers."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import ValidationError

from veilbench.campaign.measures import checked
from veilbench.checking.findings import FAULTS, Code, Finding, first_problem, not_checked
from veilbench.checking.toy import Toy, clusters, toys
from veilbench.core.batch import Batch
from veilbench.core.errors import BadKeyError, CampaignError
from veilbench.core.method import Method
from veilbench.core.registry import Component
from veilbench.core.terms import negative_log_likelihood
from veilbench.data.dataset import AbsentError, Dataset, Places, Source, Split
from veilbench.metrics.metric import Metric, as_value
from veilbench.models.model import Model
from veilbench.models.size import measure
from veilbench.models.weights import restore
from veilbench.settings.partial import Partial
from veilbench.settings.setting import Setting, prepared
from veilbench.training.job import Job
from veilbench.training.loop import fresh_network
from veilbench.training.problem import Problem
from veilbench.training.spec import Train, TrialSpec
from veilbench.training.trial import train

_SHAPES = ((20,), (1, 28, 28), (3, 32, 32))
_STANDARD_ERRORS = 5


def without_defaults(cls: type[Component]) -> str:
    """The options that have no default, listed for a message; empty if there are none."""
    return ", ".join(f"`{name}`" for name, field in cls.model_fields.items() if field.is_required())


def _split_fault(split: Split, data: Dataset) -> str | None:
    x, y = split.x, split.y
    if not isinstance(x, np.ndarray) or x.dtype not in (np.uint8, np.float32) or x.ndim not in (2, 4) or not len(x):
        return "x must be a NumPy array of uint8 or float32, [items, features] or [items, channels, height, width]"
    if x.shape[1:] != data.shape or not np.isfinite(x).all():
        return "x must be finite, with items of one shape in both splits"
    if y is None:
        return None if split.answers else "y or answers must be given"
    if not isinstance(y, np.ndarray) or y.dtype != np.int64 or y.shape != x.shape[:1]:
        return "y must be a NumPy array of int64, with one class for each item"
    return None if 0 <= y.min() <= y.max() < len(data.classes) else "y must hold indices into `classes`"


def check_source(cls: type[Source], code: Code, places: Places) -> Iterator[Finding]:
    data, where = cls().load(places), code.definition(cls, "load")
    if not isinstance(data, Dataset):
        yield Finding("error", f"load must return a veilbench.Dataset, not {type(data).__name__}", where)
        return
    for name, split in (("train", data.train), ("test", data.test)):
        if fault := _split_fault(split, data):
            yield Finding("error", f"in the {name} split, {fault}", where)
            return
    if not all(isinstance(name, str) for name in data.classes) or len(set(data.classes)) < len(data.classes):
        yield Finding("error", "`classes` must be different names, as text", where)
    elif cls.class_names and tuple(cls.class_names) != tuple(data.classes):
        yield Finding("error", "class_names differs from the loaded dataset's classes", where)
    else:
        yield Finding("ok", f"loads {len(data.train.x)} training and {len(data.test.x)} test items")
        if cls().load(places).digest != data.digest:
            text = "two loads give different data, so no campaign on it can resume. Fix its seed"
            yield Finding("warning", text, where)


class _Plain(Method):
    def objective(self, scores: torch.Tensor, batch: Batch) -> torch.Tensor:
        return negative_log_likelihood(scores, batch)


def _train_and_keep(model: Model, data: Dataset) -> str:
    """Take the model through a small trial, and load its kept weights. Returns why training diverged, if it did."""
    setting, classes = prepared(Partial.model_validate({}), data.classes)
    measure(model, data, len(data.classes))
    spec = TrialSpec(data.digest, setting, classes, None, 0, model, Train(epochs=1, batch_size=6), _Plain(), "", 0, 0)
    (outcome,) = train([Job(spec, keep="last")], Problem(spec, data, torch.device("cpu")))
    if outcome.weights is not None:
        restore(fresh_network(model, data, len(data.classes), spec.streams), data.shape, outcome.weights)
    return outcome.record.reason


def _model_on(shape: tuple[int, ...], cls: type[Model], code: Code, places: Places) -> Finding:
    model, where = cls(), code.definition(cls, "build")
    split = Split(np.random.default_rng(0).random((12, *shape), np.float32), np.arange(12) % 3)
    try:
        try:
            data = model.prepare(Dataset(split, split, tuple("abc")), places)
            model.build(data.shape, len(data.classes))
        except CampaignError as error:
            return not_checked(f"it refuses the toy items: {error}", where)
        if diverged := _train_and_keep(model, data):
            return Finding("error", f"in a trial, {diverged}", where)
    except AbsentError:
        raise
    except FAULTS as error:
        return code.fault(error.__cause__ or error, cls, "build")
    return Finding("ok", "builds a network that trains, and loads again", cases=(f"items of shape {list(shape)}",))


def check_model(cls: type[Model], code: Code, places: Places) -> Iterator[Finding]:
    """Train the network on several shapes of item. It may refuse some, but must suit one."""
    findings = [_model_on(shape, cls, code, places) for shape in _SHAPES]
    works, errors = ([each for each in findings if each.level == level] for level in ("ok", "error"))
    yield from works or (errors or findings)[:1]
    if works and errors:
        text = f"for items that do not suit it, raise CampaignError, not {errors[0].text}"
        yield Finding("warning", text, code.definition(cls, "build"))


def check_metric(cls: type[Metric], code: Code) -> Iterator[Finding]:
    """Try the metric on a classifier that is nearly always right, and on one that is nearly always wrong."""
    metric, y, rng = checked(cls), np.arange(60) % 3, np.random.default_rng(0)
    where, values = code.definition(cls, f"from_{cls.sources()[0]}"), []
    for sign in (1, -1):
        scores = rng.normal(size=(len(y), 3)) + 3 * sign * np.eye(3)[y]
        matrix = np.bincount(3 * y + scores.argmax(1), minlength=9).reshape(3, 3)
        by_scores = cls.sources() == ["scores"]
        values.append(as_value(metric.from_scores(scores, y) if by_scores else metric.from_confusion(matrix)))
    yield Finding("ok", "scores the toy predictions")
    good, bad = values
    if good is None or bad is None:
        yield Finding("warning", "it gives no finite number for the toy predictions", where)
    elif good != bad and (good > bad) != cls.higher_is_better and cls.read is Metric.read:
        text = f"it gives {good:.3g} for good predictions and {bad:.3g} for bad ones"
        yield Finding("warning", f"{text}. Set `higher_is_better = {not cls.higher_is_better}`", where)


def setting_toys(cls: type[Setting], code: Code) -> tuple[list[Toy], list[Finding]]:
    """The toy tasks for a setting, and the findings that explain why there are none, if so."""
    wanted = ("bind", "observe", "batch") if getattr(cls, "chances", None) is Setting.chances else ("bind",)
    if missing := [hook for hook in wanted if getattr(cls, hook) is getattr(Setting, hook)]:
        text = f"{cls.__name__} must define {', '.join(missing)}"
        short = "" if missing == ["bind"] else "; or chances, in place of observe and batch"
        return [], [Finding("error", text + short, code.definition(cls))]
    try:
        return toys(cls), []
    except (ValidationError, BadKeyError) as error:
        why = first_problem(error) if isinstance(error, ValidationError) else f"{error.key}: {error}"
        text = f"the default keys of {cls.name!r} do not fit five classes named a to e ({why})"
        return [], [not_checked(text, code.definition(cls))]
    except FAULTS as error:
        return [], [code.fault(error, cls)]


def _batch_fault(batch: Batch, items: int) -> str | None:
    rows, each = (items, batch.outputs), (items,)
    shapes = {"weights": rows, "likelihood": rows, "exposure": rows[1:], "answer": each, "in_p": each, "in_u": each}
    for name, shape in shapes.items():
        value = getattr(batch, name)
        if not isinstance(value, torch.Tensor) or value.shape != shape or not value.isfinite().all():
            return f"batch.{name} must be a finite tensor of shape {list(shape)}"
    if (batch.likelihood < 0).any() or not batch.likelihood.any(1).all():
        return "batch.likelihood must not be negative, and every item needs a possible class"
    return None


def check_setting(cls: type[Setting], code: Code) -> Iterator[Finding]:
    found, findings = setting_toys(cls, code)
    yield from findings
    where, data = code.definition(cls, "batch"), clusters()
    assert data.train.y is not None
    for toy in found:
        labelling, setting = toy.spec.labelling(data), toy.spec.setting
        batch = labelling.batch(setting, labelling.train, training=False)
        if fault := _batch_fault(batch, len(labelling.train.item)):
            yield Finding("error", fault, where, (toy.title,))
            continue
        y = toy.spec.classes.outputs(data.train.y[labelling.train.item])
        at_truth = batch.weights.numpy()[np.arange(len(y)), y]
        if abs(at_truth.mean() - 1) > _STANDARD_ERRORS * at_truth.std() / len(y) ** 0.5 + 1e-3:
            text = f"the weights look biased: they give a perfect classifier an accuracy of {at_truth.mean():.0%}"
            yield Finding("warning", text, where, (toy.title,))
        else:
            yield Finding("ok", "labels the toy problem, with no sign of bias", cases=(toy.title,))
