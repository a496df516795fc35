"""A confusion matrix as a record holds it: as rows of counts or, with many classes, compressed."""

import base64
import zlib
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

MOST_PLAIN = 128
"""The most classes for which a matrix is stored as a list. Beyond that, its zeros would dwarf the record."""


def _cells(text: str) -> tuple[int, np.ndarray]:
    """The number of classes, and each test item's cell as true × classes + predicted, in order."""
    classes, _, content = text.partition(":")
    planes = np.frombuffer(zlib.decompress(base64.b64decode(content)), np.uint8).reshape(4, -1)
    return int(classes), planes.T.copy().view("<u4").cumsum(dtype=np.int64)


def _whole(text: str) -> str:
    """Return the text if it can be decoded, and else raise."""
    try:
        _cells(text)
    except zlib.error as error:
        raise ValueError("the matrix is damaged") from error
    return text


Confusion = list[list[int]] | Annotated[str, AfterValidator(_whole)]
"""Rows of counts, or the text `CLASSES:BASE64`.

BASE64 is the zlib stream of the differences between the test items' sorted cells, as 32-bit integers, with all the
lowest bytes first.
"""


def stored(matrix: np.ndarray) -> Confusion:
    """A confusion matrix in the form that a record holds."""
    if len(matrix) <= MOST_PLAIN:
        return matrix.tolist()
    cells = np.flatnonzero(matrix)
    steps = np.diff(np.repeat(cells, matrix.ravel()[cells]), prepend=0).astype("<u4")
    return f"{len(matrix)}:{base64.b64encode(zlib.compress(steps.view(np.uint8).reshape(-1, 4).T.tobytes())).decode()}"


def as_matrix(confusion: Confusion) -> np.ndarray:
    """A stored confusion matrix as counts: [true class, predicted class]."""
    if not isinstance(confusion, str):
        return np.array(confusion)
    classes, cells = _cells(confusion)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)
