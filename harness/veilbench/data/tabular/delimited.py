"""Rows of a CSV or TSV file, whatever its encoding and line ends."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from veilbench.core.errors import BadKeyError, CampaignError
from veilbench.core.messages import log
from veilbench.core.text import encoding_of
from veilbench.data.spelling import quoted

Rows = Iterator[tuple[int, list[str]]]
"""Each row's cells, with the line on which it starts."""

DELIMITERS = ",;\t|"
BLANKS = r"\s+"
"""The delimiter of columns that are lined up with spaces or tabs."""


def may_be_in(content: bytes, encoding: str) -> bool:
    """Whether `encoding` can read the bytes, and they are no form of Unicode, not even UTF-8 with a few bad bytes."""
    if content.startswith(codecs.BOM_UTF8) or b"\0" in content.rstrip(b"\0"):  # UTF-16 and UTF-32 have NUL bytes
        return False
    valid = content.decode("utf-8", "ignore")
    # In other encodings, a few pairs of bytes are valid UTF-8 by chance.
    if len(content) - len(valid.encode()) <= len(valid) - len(valid.encode("ascii", "ignore")):
        return False
    try:
        content.decode(encoding)
    except (LookupError, ValueError):
        return False
    return not codecs.lookup(encoding).name.startswith("utf")


def as_utf8(content: bytes, path: Path, encoding: str | None = None) -> bytes:
    """The text in UTF-8, with no byte-order mark."""
    used = encoding or encoding_of(content)
    mend = 'Save it as "CSV UTF-8", .xlsx or Parquet, or give a table its `encoding`, such as cp1251'
    try:
        text = content.decode(used).rstrip("\0\x1a")
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(used, "replace").count("\n") + 1
        raise CampaignError(f"{path}, line {line}: this is not text in the encoding {used}. {mend}") from None
    except (LookupError, ValueError):
        raise BadKeyError("encoding", f"{used!r} is no encoding; write one such as utf-8 or cp1251") from None

    def at(position: int) -> str:
        return f"{path}, line {text.count(chr(10), 0, position) + 1}"

    if "\0" in text:
        raise CampaignError(
            f"{at(text.index(chr(0)))}: a NUL byte is not text. Save the table as CSV, .xlsx or Parquet"
        )
    if not encoding and not used.lower().startswith("utf") and (word := re.search(r"[^\0-\x7f]+\w*", text)):
        # A class that is spelt in two encodings would count as two.
        if not content.decode("utf-8", "ignore").isascii():
            raise CampaignError(f"{at(word.start())}: this is neither all UTF-8 nor all Windows-1252. {mend}")
        log.warning(
            "%s is not UTF-8, and reads %s as %s. If that is wrong: %s", at(word.start()), quoted(word[0]), used, mend
        )
    return text.replace("\ufeff", "").encode()


def delimiters(content: bytes) -> str:
    """The one that Excel's `sep=` line declares, or else all that are possible."""
    declared = re.match(rb'"?sep=([,;\t|])"?[,;\t]*[\r\n]', content, re.IGNORECASE)
    return declared[1].decode() if declared else DELIMITERS


def rows(content: bytes, delimiter: str, path: Path) -> Rows:
    last, lined_up = "", delimiter == BLANKS
    delimiter = " " if lined_up else delimiter
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": lined_up or delimiter != " "}

    def lines() -> Iterator[str]:
        nonlocal last
        for text in io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""):
            last = text.replace("\t", " ") if lined_up else text
            yield last

    # The reader is strict, or a quote that is never closed would swallow the rows below it.
    reader = csv.reader(lines(), **dialect, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise CampaignError(
                    f"{path}, line {line}: a cell is longer than the limit of {csv.field_size_limit():,} characters."
                    " Is a quote left open?"
                ) from None
            # On one line, the fault may be no more than a space after a closing quote.
            row = next(csv.reader([last.rstrip("\r\n") + "\n"], **dialect))
            if reader.line_num > line or "\n" in row[-1]:
                raise CampaignError(
                    f'{path}, line {line}: a quote is opened and not closed. Close it, or write it as "" inside quotes'
                ) from None
            yield line, row
