"""Reading new items to classify, in the way that the training data was read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from veilbench.core.errors import CampaignError
from veilbench.core.files import user_path
from veilbench.core.messages import log
from veilbench.core.text import is_unicode
from veilbench.data.arrays import as_inputs, read_items
from veilbench.data.images import pictures
from veilbench.data.tabular.coding import columns_like, encode
from veilbench.data.tabular.formats import from_frame
from veilbench.data.tabular.grid import Grid
from veilbench.data.tabular.missing import without_codes
from veilbench.data.tabular.numbers import Decimal, NumberReader
from veilbench.data.tabular.reading import Layout, read_table
from veilbench.inference.ranges import check_column, check_rows

Items: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame | np.ndarray
Read = tuple[list[str], np.ndarray]
"""The ids, and the items as a dataset would hold them."""


def _numbered(x: np.ndarray) -> Read:
    return [str(number) for number in range(1, len(x) + 1)], x


def _path(items: Items) -> Path | None:
    if not isinstance(items, str | os.PathLike):
        return None
    if not os.path.exists(path := user_path(Path(items))):  # noqa: PTH110 (pathlib's raises on too long a name)
        raise CampaignError(f"{path} does not exist")
    return path


def _like_headless(grid: Grid, names: list[str], label: str | None) -> Grid:
    """Name a headerless table's columns by position. It must have the training table's, with or without the label."""
    for expected in (names, [name for name in names if name != label]):
        if len(grid.names) == len(expected):
            return replace(grid, names=expected)
    raise CampaignError(
        f"{grid.source} has {len(grid.names)} columns, but the training table had {len(names)}, with no header. Give"
        " the same ones in the same order, with or without the label"
    )


def from_table(
    items: Items,
    preprocessing: Mapping[str, Any],
    id_column: str | None,
    sheet: str | None,
    decimal: str | None,
    layout: Layout | None = None,
) -> Read:
    codes, key = preprocessing["columns"], id_column or preprocessing["id"]
    headless, delimiter = preprocessing.get("headless"), Layout(delimiter=preprocessing.get("delimiter")).delimiter
    if decimal not in (None, ".", ","):
        raise CampaignError(f"the decimal mark is '.' or ',', not {decimal!r}")
    if isinstance(items, pd.DataFrame):
        grid = from_frame(items)
    elif (path := _path(items)) and not path.is_dir():
        layout = replace(layout or Layout(), header=not headless, likely=(delimiter,) if delimiter else ())
        trained_in = preprocessing.get("encoding")
        if not layout.encoding and trained_in and not is_unicode(trained_in):
            layout = replace(layout, encoding=trained_in)
        if headless:
            layout = replace(layout, delimiter=layout.delimiter or delimiter)
        grid = read_table(path, [key, *(code["column"] for code in codes)], sheet, layout)
    else:
        raise CampaignError("this model was trained on a table; give it a table's file or a DataFrame")
    grid = _like_headless(grid, **headless) if headless else grid
    grid = without_codes(grid, preprocessing.get("missing"), spared=[key])
    columns = columns_like(NumberReader(grid, cast(Decimal | None, decimal), preprocessing.get("decimal")), codes)
    for column, code in zip(columns, codes, strict=True):
        check_column(grid, column, code)
    check_rows(grid, columns)
    x = encode(columns, codes, np.ones(len(grid), bool), grid.source)
    if (position := grid.position(key) if id_column else grid.find(key)) is not None:
        return grid.texts(position), x
    if key != "id":
        log.warning("%s has no column %r, so its rows are numbered from 1", grid.source, key)
    return _numbered(x)


def from_images(items: Items, size: int, span: pictures.Span | None = None) -> Read:
    path = _path(items)
    if isinstance(items, np.ndarray) or (path and path.suffix.lower() in (".npy", ".npz")):
        ids, x = from_arrays(items, (3, size, size))
        if x.dtype != np.uint8 and (x.min() < 0 or 0 < x.max() <= 1):
            raise CampaignError(f"this model takes pixels from 0 to 255, not from {x.min():g} to {x.max():g}")
        return ids, x
    if path and path.is_dir():
        files = pictures.image_ids(path)
        return list(files), pictures.decode(list(files.values()), size, span)
    if path and path.suffix.lower() in pictures.SUFFIXES:
        return [path.name], pictures.decode([path], size, span)
    if isinstance(items, list | tuple) and items:
        return list(map(str, items)), pictures.decode([user_path(Path(item)) for item in items], size, span)
    raise CampaignError("this model was trained on images; give it an image, or a folder of them")


def from_arrays(items: Items, shape: tuple[int, ...]) -> Read:
    path = _path(items)
    try:
        given = read_items(path) if path else np.asarray(items)
    except CampaignError:
        raise
    except ValueError:
        raise CampaignError("the items are not all of one shape") from None
    x = as_inputs(given, str(path or "the array"))
    if x.shape[1:] != shape:
        raise CampaignError(f"{path or 'the array'} has items of shape {x.shape[1:]}, but the model takes {shape}")
    return _numbered(x)
