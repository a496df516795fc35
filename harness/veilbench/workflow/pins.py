"""Pinning the versions that a cluster's nodes install, so that a worker added later gets the same as the head."""

from importlib.metadata import PackageNotFoundError, version

from veilbench.core.files import configs_folder

_HEADING = "# What every node installs: the versions on the machine that ran `veilbench init`.\n"


def pinned(package: str) -> str:
    """The installed version, with a build suffix such as +cu126. +cpu is dropped, so that nodes can use GPUs."""
    return version(package).removesuffix("+cpu")


def torch_build() -> str:
    """The installed torch's build suffix, such as "cu126"; empty for the default build."""
    return pinned("torch").partition("+")[2]


def _line(tested: str) -> str:
    package = tested.partition("==")[0]
    try:
        return f"{package}=={pinned(package)}\n"
    except PackageNotFoundError:
        return f"{tested}\n"


def constraints() -> str:
    """The project's `constraints.txt`, with this environment's version of each package that it has."""
    lines = (configs_folder() / "constraints.txt").read_text(encoding="utf-8").splitlines()
    return _HEADING + "".join(_line(line) for line in lines if line and not line.startswith("#"))
