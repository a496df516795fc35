"""Writing CSV in which no cell can run as a spreadsheet's formula."""

import csv
import io
from collections.abc import Iterable, Sequence

from veilbench.core.csv_text import guard


def as_csv(rows: Iterable[Sequence[str]], encoding: str = "utf-8") -> bytes:
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        # Where a spreadsheet splits at semicolons or tabs, what follows one in a bare cell would start a new cell.
        risky = any(mark in cell for cell in row for mark in ";\t\r")
        (quoting if risky else plain).writerow(map(guard, row))
    return text.getvalue().encode(encoding)
