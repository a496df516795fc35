"""Exact expectations on a small finite distribution: what each estimator estimates, and the papers' errata."""

import numpy as np
import pytest
import torch

from formulas import LOSSES, PHI, mean
from samples import BUILT_IN, COMPLEMENTARY, CONCEALED, FORMS, Form, counts_of, population
from veilbench import binary_loss
from veilbench.core import hooks
from veilbench.data.builtin.mnist import FashionMnist
from veilbench.data.dataset import Places
from veilbench.models.networks import Mlp
from veilbench.settings.concealed import Concealed
from veilbench.training.job import Job
from veilbench.training.spec import Train, TrialSpec
from veilbench.training.trainer import Trainer

PAPER_LOSSES = ["square", "logistic", "hinge", "cross-entropy"]


def scores_of(counts):
    return np.random.default_rng(0).normal(0, 1.5, counts.shape)


def supervised_risk(loss, scores, counts):
    return sum(count * LOSSES[loss](list(scores[x]), y) for (x, y), count in np.ndenumerate(counts)) / counts.sum()


def expected_risk(name, everyone, scores, **options):
    return hooks.objective(
        BUILT_IN[name](**options), torch.tensor(scores)[everyone.point], everyone.batch()
    ).risk.item()


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_unbiased_methods_estimate_the_supervised_risk(form):
    counts = counts_of(form)
    everyone, scores = population(form, counts), scores_of(counts)
    if form.name == "concealed":
        names = [
            (name, loss, {"loss": loss, "unbiased": True}) for name in ("clf", "clmo", "clav") for loss in PAPER_LOSSES
        ]
        names += [("clce", "cross-entropy", {"unbiased": True}), ("eulac", "square", {}), ("mpu", "mae", {})]
    else:
        names = [
            ("ucllac", loss, {"loss": loss, "correction": c}) for loss in PAPER_LOSSES for c in ("none", "max", "abs")
        ]
    for name, loss, options in [*names, ("nrpr", "gce", {})]:
        assert expected_risk(name, everyone, scores, **options) == pytest.approx(
            supervised_risk(loss, scores, counts), 1e-5
        )


@pytest.mark.parametrize(
    ("form", "keys"), [(form, {}) for form in FORMS] + [(form, {"recorded": False}) for form in CONCEALED], ids=str
)
def test_likelihood_is_minimised_at_the_true_posterior(form, keys):
    counts = counts_of(form)
    everyone, posterior = population(form, counts), counts / counts.sum(1, keepdims=True)
    batch, method = everyone.batch(**keys), BUILT_IN["likelihood"]()
    scores = torch.tensor(scores_of(counts), requires_grad=True)
    search = torch.optim.LBFGS([scores], max_iter=200, tolerance_change=1e-14, line_search_fn="strong_wolfe")

    def objective():
        search.zero_grad()
        value = method.objective(scores[everyone.point], batch)
        value.backward()
        return value

    search.step(objective)
    assert method.probabilities(scores.detach(), form.context).numpy() == pytest.approx(posterior, abs=1e-4)


@pytest.mark.parametrize("form", CONCEALED, ids=str)
def test_erratum_the_concealed_labels_estimator_is_biased_as_printed(form):
    counts = counts_of(form)
    everyone, scores = population(form, counts), scores_of(counts)
    assert expected_risk("clf", everyone, scores) != pytest.approx(supervised_risk("square", scores, counts), 0.05)


def test_erratum_the_printed_form_weights_labelled_items_ten_times_too_much():
    everyone = population(Form("concealed", 9, 1), np.ones((1, 10), int))
    batch, slopes = everyone.batch(), []
    for unbiased in (False, True):
        scores = torch.zeros(batch.weights.shape, requires_grad=True)
        BUILT_IN["clf"](unbiased=unbiased).objective(scores, batch).backward()
        # At 0 the square loss has slope ∓1/2, so this difference is the weight of ℓ(f, answer) alone.
        other = batch.at_answer(scores.grad[:, :9].roll(1, 1))
        slopes.append((other - batch.at_answer(scores.grad))[batch.in_p])
    assert (slopes[0] / slopes[1]).tolist() == pytest.approx([10] * 9)


@pytest.mark.data
@pytest.mark.system
def test_erratum_the_stated_optimiser_does_not_learn_the_hidden_class(data_dir):
    data = FashionMnist().load(Places(data_dir, data_dir))
    setting, classes = Concealed(concealed=0).bind(data.classes, None)

    def hidden_recall(lr, weight_decay):
        train = Train(optimizer="adam", lr=lr, weight_decay=weight_decay, schedule="constant", epochs=6)
        spec = TrialSpec(data.digest, setting, classes, 15_000, 0.1, Mlp(), train, BUILT_IN["clf"](), "", 0, 0)
        return np.mean(Trainer(torch.device("cpu")).run([Job(spec)], data)[0].record.curves["hidden_recall"][-3:])

    assert hidden_recall(0.01, 0.5) < 0.2 < 0.4 < hidden_recall(0.001, 0)


@pytest.mark.parametrize("loss", ["square", "logistic", "hinge"])
@pytest.mark.parametrize("form", COMPLEMENTARY[:2], ids=str)
def test_erratum_cllac_equations_10_and_12_lack_a_term(form, loss):
    counts = counts_of(form)
    everyone, scores = population(form, counts), scores_of(counts)
    s, K = everyone.sample(scores[everyone.point]), form.K

    def odd(z):
        return PHI[loss](z) - PHI[loss](-z)

    printed = s.theta * mean(lambda i: -(K - 1) * odd(i.f[i.answer]) - odd(i.f[K]), s.P)
    printed += mean(lambda i: LOSSES[loss](i.f, K), s.U)
    lacking = s.theta * mean(lambda i: sum(map(odd, i.f[:K])), s.P)
    assert printed != pytest.approx(supervised_risk(loss, scores, counts), abs=0.01)
    assert printed + lacking == pytest.approx(supervised_risk(loss, scores, counts))
    assert printed + lacking == pytest.approx(expected_risk("ucllac", everyone, scores, loss=loss), 1e-5)


@pytest.mark.parametrize("loss", ["square", "logistic"])
def test_erratum_cllac_equation_11_has_its_signs_reversed(loss):
    z = torch.linspace(-4, 4, 17, dtype=torch.float64)
    assert (binary_loss(z, loss) - binary_loss(-z, loss)).tolist() == pytest.approx((-z).tolist())
