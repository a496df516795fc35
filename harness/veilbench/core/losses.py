"""Binary losses φ(z), and multi-class losses ℓ(f, y) as [items, classes]: one column for each y."""

from collections.abc import Callable
from typing import Literal

from torch import Tensor
from torch.nn.functional import softplus

BinaryLoss = Literal["square", "logistic", "hinge", "sigmoid", "ramp"]
"""The names of the binary losses φ(z) that `binary_loss` takes."""
Loss = Literal["square", "logistic", "hinge", "cross-entropy"]
"""The names of the multi-class losses that `class_losses` takes."""

_BINARY: dict[str, Callable[[Tensor], Tensor]] = {
    "square": lambda z: (1 - z).square() / 4,
    "logistic": lambda z: softplus(-z),
    "hinge": lambda z: (1 - z).relu(),
    "sigmoid": lambda z: (-z).sigmoid(),
    "ramp": lambda z: (1 - z).clamp(0, 2) / 2,
}


def binary_loss(margins: Tensor, loss: BinaryLoss) -> Tensor:
    """The binary loss φ(z) of every margin z, in the shape of `margins`.

    A margin is a score times its label, 1 or −1. `square` is (1 − z)²/4, `logistic` is log(1 + exp(−z)), `hinge` is
    max(0, 1 − z), `sigmoid` is 1/(1 + exp(z)), and `ramp` is min(2, max(0, 1 − z))/2.
    """
    return _BINARY[loss](margins)


def one_versus_rest(scores: Tensor, loss: BinaryLoss, rest: float = 1.0) -> Tensor:
    """[items, classes]: the one-versus-rest loss φ(f_y) + rest·Σ_{j≠y} φ(−f_j) of the scores f, for each class y.

    `loss` names the binary loss φ, and `rest` weights the terms of the other classes.
    """
    against = binary_loss(-scores, loss)
    others = against.sum(1, keepdim=True) - against
    return binary_loss(scores, loss) + (others if rest == 1 else rest * others)


def class_losses(scores: Tensor, loss: Loss) -> Tensor:
    """[items, classes]: each item's loss ℓ(f, y) for each class y that it might have.

    `loss` is `cross-entropy`, or a binary loss, which is then used one-versus-rest.
    """
    return -scores.log_softmax(1) if loss == "cross-entropy" else one_versus_rest(scores, loss)


def mae(scores: Tensor) -> Tensor:
    """[items, classes]: the mean absolute error between the softmax p and each one-hot label, 2(1 − p_y)/classes."""
    return 2 * (1 - scores.softmax(1)) / scores.shape[1]


def gce(scores: Tensor, gamma: float) -> Tensor:
    """[items, classes]: the generalised cross-entropy (1 − p_y^γ)/γ for each class y, where p is the softmax.

    It tends to cross-entropy as `gamma` goes to 0, and is proportional to the mean absolute error at 1.
    """
    return (1 - (gamma * scores.log_softmax(1)).exp()) / gamma
