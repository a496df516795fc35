"""Arrays that are slow to compute, kept in the user's cache folder."""

import uuid
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from veilbench.data.dataset import cache_folder


def cached(kind: str, digest: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """The array from the cache, or else computed and saved there. A damaged or read-only cache only costs time.

    `digest` must cover everything that the array depends on.
    """
    path = cache_folder() / kind / f"{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path, allow_pickle=False)
    array = compute()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may hold respondents' photos
        try:
            with partial.open("wb") as file:
                np.save(file, array)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return array
