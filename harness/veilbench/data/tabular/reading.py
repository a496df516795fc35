"""Reading a table from CSV, TSV, xlsx or Parquet, with whatever people put above, below and beside it."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilbench.core.errors import BadKeyError, CampaignError, suggest
from veilbench.core.messages import log
from veilbench.data.spelling import Index, heading, quoted, some
from veilbench.data.tabular import delimited, workbook
from veilbench.data.tabular.clutter import without_clutter
from veilbench.data.tabular.delimited import Rows
from veilbench.data.tabular.grid import LIKE_THOUSANDS, Grid, check_size, tidy, trimmed

MOST_BYTES = 4 << 30
_HEADER_WITHIN = 100
_CELLS_AT_ONCE = 50_000
DELIMITER_FORMS = f"Write `delimiter: ' '` for one space, or `delimiter: '{delimited.BLANKS}'` for any number"


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file's form, in the campaign keys of the same names, and what to try otherwise."""

    encoding: str | None = None
    delimiter: str | None = None
    header: bool = True
    skip_rows: int = 0
    likely: tuple[str, ...] = ()
    """Delimiters to try beside the usual ones."""
    likely_encoding: str | None = None
    """The encoding to assume, in place of a guess, for a file that is not Unicode."""

    def __post_init__(self) -> None:
        if self.delimiter == r"\t":
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter not in (None, delimited.BLANKS) and not re.fullmatch(r'[^"\r\n]', self.delimiter or ""):
            raise BadKeyError("delimiter", f"give one character, not {self.delimiter!r}. {DELIMITER_FORMS}")
        if self.skip_rows < 0:
            raise BadKeyError("skip_rows", f"give 0 or more rows to skip, not {self.skip_rows}")


_USUAL = Layout()


@dataclass(frozen=True, order=True)
class _Header:
    """A row that may be the header. The greater of two is the likelier."""

    hits: int
    """How many of the wanted names it has. With no header, whether every row is split into cells."""
    width: int
    line: int
    names: tuple[str, ...]
    row_names: bool = False
    """Whether each row has a first cell of its own that the header lacks."""


def _header(rows: Rows, wanted: Sequence[str], layout: Layout) -> _Header:
    """Find the header: the first row with most of the wanted names, preferring a wide row to a narrow title."""
    sample = []
    with suppress(CampaignError):  # under the wrong delimiter; under the right one it is raised again later
        for line, row in islice(rows, _HEADER_WITHIN):
            sample.append((line, tuple(map(tidy, row))))
    keys = {heading(name) for name in wanted if layout.header}
    headers = [
        _Header(len(keys & set(map(heading, names))), sum(map(bool, names)), line, names)
        for line, names in sample
        if any(names)
    ]
    if not headers:
        return _Header(0, 0, 0, ())
    widest = max(header.width for header in headers)
    if not layout.header:
        cells = [len(header.names) for header in headers]
        return _Header(min(cells) > 1, widest, 0, numbered(max(cells)))
    best = max(headers, key=lambda header: (header.hits, header.width > widest / 2))
    below = [header.names for header in headers if header.line > best.line]
    one_more = {len(names) for names in below} == {len(best.names) + 1} and any(names[-1] for names in below)
    return replace(best, row_names=one_more and len({names[0] for names in below}) == len(below))


def numbered(columns: int) -> tuple[str, ...]:
    """The names of columns that have no header."""
    return tuple(str(number) for number in range(1, columns + 1))


def _too_many(header: _Header, delimiter: str) -> str:
    if header.row_names:
        return f"If each row starts with a row name, as R writes them, state the `delimiter` ({json.dumps(delimiter)})"
    if len(header.names) == 1 or delimiter == " ":
        return f"Is the `delimiter` right? {DELIMITER_FORMS}"
    return f"Put quotes around any cell that holds {delimiter!r}"


