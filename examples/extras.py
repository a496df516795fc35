"""A dataset, a model and a setting. `likelihood` runs on the setting as it is."""

import math

import numpy as np
from torch import nn

from veilbench import Classes, Dataset, Model, Setting, Source, Split, register


@register("blobs")
class Blobs(Source):
    def load(self, places):
        rng = np.random.default_rng(0)
        y = rng.integers(0, 3, 1200)
        x = (np.eye(3)[y] + rng.normal(0, 0.3, (1200, 3))).astype(np.float32)
        return Dataset(Split(x[:1000], y[:1000]), Split(x[1000:], y[1000:]), ("red", "green", "blue"))


@register("narrow")
class Narrow(Model):
    units: int = 32

    def build(self, shape, outputs):
        inputs = math.prod(shape)
        return nn.Sequential(nn.Flatten(), nn.Linear(inputs, self.units), nn.Tanh(), nn.Linear(self.units, outputs))


@register("noisy")
class Noisy(Setting):
    """A share `noise` of the labels is drawn afresh, uniformly."""

    noise: float = 0.3

    def bind(self, names, answers):
        return self, Classes(known=tuple(range(len(names))), hidden=())

    def chances(self, context):
        return (1 - self.noise) * np.eye(context.known) + self.noise / context.known
