"""Warnings about new items that are unlike the training items, whose predictions would look as sure as any others."""

from collections.abc import Sequence

import numpy as np

from veilbench.core.messages import log
from veilbench.data.spelling import quoted
from veilbench.data.tabular.coding import Code, Column, is_empty
from veilbench.data.tabular.grid import Grid
from veilbench.inspection.scales import ends, sample

_FAR = 4
"""How many training SDs from the training mean count as far."""
_ENOUGH = 10
_NARROWER = 20
_FAINTER = 10
"""How many times narrower than training's a range must be for a warning. 12-bit pixels in 16-bit files give 16."""


def _is_elsewhere(values: np.ndarray, code: Code) -> bool:
    """Whether a numeric column's bulk lies away from, or is far narrower than, that of the training column."""
    if abs(np.median(values) - code["mean"]) > _FAR * code["sd"]:
        return True
    if "spread" not in code or len(values) < _ENOUGH:
        return False
    (low, high), (_, bottom, top, _) = np.percentile(values, [20, 80]), code["spread"]
    shrunk = _NARROWER * np.ptp(values) < top - bottom and len(np.unique(values)) >= _ENOUGH
    return bool(high < bottom or low > top or shrunk)


def check_column(grid: Grid, column: Column, code: Code) -> None:
    """Warn if a column is empty, seems to be in another unit than in training, or has outliers."""
    about, values = f"the column {quoted(column.name)}", column.values
    if not len(grid):
        return
    if is_empty(column, code):
        log.warning("%s: %s is empty, so every row is predicted without it", grid.source, about)
    elif column.levels is not None:
        return
    elif _is_elsewhere(given := values[~np.isnan(values)], code):
        log.warning(
            "%s: %s is typically %.4g, but was %.4g ± %.4g in training. Is it in the same unit?",
            *(grid.source, about, np.median(given), code["mean"], code["sd"]),
        )
    elif column.unit and code.get("unit") == "":
        log.warning("%s: %s is in %s, but showed no unit in training. Is it the same?", grid.source, about, column.unit)
    elif "spread" in code:
        low, *_, high = code["spread"]
        if (far := (values < 2 * low - high) | (values > 2 * high - low)).any():
            log.warning(
                "%s: %s has %.4g, far outside training's %.4g to %.4g; %d row(s) are like this",
                *(grid.at(far.argmax()), about, values[far.argmax()], low, high, far.sum()),
            )


def check_rows(grid: Grid, columns: Sequence[Column]) -> None:
    """Warn of rows that have no value in any of the model's columns."""
    empty = np.ones(len(grid), bool)
    for column in columns:
        gaps = np.array([not level for level in column.levels or ()], bool)
        empty &= np.isnan(column.values) if column.levels is None else gaps[column.values]
    if empty.any():
        log.warning(
            "%s has no value in any of the model's columns, so its prediction says nothing; %d row(s) are like this",
            *(grid.at(empty.argmax()), empty.sum()),
        )


def check_values(x: np.ndarray, trained: Sequence[float] | None, mean: Sequence[float], sd: Sequence[float]) -> None:
    """Warn if images or arrays are on another scale than the training range `trained`, or than `mean` and `sd`."""
    if not len(x):
        return
    values = sample(x)
    low, high = ends(values)
    if trained and (width := trained[1] - trained[0]):
        outside = ((values < trained[0] - width / 4) | (values > trained[1] + width / 4)).mean() > 0.05
        if outside or ((x.ndim > 2 or len(x) >= _ENOUGH) and _FAINTER * (high - low) < width):
            log.warning(
                "The items' values run from %.4g to %.4g, but ran from %.4g to %.4g in training. Are they on the"
                " same scale?",
                *(low, high, *trained),
            )
            return
    if x.ndim == 2 and len(x) >= _ENOUGH and len(mean) == x.shape[1]:
        middle = np.median(values, 0)
        if (far := np.abs(middle - mean) > _FAR * np.array(sd)).any():
            log.warning(
                "The column %d (counted from 0) is typically %.4g, but was %.4g ± %.4g in training. Is it in the"
                " same unit?",
                *(i := int(far.argmax()), middle[i], mean[i], sd[i]),
            )
