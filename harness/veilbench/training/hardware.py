"""The hardware and the library versions that a trial runs on."""

import platform
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import torch

from veilbench.training.faults import one_line
from veilbench.version import __version__


class NoCudaError(RuntimeError):
    """A process that was given a GPU cannot train on it."""


def require_cuda(device: torch.device) -> None:
    """Raise `NoCudaError` unless a kernel runs on the device. `is_available` can be true although none does."""
    start = f"{platform.node()} was given a GPU, but"
    if device.type != "cuda":
        raise NoCudaError(f"{start} its device is {device.type}, and only NVIDIA's CUDA counts as a GPU")
    try:
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the first
        raise NoCudaError(f"{start} torch {torch.__version__} cannot use it ({one_line(error)})") from error


def has_native_bf16(device: torch.device) -> bool:
    """Whether the device computes in bf16 itself. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and "avx512_bf16" in _cpu_info()


def uses_bf16(precision: str, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_native_bf16(device))


@cache
def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text().split("\n\n")[0] if path.exists() else ""


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    named = re.search(r"model name\s*: (.*)", _cpu_info())
    return named[1] if named else platform.processor() or platform.machine()


@cache
def commit() -> str:
    """The commit of the checkout that veilbench runs from, or nothing if it is installed."""
    checkout = Path(__file__).resolve().parents[3]
    if not (checkout / ".git").exists() or not (checkout / "harness").is_dir():
        return ""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=checkout, capture_output=True, text=True, timeout=10).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def environment(device: torch.device, precision: str) -> dict[str, str]:
    return {
        "veilbench": __version__,
        "commit": commit(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "device": device.type,
        "hardware": device_name(device),
        "host": platform.node(),
        "precision": "bf16" if uses_bf16(precision, device) else "fp32",
        "threads": str(torch.get_num_threads()),
    }
