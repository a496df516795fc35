"""Starting a private Ray's workers as forks of one process, so that none spends seconds importing torch.

Ray has no such switch. It takes a sixth off a small campaign.
"""

import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

_PROGRAM = str(Path(__file__).with_name("fork_server.py"))
_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
"""The device files of NVIDIA's, AMD's and WSL's GPU drivers."""


class ForkServer:
    """Starts and ends the process of `fork_server.py`, which imports torch at once, and Ray after `serve`."""

    def __init__(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", _PROGRAM],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"OMP_NUM_THREADS": "1", **os.environ},  # as Ray sets it for a worker of one CPU
                process_group=0,  # Ctrl-C is the driver's to handle
            )

    def serve(self, folder: str) -> str:
        """Returns the shell words that Ray is to run in place of Python. `folder` must be this user's alone."""
        from veilbench.cluster.fork_server import send

        address = str(Path(folder, "forks"))
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            with suppress(OSError):  # if it has died, each worker starts afresh
                send(self._control, {"OMP_NUM_THREADS": "1", **os.environ}, [listener.fileno()])
        return shlex.join([sys.executable, "-P", "-S", _PROGRAM, address])

    def close(self) -> None:
        if self._process.poll() is None:
            for fork in psutil.Process(self._process.pid).children():
                with suppress(psutil.Error):
                    fork.kill()
                    fork.wait(5)
            self._process.kill()
            self._process.wait()
        self._control.close()


_early: ContextVar[list[ForkServer] | None] = ContextVar("early", default=None)


def _can_fork() -> bool:
    """True on Linux with no GPU. Neither macOS's libraries nor a started GPU driver survive a fork."""
    return sys.platform == "linux" and not any(map(os.path.exists, _GPU_DEVICES))


@contextmanager
def head_start() -> Iterator[None]:
    """Let a server import torch on another CPU while the caller still does, for the next `fork_server` to take."""
    servers = [ForkServer()] if _can_fork() else []
    token = _early.set(servers)
    try:
        yield
    finally:
        _early.reset(token)
        for unused in servers:
            unused.close()


@contextmanager
def fork_server(cpus_each: float) -> Iterator[ForkServer | None]:
    """A fork server, or None if workers must start afresh, as with several CPUs each: NumPy sets threads on import."""
    early = _early.get() or []
    if cpus_each > 1 or not _can_fork():
        while early:
            early.pop().close()
        yield None
        return
    server = early.pop() if early else ForkServer()
    try:
        yield server
    finally:
        server.close()
