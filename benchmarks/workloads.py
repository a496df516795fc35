"""Trials on made-up images, and bare steps. Nothing here needs a download, Ray or MLflow."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from veilbench import Dataset, Method, Model, Split
from veilbench.data.dataset import Augmentation
from veilbench.settings.complementary import Complementary
from veilbench.settings.concealed import Concealed
from veilbench.training.hardware import uses_bf16
from veilbench.training.job import Job, Outcome, Progress
from veilbench.training.spec import Train, TrialSpec
from veilbench.training.trainer import Trainer
from veilbench_methods.likelihood import Likelihood

BATCH = 256
_CLASSES = tuple("0123456789")
SETTINGS = {"concealed": Concealed(concealed="9", shown=5), "complementary": Complementary(augmented="9")}


@cache
def images(items: int, side: int = 28) -> Dataset:
    """Ten classes of grey images, each a coarse pattern under noise. As in MNIST, a sixth as many are for testing."""
    rng = np.random.default_rng(0)
    patterns = np.kron(rng.integers(0, 128, (len(_CLASSES), 1, 4, 4)), np.ones((side // 4,) * 2)).astype(np.uint8)

    def split(count: int) -> Split:
        y = np.arange(count, dtype=np.int64) % len(_CLASSES)
        return Split(patterns[y] + rng.integers(0, 128, (count, 1, side, side), np.uint8), y)

    return Dataset(split(items), split(items // 6), _CLASSES, Augmentation(shift=1, flip=True))


def trial(
    data: Dataset, model: Model, method: Method | None = None, setting: str = "concealed", **train: Any
) -> TrialSpec:
    """The spec of a trial on `data`. The method is `likelihood` unless another is given."""
    bound, classes = SETTINGS[setting].bind(data.classes, None)
    return TrialSpec(
        data=data.digest,
        setting=bound,
        classes=classes,
        limit=None,
        validation=0.1,
        model=model,
        train=Train(**train),
        method=method or Likelihood(),
        code="",
        seed=0,
        repeat=0,
    )


def trained(
    trainer: Trainer, job: Job, data: Dataset, on_progress: Callable[[Progress], None] | None = None
) -> Outcome:
    """Run one job. It raises unless the trial is `ok`, since a benchmark must not time a failure."""
    (outcome,) = trainer.run([job], data, on_progress)
    if outcome.record.status != "ok":
        raise RuntimeError(f"the trial is {outcome.record.status}: {outcome.record.reason}\n{outcome.record.traceback}")
    return outcome


def bare_steps(model: Model, data: Dataset, steps: int, device: torch.device) -> Callable[[], None]:
    """A function that takes cross-entropy steps on one resident batch, with no scoring: a lower bound on time.

    It uses a trial's precision, memory layout and optimiser.
    """
    network = model.build(data.shape, len(data.classes)).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    mean, sd = data.moments
    x, y = (torch.tensor(each, device=device) for each in ((data.train.x[:BATCH] - mean) / sd, data.train.y[:BATCH]))
    bf16 = uses_bf16("auto", device)

    def run() -> None:
        for _ in range(steps):
            optimiser.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                scores = network(x)
            cross_entropy(scores, y).backward()
            optimiser.step()
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    return run
