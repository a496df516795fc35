"""Drawing confusion and transition matrices side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from veilbench.analysis.figures.figure import Matrix
from veilbench.analysis.figures.plots import WIDTH, wrapped
from veilbench.analysis.words import printable

_GAP = 0.14
_LONGEST_CLASS = 18
_SMALLEST_CELL = 0.1
"""The side, in inches, of the smallest cell that has room for text."""


def _darkest(matrix: Matrix) -> float:
    """The top of the colour scale. Labels spread over many classes, and would all be pale on a scale to 100."""
    return float(2 * np.ceil(np.nanmax(matrix.shares, initial=1) / 2 - 1e-9)) if matrix.columns else 100


def _matrix(axes: Axes, matrix: Matrix, x: float, y: float, side: float, darkest: float) -> None:
    """Draw one matrix with its top left corner at (x, y)."""
    shares = np.array(matrix.shares)
    edges, cell = np.linspace(0, side, len(shares) + 1), side / len(shares)
    axes.pcolormesh(x + edges, y + edges, shares, cmap="Blues", vmin=0, vmax=darkest, rasterized=len(shares) > 30)
    axes.plot(x + side * np.array([0, 1, 1, 0, 0]), y + side * np.array([0, 0, 1, 1, 0]), color="0.6", linewidth=0.5)
    if cell >= _SMALLEST_CELL:
        # A large matrix prints only what stands out; the CSV file has the rest.
        shown = shares >= (0 if len(shares) <= (12 if matrix.columns else 5) else 9.5 * (darkest / 100))
        for i, j in zip(*(shown | np.diag(shares.diagonal() >= 0)).nonzero(), strict=True):
            colour, size = (
                "white" if shares[i, j] > 0.6 * darkest else "black",
                min(7.5, cell * (36 if shares[i, j] >= 99.5 else 44)),
            )
            axes.text(
                x + (j + 0.5) * cell,
                y + (i + 0.53) * cell,
                "<1" if matrix.columns and 0 < shares[i, j] <= 0.5 else f"{shares[i, j]:.0f}",
                color=colour,
                size=size,
                ha="center",
                va="center",
            )


def _short(names: Sequence[str]) -> list[str]:
    return [name if len(name) <= _LONGEST_CLASS else f"{name[: _LONGEST_CLASS - 1]}…" for name in map(printable, names)]


def draw_matrices(panels: Sequence[Matrix], across: int, top: float) -> Canvas:
    """Draw all panels on one pair of axes, in inches from the top left, which is several times faster than one each."""
    names, columns = _short(panels[0].classes), _short(panels[0].columns or panels[0].classes)
    margin = 0.32 + 0.062 * max(map(len, names + columns))
    side = min((WIDTH - margin - 0.6) / across - _GAP, max(1.5, 0.2 * len(names)))
    cell, darkest = side / len(names), max(map(_darkest, panels))
    upright = 0.062 * max(map(len, columns)) < cell
    titles = [wrapped(panel.title, side + _GAP / 2) for panel in panels]
    above = 0.12 + 0.14 * max(1 + title.count("\n") for title in titles)
    rows, labels = -(-len(panels) // across), 0.18 if upright else margin - 0.22
    width = max(margin + across * (side + _GAP) + 0.6, 3.5 if top else 0)
    height = top + rows * (above + side) + labels + 0.24
    canvas = Canvas(figsize=(width, height))
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    step = int(np.ceil(_SMALLEST_CELL / cell))
    # Counted back from the hidden class, which is always named.
    ticks = [((k + 0.5) * cell, names[k], columns[k]) for k in range(len(names) - 1, -1, -step)]
    for i, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        x, y = margin + i % across * (side + _GAP), top + above + i // across * (above + side)
        _matrix(axes, panel, x, y, side, darkest)
        axes.text(x + side / 2, y - 0.04, title, ha="center", va="bottom")
        for at, name, column in ticks:
            if i % across == 0:
                axes.text(x - 0.04, y + at, name, size=6.5, ha="right", va="center")
            if i + across >= len(panels):
                axes.text(
                    x + at, y + side + 0.04, column, size=6.5, ha="center", va="top", rotation=0 if upright else 90
                )
    right = margin + across * (side + _GAP)
    axes.text(0.12, top + (above + rows * (above + side)) / 2, "True class", rotation=90, ha="center", va="center")
    below = "Label" if panels[0].columns else "Predicted class"
    axes.text((margin + right - _GAP) / 2, height - 0.06, below, ha="center", va="bottom")
    bar = canvas.add_axes((right / width, 1 - (top + above + side) / height, 0.08 / width, side / height))
    canvas.colorbar(axes.collections[0], bar, ticks=[0, darkest / 2, darkest], label="% of true class")
    return canvas
