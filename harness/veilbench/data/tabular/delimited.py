"""The cells of a CSV or TSV file. pyarrow parses it; this adds what it lacks for files that people have edited."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from veilbench.core.errors import BadKeyError, CampaignError
from veilbench.core.messages import log
from veilbench.core.text import encoding_of, is_unicode
from veilbench.data.tabular.grid import Cells, check_size, trimmed

BLANKS = r"\s+"
"""The delimiter of columns that are lined up with spaces or tabs."""
_LINE_END = r"\r\n|\r|\n"
_LONGEST_ROW = 16 << 20
_TALLEST_HEADER = 5000


class OpenQuoteError(CampaignError):
    def __init__(self, path: Path, line: int) -> None:
        self.line = line
        super().__init__(
            f'{path}, line {line}: a quote is opened and not closed. Close it, or write it as "" inside quotes'
        )


def decoded(content: bytes, path: Path, encoding: str | None = None) -> str:
    used = encoding_of(content, encoding)
    mend = 'Save it as "CSV UTF-8", or give its `encoding` (--encoding in a command), such as cp1251'
    try:
        "".encode(encoding or used)
        text = content.decode(used).rstrip("\0\x1a").replace("\ufeff", "")
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise CampaignError(f"{path}, line {line}: this is not text in the encoding {used}. {mend}") from None
    except (LookupError, ValueError):
        raise BadKeyError("encoding", f"{encoding!r} is no encoding; write one such as utf-8 or cp1251") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CampaignError(f"{path}, line {line}: a NUL byte is not text. Save the table as CSV, .xlsx or Parquet")
    if not encoding and not is_unicode(used):
        log.warning("%s is not Unicode, and is read as %s. If that garbles it: %s", path, used, mend)
    return text


def delimiters(text: str) -> str:
    """The delimiters to try: the one that Excel's `sep=` line declares, or else all the usual ones."""
    declared = re.match(r'"?sep=([,;\t|])"?[,;\t]*[\r\n]', text, re.IGNORECASE)
    return declared[1] if declared else ",;\t|"


def _checked_quotes(text: str, delimiter: str, path: Path) -> str:
    """Drop the spaces before opening quotes. Raises if an open quote would swallow rows, which pyarrow lets it do."""

    def checked(cell: re.Match[str]) -> str:
        if cell["inside"] is None:
            return cell[0]
        if re.search("[\r\n]", cell["inside"]) and (cell["after"] or not cell["closed"]):
            raise OpenQuoteError(path, len(re.findall(_LINE_END, text[: cell.start()])) + 1)
        return cell[0].lstrip(" ")

    ends, spaces = rf"{re.escape(delimiter)}\r\n", "" if delimiter == " " else " *"
    plain = rf'(?:(?:"[^"\r\n]*"|[^" {ends}][^{ends}]*|)[{ends}]){{1,1000}}'  # passed over in bulk, for speed
    quoted = rf'{spaces}"(?P<inside>[^"]*(?:""[^"]*)*)(?P<closed>"?)(?P<after>[^{ends}]?)'
    return re.sub(rf"(?<![^{ends}])(?:{plain}|{quoted})", checked, text) if '"' in text else text


def _parsed(text: str, delimiter: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows of `width` cells, and those of other lengths."""
    names, ragged = list(map(str, range(width))), []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(text.encode()),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW),
        csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table, ragged


def cells(text: str, delimiter: str, path: Path, width: int = 1) -> Cells:
    """Split the text into cells. Rows may have any length, but this is quickest if most have `width` cells."""
    if delimiter == BLANKS:
        text = re.sub(r'(?<!\S)((?:"[^"]*")+)|[ \t]+', lambda found: found[1] or " ", text)
        return cells(re.sub(r"(?<![^\r\n]) ", "", text), " ", path, width)
    if not delimiter.isascii():  # pyarrow splits at one byte
        found = cells(text.replace(delimiter, "\x1f"), "\x1f", path, width)
        return replace(found, columns=[pc.replace_substring(column, "\x1f", delimiter) for column in found.columns])
    try:
        table, ragged = _parsed(_checked_quotes(text + "\n", delimiter, path), delimiter, width)
    except pa.ArrowInvalid as error:
        raise CampaignError(f"{path} has a row longer than the limit of {_LONGEST_ROW >> 20} MiB ({error})") from error
    places, widths = np.array([row.number - 1 for row in ragged], int), np.full(len(table) + len(ragged), width)
    widths[places] = [row.actual_columns for row in ragged]
    check_size(path, len(widths), widest := max(width, int(widths.max())))
    if ragged:  # they are filled up, parsed again, and put back in their places
        filled = "".join(f"{row.text}{delimiter * (widest - row.actual_columns)}\n" for row in ragged)
        table = pa.concat_tables([table, _parsed(filled, delimiter, widest)[0]], promote_options="default")
        table = table.take(np.r_[np.delete(np.arange(len(widths)), places), places].argsort())
    columns, heights = [column.fill_null("") for column in table.columns], np.ones(len(widths), int)
    for column in columns if '"' in text else ():
        heights += pc.count_substring_regex(column, _LINE_END).to_numpy()
    return Cells(list(map(trimmed, columns)), np.cumsum(heights) - heights + 1, widths)


def top(text: str, delimiter: str, path: Path, count: int) -> Cells:
    """The cells of the first `count` lines or so, or of fewer if the delimiter is wrong and cannot split them all."""
    ends = [end.start() for end in islice(re.finditer(f"{_LINE_END}|$", text), count)]
    while True:
        try:
            return cells(text[: ends[-1]], delimiter, path)
        except OpenQuoteError as error:
            if error.line == 1 and len(ends) == count < _TALLEST_HEADER:  # a form's questions may fill many lines
                return top(text, delimiter, path, _TALLEST_HEADER)
            ends = ends[: error.line - 1] or [0]
