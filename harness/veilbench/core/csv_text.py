"""Text in CSV cells, written so that a spreadsheet cannot run it as a formula and we can read it back unchanged."""

import re

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that starts like a formula. A negative number is left alone."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text
