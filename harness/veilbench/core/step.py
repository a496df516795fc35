"""What a method's `training_step` works with."""

from typing import Literal, Protocol

from torch import Tensor, nn

Augment = Literal["none", "auto", "erase", "strong", "randaugment"]
"""The names of the augmentations, for `train.augment` and `Step.inputs`."""


class Network(Protocol):
    """A network, whole or split before its last layer. Each call takes any batch of inputs, and returns float32."""

    modules: nn.ModuleDict
    """The modules that the method's `extra_modules` returned, by name."""

    def scores(self, x: Tensor) -> Tensor:
        """[items, classes]: the network's output for the inputs `x`."""

    def features(self, x: Tensor) -> Tensor:
        """[items, features]: what the last layer is given."""

    def head(self, features: Tensor) -> Tensor:
        """[items, classes]: the last layer, so that `head(features(x))` is `scores(x)`."""


class Step(Network, Protocol):
    """What `Method.training_step` is given for one mini-batch: its inputs and the network, but no labels."""

    epoch: int
    """The current epoch, counted from 1."""
    progress: Tensor
    """The share of all training steps that are done, from 0 to 1, as a scalar tensor."""

    @property
    def teacher(self) -> Network:
        """A moving average of the network and the method's modules, without gradient. It needs `teacher_decay`."""

    def inputs(self, augment: Augment | None = None) -> Tensor:
        """The mini-batch's inputs, augmented as `train.augment` says; or, given `augment`, a fresh view of that kind.

        Views have random streams of their own, so drawing one changes nothing else in the trial.
        """

    def keep(self, rows: Tensor) -> None:
        """Store `rows` as these items' new state, which `batch.state` gives when they are next trained on."""

    def log(self, name: str, value: Tensor | float) -> None:
        """Record a value. Its mean over each epoch becomes the curve `name`."""
