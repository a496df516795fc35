"""Finding equal items."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

Duplicates = Literal["keep", "drop"]
DROPPED = "item(s) equal to another"


def in_parts(rows: np.ndarray, x: np.ndarray) -> Iterator[np.ndarray]:
    """Split `rows` into chunks that each select a few million values of `x`, to bound the memory used."""
    step = max(1, (1 << 22) // max(1, x[:1].size))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def item_hashes(x: np.ndarray, y: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each of the `rows`, from its values and class. Hashes compare only within one process."""
    hashes = [np.zeros(0, np.int64)]
    for part in in_parts(rows, x):
        items = np.ascontiguousarray(x[part], np.float32).reshape(len(part), -1)
        hashes.append(np.fromiter(map(hash, items.view(f"V{items[0].nbytes}").ravel().tolist()), np.int64))
    return np.concatenate(hashes) + (0 if y is None else y[rows])


def firsts(*hashes: np.ndarray) -> np.ndarray:
    """A mask, over the concatenated hashes, of the first occurrence of each."""
    keep = np.zeros(sum(map(len, hashes)), bool)
    keep[np.unique(np.concatenate(hashes), return_index=True)[1]] = True
    return keep
