"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from veilbench.training.hardware import uses_bf16
from veilbench.training.muon import Muon
from veilbench.training.spec import Halving, Train


def optimiser(
    parameters: list[Tensor], train: Train, lr: float | Tensor, plain: Sequence[Tensor] = ()
) -> torch.optim.Optimizer:
    """The optimiser that `train` names. If `lr` is a tensor, it is made for `torch.compile`, which does its own fusing.

    `plain` are further parameters that are not layers of the network, which Muon must not orthogonalise.
    """
    device, compiled, decay = parameters[0].device, isinstance(lr, Tensor), train.weight_decay
    fused, capturable = not compiled and device.type != "meta", compiled and device.type == "cuda"
    if train.optimizer == "muon":
        dtype = torch.bfloat16 if uses_bf16(train.precision, device) else torch.float32
        return Muon(parameters, lr, decay, dtype, plain=plain, fused=fused, capturable=capturable)
    parameters = [*parameters, *plain]
    if train.optimizer == "adadelta":
        return torch.optim.Adadelta(parameters, lr, weight_decay=decay, foreach=True, capturable=capturable)
    if train.optimizer == "sgd":
        return torch.optim.SGD(parameters, lr, momentum=0.9, weight_decay=decay, fused=fused, foreach=compiled)
    adam = torch.optim.AdamW if train.optimizer == "adamw" else torch.optim.Adam
    return adam(parameters, lr, weight_decay=decay, fused=fused, capturable=capturable)


def rate_factor(train: Train, epochs_done: float) -> float:
    """The factor by which the schedule multiplies the learning rate after `epochs_done` epochs."""
    if isinstance(train.schedule, Halving):
        return 0.5 ** (epochs_done // train.schedule.halve_every)
    return (1 + math.cos(math.pi * epochs_done / train.epochs)) / 2 if train.schedule == "cosine" else 1.0
