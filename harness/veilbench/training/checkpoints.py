"""Saving a trial's state as bytes that are safe to load, with a hash that detects damage or the wrong trial."""

import hashlib
import io
import pickle
from typing import Any

import torch
from torch import nn

from veilbench.training.hardware import uses_bf16
from veilbench.training.job import Checkpoint, Job
from veilbench.training.learners import Learner
from veilbench.training.spec import digest
from veilbench.version import __version__

_SEAL_BYTES = hashlib.sha256().digest_size
_MODULE_ATTRIBUTES = frozenset(vars(nn.Module()))


def _seal(job: Job, device: torch.device, content: bytes | memoryview) -> bytes:
    """A hash of the content, and of everything that must be the same for the trial to resume from it."""
    kept = [job.keep, job.keep_epoch, sorted(job.metrics)]
    arithmetic = [__version__, device.type, uses_bf16(job.spec.train.precision, device), job.compile]
    sha = hashlib.sha256(digest([job.pruned_key, kept, arithmetic]).encode())
    sha.update(content)
    return sha.digest()


def sealed(job: Job, device: torch.device, epoch: int, state: dict[str, Any]) -> Checkpoint:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return Checkpoint(job.spec.key, epoch, _seal(job, device, buffer.getbuffer()) + buffer.getbuffer())


def unsealed(job: Job, device: torch.device, checkpoint: Checkpoint) -> dict[str, Any]:
    """A checkpoint's state, on the CPU. Raises if it is damaged, is another job's, or holds anything but data."""
    seal, content = checkpoint.state[:_SEAL_BYTES], checkpoint.state[_SEAL_BYTES:]
    if seal != _seal(job, device, content):
        raise ValueError("it is damaged, or was taken for another job, device or precision")
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


class _ValuePickler(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return id(value) if callable(value) or isinstance(value, nn.Parameter) else None


def unsaved_state(learner: Learner) -> bytes:
    """A hash of what no checkpoint holds: the plain attributes of the method and of the network's modules."""
    values = [*vars(learner.method).items(), *(learner.method.__pydantic_private__ or {}).items()]
    for module in nn.ModuleList(learner.modules()).modules():
        values += [item for item in vars(module).items() if item[0] not in _MODULE_ATTRIBUTES]
    buffer = io.BytesIO()
    for value in values:
        try:
            _ValuePickler(buffer).dump(value)
        except (pickle.PicklingError, AttributeError, RuntimeError, TypeError):
            buffer.write(repr(value).encode())
    return hashlib.sha256(buffer.getbuffer()).digest()
