"""What is known of a node and its GPUs, and what a fault there means. It imports neither Ray nor torch."""

import re
import shlex

from pydantic import BaseModel

from veilbench.version import __version__

LOGICAL = "VEILBENCH_LOGICAL_GPUS"
"""Set to 1 on a node whose GPUs are only numbers given to Ray, as in tests. Its CPUs then do their work."""
_LEAST_DRIVER = {11: 450, 12: 525, 13: 580}
"""The oldest NVIDIA driver for each major version of CUDA. Without it, we could advise a torch that cannot run."""


class Stepped(BaseModel):
    """How a training step went on one device."""

    torch: str = ""
    torchvision: str = ""
    cuda: str | None = None
    """The version of CUDA that this torch was built for."""
    builds: dict[str, list[int]] = {}
    """By version of CUDA, the compute capabilities that this release of torch is built for: 75 is 7.5."""
    errors: dict[str, str]
    """The error in each precision; empty where the step was right."""
    name: str = ""
    native_bf16: bool = False
    free_bytes: int | None = None


class Gpu(BaseModel):
    """One GPU. All fields but `id` and `step` come from nvidia-smi."""

    id: str
    name: str = ""
    driver: str = ""
    capability: int | None = None
    free_bytes: int | None = None
    total_bytes: int | None = None
    exclusive: bool = False
    """Whether it takes only one process at a time."""
    step: Stepped | None = None


class Checkup(BaseModel):
    """The result of examining one node."""

    id: str = ""
    host: str
    cpus: float = 0
    memory_bytes: int = 0
    """Its free memory."""
    versions: dict[str, str] = {}
    gpus: list[Gpu] = []
    logical_gpus: bool = False
    cpu_step: Stepped | None = None
    cannot_compile: str = ""
    """What `resources.compile` lacks here, if anything."""
    faults: list[str] = []
    notes: list[str] = []


def skew(host: str, theirs: str | None, ours: str = __version__) -> str:
    """The message for a node whose version of veilbench is not the driver's."""
    has = f"veilbench {theirs}" if theirs else "no veilbench"
    return f"the node {host} has {has}, but the driver has {ours}. Install the same version on every node"


def _version(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split("."))


def _runs(driver: str, cuda: str) -> bool:
    return not driver or _version(driver)[0] >= _LEAST_DRIVER.get(_version(cuda)[0], 0)


def _has_kernels(capability: int | None, built: list[int]) -> bool:
    return capability is None or any(each // 10 == capability // 10 and each <= capability for each in built)


def _mend(gpu: Gpu, step: Stepped, python: str) -> str:
    """The line that installs a build of this torch that suits the card and its driver."""
    for_card = sorted(
        (cuda for cuda, built in step.builds.items() if _has_kernels(gpu.capability, built)), key=_version
    )
    if not for_card:
        return f"No build of torch {step.torch} has kernels for it: hide it with CUDA_VISIBLE_DEVICES, or use another"
    if not (suited := [cuda for cuda in for_card if _runs(gpu.driver, cuda) and cuda != step.cuda]):
        return f"Install NVIDIA's driver {_LEAST_DRIVER.get(_version(for_card[0])[0], 'at its latest')} or later"
    torch, torchvision = (version.partition("+")[0] for version in (step.torch, step.torchvision))
    return (
        f"To mend it, run there, and restart Ray: pip install uv && uv pip install --python {shlex.quote(python)}"
        f" --torch-backend=cu{suited[0].replace('.', '')} --reinstall-package torch --reinstall-package torchvision"
        f" torch=={torch} torchvision=={torchvision}"
    )


def gpu_fault(gpu: Gpu, python: str) -> str | None:
    """Why trials cannot use the GPU, and what to do; None if they can. bf16 counts only on a card that supports it."""
    if (step := gpu.step) is None:
        return None
    precision = "bf16" if step.native_bf16 and not step.errors["fp32"] else "fp32"
    if not (error := step.errors[precision]):
        return None
    subject, torch = f"GPU {gpu.id} ({gpu.name})" if gpu.name else f"GPU {gpu.id}", f"torch {step.torch}"
    if not step.torch:
        return f"{subject} cannot be checked: {error}"
    if step.cuda is None and "rocm" not in step.torch:
        return f"{subject} cannot be used, because {torch} is built without CUDA. {_mend(gpu, step, python)}"
    if (step.cuda and not _runs(gpu.driver, step.cuda)) or "driver on your system is too old" in error:
        driver = f"its driver {gpu.driver}".strip()
        if not gpu.driver and (found := re.search(r"found version (\d+)\d{3}\)", error)):
            # An old nvidia-smi may refuse our query. torch names the driver's CUDA, as 11040 for 11.4.
            gpu = gpu.model_copy(update={"driver": str(_LEAST_DRIVER.get(int(found[1]), 0))})
        return f"{subject}: {driver} is too old for {torch}, built for CUDA {step.cuda}. {_mend(gpu, step, python)}"
    built = step.builds.get(step.cuda or "")
    if "no kernel image" in error or (built and not _has_kernels(gpu.capability, built)):
        capability = f"compute capability {gpu.capability / 10:.1f}" if gpu.capability else "it"
        cause = f"{torch}, built for CUDA {step.cuda}, has no kernels for {capability}"
        return f"{subject}: {cause}. {_mend(gpu, step, python)}"
    if gpu.exclusive and "busy or unavailable" in error:
        return f"{subject} is in exclusive mode, and another process holds it; nvidia-smi shows which"
    if "out of memory" in error:
        return f"{subject} has too little free memory for one small step; nvidia-smi shows who holds it"
    if not gpu.driver:
        return (
            f"{subject} is counted by Ray, but neither nvidia-smi nor torch can reach it ({error}). Install NVIDIA's"
            " driver, or train on CPUs with --set resources.gpus=0"
        )
    return f"{subject} fails a training step in {precision}: {error}"
