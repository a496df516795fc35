"""Methods that define `training_step`, in the real loop."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn

import veilbench
from campaigns import COMPLEMENTARY, CONCEALED, drive, small
from samples import BUILT_IN, STEPPING
from training.test_checkpoints import Noisy, assert_resumes_anywhere, assert_same, run, trial
from veilbench import Method, negative_log_likelihood
from veilbench.analysis import contents
from veilbench.core import hooks
from veilbench.core.needs import settings_of
from veilbench.models.anatomy import halves, in_order_of_use
from veilbench.models.networks import Cnn2, Linear, Mlp
from veilbench.training.inputs import Inputs
from veilbench.training.loop import Loop
from veilbench.training.problem import Problem
from veilbench.training.stepping import SteppingLearner

Likelihood = BUILT_IN["likelihood"]
SEEN = []


@pytest.fixture(autouse=True)
def _forget():
    SEEN.clear()


class Idle(Likelihood):
    """Uses everything, and lets none of it count."""

    def teacher_decay(self):
        return 0.5

    def extra_modules(self, features, context):
        return {"unused": nn.Linear(features, 3)}

    def training_step(self, step, batch):
        step.teacher.scores(step.inputs("strong"))
        return super().training_step(step, batch)


@pytest.mark.parametrize("train", [{"optimizer": "muon", "precision": "bf16"}, {"augment": "strong"}, {}], ids=str)
def test_the_default_step_with_an_unused_view_and_teacher_gives_exactly_the_objectives_numbers(train):
    plain, idle = (run(*trial(method, **train))[0] for method in ("likelihood", Idle()))
    assert (idle.record.curves, idle.record.confusion) == (plain.record.curves, plain.record.confusion)
    np.testing.assert_equal(idle.weights, plain.weights)


def test_update_state_still_follows_the_default_step():
    class Stepped(BUILT_IN["pllac"]):
        def training_step(self, step, batch):
            return super().training_step(step, batch)

    plain, stepped = (run(*trial(method, COMPLEMENTARY))[0] for method in ("pllac", Stepped()))
    assert stepped.record.curves == plain.record.curves


class Watching(Likelihood):
    views: tuple[str, ...] = ()

    def training_step(self, step, batch):
        SEEN.append((step.epoch, float(step.progress), step.inputs(), [step.inputs(view) for view in self.views]))
        return super().training_step(step, batch)


def test_views_are_of_the_batchs_items_fresh_each_time_and_the_same_for_every_method():
    run(*trial(Watching(views=("none", "strong", "strong")), epochs=2))
    first, SEEN[:] = list(SEEN), []
    run(*trial(Watching(views=("erase", "strong")), epochs=2))
    assert [each[:2] for each in first] == [(1 + i // 3, pytest.approx(i / 6)) for i in range(6)]
    for (_, _, own, (plain, strong, again)), (_, _, _, (_, other)) in zip(first, SEEN, strict=True):
        assert torch.equal(own, plain) and torch.equal(strong, other)
        assert not torch.equal(strong, again) and not torch.equal(strong, plain)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps, self.weight = nn.Buffer(torch.zeros(())), nn.Parameter(torch.zeros(1, 2))


class Everything(Method):
    def teacher_decay(self):
        return 0.75

    def extra_modules(self, features, context):
        assert not hasattr(context, "answer")
        return {"counter": Counter(), "probe": nn.Linear(features, context.outputs)}

    def initial_state(self, batch):
        return torch.zeros(len(batch.answer), 2)

    def after_epoch(self, scores, batch):
        assert scores.shape == batch.weights.shape and not scores.requires_grad
        return batch.state + torch.tensor([0, 10])

    def training_step(self, step, batch):
        counter, features = step.modules["counter"], step.features(step.inputs("erase"))
        counter.steps += 1
        taught = step.teacher.head(step.teacher.features(step.inputs()))
        SEEN.append((counter.weight.detach().clone(), step.teacher.modules["counter"].weight.clone(), taught))
        step.keep(batch.state + torch.tensor([1, 0]))
        step.log("state", batch.state.sum(1))
        step.log("size", len(features))
        if step.epoch == 2:
            step.log("once", counter.steps * 0 + 5)
        scores = step.head(features) + step.modules["probe"](features)
        return negative_log_likelihood(scores, batch) + (scores - taught).square().mean() + counter.weight.sum()


@pytest.mark.parametrize(("optimizer", "precision"), [("adamw", "fp32"), ("muon", "bf16")])
def test_state_logs_modules_and_teacher_work_together_and_resume(optimizer, precision):
    job, data = trial(Everything(), epochs=3, optimizer=optimizer, precision=precision)
    whole = assert_resumes_anywhere(job, data, 2)
    record = whole.record
    assert record.curves["state"] == [0, 11, 22] and record.metrics["once"] == [None, 5, None]
    assert record.curves["size"] == [pytest.approx((2 * 64**2 + 52**2) / 180)] * 3
    assert whole.weights.keys() - {"veilbench.test_scores"} == {*Noisy().build((1, 8, 8), 10).state_dict(), "5.calls"}
    for (_, before, _), (weight, average, taught) in pairwise(SEEN[:9]):
        assert (weight < 0).all() and torch.allclose(average, 0.75 * before + 0.25 * weight)
        assert taught.dtype == torch.float32 and not taught.requires_grad


TASK_KEYS = {
    "concealed": CONCEALED,
    "complementary": COMPLEMENTARY,
    "positive-unlabelled": {"augmented": 0, "labelled": 0.3},
    "randomised": {"epsilon": 2},
}


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "setting"), [(name, each) for name in STEPPING for each in settings_of(STEPPING[name])]
)
def test_each_built_in_step_resumes_and_runs_on_the_meta_device(name, setting):
    options = {"pico": {"queue": 100}, "cpe": {"variant": "t"}}.get(name, {})
    task = {"dataset": "digits", "setting": setting, "limit": 400, **TASK_KEYS.get(setting, {})}
    job, data = trial(STEPPING[name](**options), task, epochs=3)
    whole, told = run(job, data)
    assert_same(run(job, data, resume=told[1].checkpoint)[0], whole)

    spec, meta = replace(job.spec, train=job.spec.train.model_copy(update={"optimizer": "sgd"})), torch.device("meta")
    problem = Problem(spec, data, meta)
    network = Cnn2().build(data.shape, problem.context.outputs)
    learner = SteppingLearner(network, spec.method, spec.train, meta, problem.view, problem.context)
    labels = hooks.with_initial_state(spec.method, problem.labels(spec.method))
    assert all(risk.is_meta for risk in Loop(learner, problem.train, labels, spec.train, spec.streams).epochs())


def test_likelihood_views_is_its_formula():
    batch, rng = veilbench.example_batch("complementary", 12), np.random.default_rng(0)
    easy, hard = (torch.tensor(rng.normal(size=(12, 5)), dtype=torch.float32, requires_grad=True) for _ in range(2))

    class Given:
        progress, log, scores = torch.tensor(0.2), staticmethod(lambda *_: None), staticmethod(lambda x: x)
        inputs = staticmethod(lambda view=None: hard if view else easy)

    found = BUILT_IN["likelihood-views"]().training_step(Given, batch)
    p, s = easy.softmax(1), hard.softmax(1) * batch.exposure
    joint = (p * batch.likelihood).detach() ** 2
    agreement = (joint / joint.sum(1, keepdim=True) * (s / s.sum(1, keepdim=True)).log()).sum(1).mean()
    recorded = [((each * batch.likelihood).sum(1) / (each @ batch.exposure)).log() for each in (p, hard.softmax(1))]
    expected = -torch.cat(recorded).mean() - 0.1 * 0.4 * agreement
    assert found.item() == pytest.approx(expected.item())
    for ours, theirs in zip(*(torch.autograd.grad(each, (easy, hard)) for each in (found, expected)), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-6)


class HeadFirst(nn.Module):
    """Defines its layers in another order than it uses them, and one that it never uses."""

    def __init__(self, outputs=3):
        super().__init__()
        self.out, self.middle, self.conv = nn.Linear(7, outputs), nn.Linear(72, 7), nn.Conv2d(1, 2, 3)
        self.spare = nn.Linear(7, 7)

    def forward(self, x):
        return self.out(self.middle(self.conv(x).flatten(1)).tanh())


class Scaled(HeadFirst):
    def forward(self, x):
        return 2 * super().forward(x)


class Told(Scaled):
    def features(self, x):
        return self.middle(self.conv(x).flatten(1)).tanh()

    def head(self, features):
        return 2 * self.out(features)


@pytest.mark.parametrize(
    ("network", "width"),
    [
        (Linear().build((1, 8, 8), 3), 64),
        (Mlp(hidden=9).build((1, 8, 8), 3), 9),
        (Cnn2().build((1, 8, 8), 3), 128),
        (nn.Sequential(nn.Flatten(), nn.Linear(64, 3), nn.LogSoftmax(1)), 64),
        (HeadFirst(), 7),
        (Told(), 7),
    ],
)
def test_any_networks_halves_make_up_its_scores(network, width):
    x, found = torch.randn(4, 1, 8, 8), halves(network, (1, 8, 8))
    assert network.training and found.width == width
    assert torch.equal(found.head(found.features(x)), network(x))


def test_a_network_with_no_halves_is_told_what_to_add():
    with pytest.raises(hooks.HookError, match=r"features\(x\) and head\(features\)"):
        halves(Scaled(), (1, 8, 8))


def test_muon_goes_by_the_order_of_use():
    network = HeadFirst()
    used, unused = in_order_of_use(network, (1, 8, 8))
    assert [list(each.shape) for each in used if each.dim() > 1] == [[2, 1, 3, 3], [7, 72], [3, 7]]
    assert len(unused) == 2
    inputs = Inputs(np.zeros((1, 1, 8, 8), np.float32), (np.zeros(1, np.float32), np.ones(1, np.float32)), "cpu")
    train = trial(optimizer="muon")[0].spec.train
    learner = SteppingLearner(network, Idle(), train, torch.device("cpu"), lambda _: inputs, veilbench.example_batch())
    (hidden,) = (group["params"] for group in learner._optimiser.param_groups if group["hidden"])
    assert [id(each) for each in hidden] == [id(network.middle.weight)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda step: step.teacher, "define teacher_decay"),
        (lambda step: step.inputs("strnog"), "strong"),
        (lambda step: step.log("accuracy", 1), "cannot log 'accuracy'"),
        (lambda step: step.keep(step.inputs()), "define initial_state"),
        (lambda step: step.scores(step.inputs()), "training_step must return a scalar"),
    ],
)
def test_a_mistake_in_a_step_is_named(mistake, message):
    class Wrong(Method):
        def training_step(self, step, batch):
            return mistake(step)

    with pytest.raises(hooks.HookError, match=message):
        veilbench.fit(CONCEALED, Wrong(), model="linear")


def test_a_logged_value_is_a_curve_in_frames_and_figures(tmp_path):
    report = [{"curves": "own", "y": "disagreement"}]
    manifest, _ = drive(small(methods=["likelihood", "likelihood-views"], repeats=1, report=report), tmp_path)
    found = veilbench.load_results(tmp_path)
    assert found.curves.groupby("method").disagreement.count().to_dict() == {"likelihood": 0, "likelihood-views": 3}
    [plot] = contents.figures(found._findings)[0].panels
    assert list(plot.series[0].y) == found.curves.disagreement.dropna().tolist() and manifest.complete()