def _body(rows: Rows, header: _Header, source: str, delimiter: str | None, skip: int) -> Grid:
    rows = (each for each in rows if each[0] > header.line)
    skipped = sum(1 for _ in islice((row for _, row in rows if any(map(tidy, row))), skip))
    width, count = len(header.names), 0
    above = f"the header on line {header.line} has" if header.line else "the first rows have"
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines, short = [np.zeros(0, np.int64)], []
    named = max((i + 1 for i, name in enumerate(header.names) if name), default=0)
    while part := list(islice(rows, max(100, _CELLS_AT_ONCE // max(1, width)))):
        for line, row in part:
            if len(row) != width:
                if delimiter and any(map(tidy, row[width:])):
                    raise CampaignError(
                        f"{source}, line {line} has {len(row)} cells, but {above} {width}."
                        f" {_too_many(header, delimiter)}"
                    )
                if delimiter and len(row) < named and any(map(tidy, row)):
                    short.append(line)
                row[:] = row[:width] + [""] * (width - len(row))
        count += len(part)
        check_size(source, count, width)
        lines.append(np.array([line for line, _ in part]))
        for chunk, cells in zip(chunks, zip_longest(*(row for _, row in part)), strict=True):
            chunk.append(trimmed(pa.array(cells, pa.string())))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    grid = without_clutter(
        Grid(source, header.names, columns, np.concatenate(lines), delimiter, skipped), headed=header.line > 0
    )
    if len(kept := grid.lines[np.isin(grid.lines, short)]):
        log.warning(
            "%s, line %d has fewer cells than the header (%d lines do); the last columns count as empty there",
            *(source, kept[0], len(kept)),
        )
    return grid


def _delimited(content: bytes, path: Path, wanted: Sequence[str], layout: Layout) -> Grid:
    encoding = layout.encoding
    if not encoding and layout.likely_encoding and delimited.may_be_in(content, layout.likely_encoding):
        encoding = layout.likely_encoding
        log.info("%s is not UTF-8, so it is read as %s, like the training table", path, encoding)
    content = delimited.as_utf8(content, path, encoding)
    rows = partial(delimited.rows, content, path=path)
    marks = [layout.delimiter] if layout.delimiter else [*delimited.delimiters(content), *layout.likely]
    headers = {mark: _header(rows(mark), wanted, layout) for mark in marks}
    mark = max(headers, key=lambda mark: (headers[mark].hits, headers[mark].width))
    if not layout.header and len(rivals := [each for each in headers if headers[each].hits]) > 1:
        raise CampaignError(
            f"{path} has no header, and its rows could be split at {' or at '.join(map(repr, rivals))}. Name the"
            " `delimiter` (--delimiter in a command)"
        )
    header = headers[mark]
    if header.row_names and mark in (layout.delimiter, *layout.likely):
        header = replace(header, names=("", *header.names))
    check_size(path, max(content.count(b"\n"), content.count(b"\r")) - header.line, len(header.names))
    return _body(rows(mark), header, str(path), mark, layout.skip_rows)


def _workbook(content: bytes, path: Path, wanted: Sequence[str], sheet: str | None, layout: Layout) -> Grid:
    sheets: dict[str, Callable[[], Rows]] = workbook.sheets(content, path)
    names = list(sheets)
    if sheet is not None and not (names := [names[i] for i in Index(names).find(sheet)]):
        raise CampaignError(f"{path} has no sheet {quoted(sheet)}. {suggest(sheet, sheets)}")
    if not names:
        raise CampaignError(f"{path} has no visible sheet")
    headers = {name: _header(sheets[name](), wanted, layout) for name in names}
    best = max(names, key=lambda name: (headers[name].hits, headers[name].width))
    rivals = [name for name in names if headers[name].hits == headers[best].hits > 0 and headers[name].width > 1]
    if len(rivals) > 1:
        raise CampaignError(
            f"{path}: the sheets {some(rivals)} could each be the table. Name one with `sheet` (--sheet in a"
            " command), or save it as a file of its own"
        )
    return _body(
        sheets[best](), headers[best], f"{path} [{best}]" if len(sheets) > 1 else str(path), None, layout.skip_rows
    )


def from_arrow(table: pa.Table, source: str) -> Grid:
    """A grid of an Arrow table's columns as text, which keeps floats exactly. Nested columns are left out."""
    check_size(source, table.num_rows, table.num_columns)
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            cells = trimmed(column.cast(pa.large_string()).fill_null(""))
            stored = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
            columns.append(pc.replace_substring_regex(cells, LIKE_THOUSANDS, r"\10") if stored else cells)
            names.append("" if name.startswith("__index_level_") else tidy(name))
        except pa.ArrowException:
            log.warning("%s: the column %s holds %s, so it is left out", source, quoted(name), column.type)
    return Grid(source, names, columns, np.arange(1, table.num_rows + 1))


def _from_series(name: str, column: Any) -> pa.Array:
    try:
        return pa.array(column.astype("string") if column.dtype == object else column, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise CampaignError(
            f"the DataFrame's column {quoted(name)} holds {column.dtype}, which cannot be read. Convert it to plain"
            " real numbers or to text, or drop it"
        ) from error


def from_frame(frame: Any) -> Grid:
    """A pandas DataFrame as a grid. A named index becomes a column."""
    frame = frame.reset_index() if frame.index.name and frame.index.name not in frame.columns else frame
    columns = [_from_series(str(name), column) for name, column in frame.items()]
    return from_arrow(pa.table(columns, names=list(map(str, frame.columns))), "the DataFrame")


def _parquet(content: bytes, path: Path) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_size(path, file.metadata.num_rows, file.metadata.num_columns)
        size = sum(file.metadata.row_group(i).total_byte_size for i in range(file.metadata.num_row_groups))
        if size > MOST_BYTES:
            raise CampaignError(f"{path} unpacks to {size >> 20:,} MiB; the limit is {MOST_BYTES >> 20:,} MiB")
        return from_arrow(file.read(), str(path))
    except (pa.ArrowException, OSError) as error:
        raise CampaignError(f"{path} is not a whole Parquet file ({error})") from error


def read_table(path: Path, wanted: Sequence[str], sheet: str | None = None, layout: Layout = _USUAL) -> Grid:
    """Read a table, whose format is told by its content and not its suffix. `wanted` names help to find the header."""
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise CampaignError(f"{path} holds {size >> 20:,} MiB; the limit is {MOST_BYTES >> 20:,} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise CampaignError(f"{path} cannot be read: {error.strerror}") from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise CampaignError(f"{path} is an old .xls workbook, or has a password. Save it as plain .xlsx or as CSV")
    if content.startswith(b"PK\x03\x04"):
        grid = _workbook(content, path, wanted, sheet, layout)
    elif content.startswith(b"PAR1") and b"\0" in content:
        grid = _parquet(content, path)
        names = grid.names if layout.header else numbered(len(grid.names))
        grid = replace(grid.rows(grid.lines > layout.skip_rows), names=names, passed_over=layout.skip_rows)
    else:
        grid = _delimited(content, path, wanted, layout)
    if not len(grid):
        raise CampaignError(f"{path} has no rows below its header" if grid.names else f"{path} is empty")
    return grid
