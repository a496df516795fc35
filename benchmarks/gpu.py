"""Check one GPU's numbers against a CPU's, and measure a trial's overhead and trials an hour at each share of it.

Exits 1 if a check fails.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import numpy as np
import torch

from gpu_checks import check
from measuring import show
from veilbench import Metric, Model
from veilbench.core.registry import registered
from veilbench.training.hardware import NoCudaError, device_name, uses_bf16
from veilbench.training.job import Job
from veilbench.training.loop import batch_slices
from veilbench.training.trainer import Trainer
from workloads import BATCH, bare_steps, images, trained, trial

PARTS = ("checks", "trial", "shares")
_LONGEST_START = 600


@dataclass(frozen=True)
class Size:
    items: int
    epochs: int
    models: tuple[str, ...]
    processes: tuple[int, ...]
    seconds: float
    """For how long each process starts new trials."""


FULL = Size(items=60_000, epochs=5, models=("mlp", "cnn2", "cnn5"), processes=(1, 2, 4, 8, 16), seconds=10)
SMALL = Size(items=1500, epochs=3, models=("mlp",), processes=(1, 2), seconds=1)


class Stopwatch(Metric):
    """A metric whose value is the time at which an epoch ended. The device has finished by then."""

    def from_scores(self, scores: np.ndarray, y: np.ndarray) -> float:
        return time.perf_counter()


def new_trainer(device: torch.device) -> Trainer:
    """A trainer that is set up as in a campaign's worker with one CPU."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    trainer = Trainer(device, must_use_cuda=device.type == "cuda")
    trainer.warm_up()
    return trainer


def against_bare_steps(trainer: Trainer, name: str, size: Size, compiled: bool) -> None:
    """Time a trial's epochs, scoring included, against bare steps. The first, which compiles, is left out."""
    data, model = images(size.items), registered(Model)[name]()
    for compile in (False, True)[: 1 + compiled]:
        job = Job(trial(data, model, epochs=size.epochs), metrics={"ended": Stopwatch()}, compile=compile)
        record = trained(trainer, job, data).record
        epoch = statistics.median(np.diff(record.metrics["ended"]))
        bare, ends = bare_steps(model, data, len(batch_slices(record.items["train"], BATCH)), trainer.device), []
        for _ in range(size.epochs):
            bare()
            ends.append(time.perf_counter())
        title = f"{name}, compiled" if compile else name
        show(f"{title}: seconds for a first trial of {size.epochs} epochs", record.seconds)
        show(f"{title}: seconds an epoch", epoch)
        show(f"{title}: times the bare steps", epoch / statistics.median(np.diff(ends)))


def _throughputs(device: torch.device, size: Size, barrier: Barrier) -> list[float]:
    """One process's trials a second, for each model."""
    try:
        trainer, data, throughputs = new_trainer(device), images(size.items), []
        for name in size.models:
            model = registered(Model)[name]()
            trained(trainer, Job(trial(data, model, epochs=1)), data)
            job, done = Job(trial(data, model, epochs=size.epochs)), 0
            barrier.wait(_LONGEST_START)
            start = time.perf_counter()
            while not done or time.perf_counter() - start < size.seconds:
                trained(trainer, job, data)
                done += 1
            barrier.wait()  # all are timed to the last one's end: it had the device to itself for a while
            throughputs.append(done / (time.perf_counter() - start))
    except Exception:
        barrier.abort()
        raise
    return throughputs


def at_each_share(device: torch.device, size: Size) -> None:
    """Print the trials an hour when 1, 2, 4 and more processes share the device."""
    context, cpus = multiprocessing.get_context("spawn"), os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cpus = len(os.sched_getaffinity(0))
    for processes in (count for count in size.processes if count <= cpus):
        with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
            barrier = manager.Barrier(processes)
            futures = [pool.submit(_throughputs, device, size, barrier) for _ in range(processes)]
            if errors := [error for future in futures if (error := future.exception())]:
                raise ExceptionGroup(f"a share of 1/{processes} failed", errors)
        for name, throughput in zip(size.models, np.sum([future.result() for future in futures], 0), strict=True):
            print(f"{name}: trials an hour at a share of 1/{processes}: {3600 * throughput:.0f}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", choices=("cuda", "cpu"), default="cuda", help="CUDA_VISIBLE_DEVICES chooses the GPU"
    )
    parser.add_argument("--small", action="store_true", help="few items, one model and two shares: enough for a CPU")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    device, size = torch.device(arguments.device), SMALL if arguments.small else FULL
    try:
        trainer = new_trainer(device)
    except NoCudaError as error:
        parser.error(f"{error}. To try the benchmark on a CPU, pass --device cpu --small")
    precision = "bf16" if uses_bf16("auto", device) else "fp32"
    print(f"{device_name(device)} ({device.type}), torch {torch.__version__}, {precision}, {size.items} images")
    failed = check(device, arguments.compile) if "checks" in arguments.parts else []
    if "trial" in arguments.parts:
        for name in size.models:
            against_bare_steps(trainer, name, size, arguments.compile)
    if "shares" in arguments.parts:
        at_each_share(device, size)
    if failed:
        print(f"These checks failed: {'; '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
