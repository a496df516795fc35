"""A method's step on given scores, whichever hook defines it."""

import numpy as np
import torch
from torch import Tensor, nn

from veilbench.core import hooks
from veilbench.core.batch import Batch
from veilbench.core.method import Method, Objective
from veilbench.training.inputs import Inputs
from veilbench.training.spec import Train
from veilbench.training.stepping import SteppingLearner
from veilbench.training.views import Moment


def main_hook(method: Method) -> str:
    return "training_step" if hooks.defines(method, "training_step") else "objective"


def assess(method: Method, scores: Tensor, batch: Batch) -> tuple[Objective, Tensor | None]:
    """The method's objective and its items' new state, for the given scores.

    A `training_step` is given an identity network with the scores as its input, and perturbed copies as its views.
    """
    if main_hook(method) == "objective":
        unchanged = scores.detach().clone()
        return hooks.objective(method, scores, batch), hooks.next_state(method, unchanged, batch)
    classes, cpu = scores.shape[1], torch.device("cpu")
    inputs = Inputs(np.zeros((1, classes), np.float32), (np.zeros(1, np.float32), np.ones(1, np.float32)), cpu)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = nn.Sequential(nn.Linear(classes, classes, bias=False))
        nn.init.eye_(next(network.parameters()))
        learner = SteppingLearner(network, method, Train(precision="fp32"), scores.device, lambda _: inputs, batch)
    x = scores.float()

    def items(index: Tensor) -> tuple[Tensor, Batch]:
        return x[index % len(x)], batch.rows(index % len(x))

    return learner.assess(x, batch, Moment(lambda _, n: x + (n * x).sin(), items, x.new_full((), 0.75), 3, 4))
