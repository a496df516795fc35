"""Numbers, counts and names as they read in a sentence or a table."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from veilbench.analysis.statistics.samples import mean, sd
from veilbench.core.wording import listed

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


def printable(text: str) -> str:
    """One line, free of the control characters that a terminal obeys."""
    return _UNPRINTABLE.sub(" ", text)


def broken(text: str, width: int) -> list[str]:
    """Lines of at most `width`, broken after commas where that is enough."""
    lines: list[str] = []
    for phrase in re.split(r"(?<=,) ", printable(text)):
        if lines and len(lines[-1]) + 1 + len(phrase) <= width:
            lines[-1] += f" {phrase}"
        else:
            lines += textwrap.wrap(phrase, width)
    return lines or [""]


def percent(fraction: float) -> str:
    text = f"{100 * fraction:.2f}"
    return "0.00" if text == "-0.00" else text


def number(value: float, is_share: bool) -> str:
    return percent(value) if is_share else f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def signed(value: float, is_share: bool) -> str:
    text = number(value, is_share)
    return f"+{text}" if float(text) > 0 else text


def points(difference: float, is_share: bool) -> str:
    """A difference, in percentage points if it is between shares."""
    return f"{percent(difference)} points" if is_share else number(difference, is_share)


def with_spread(values: Collection[float], is_share: bool) -> str:
    """Mean ± SD, or the one value."""
    spread = sd(values)
    if spread is None:
        return number(mean(values), is_share)
    shown = spread if is_share else float(f"{spread:.2g}")
    return f"{number(mean(values), is_share)} ± {number(shown, is_share)}"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def in_sentence(title: str) -> str:
    """The title with a small first letter, unless it starts with an acronym."""
    return title[:1].lower() + title[1:] if title[1:2].islower() else title


def tally(statuses: Iterable[str]) -> str:
    """As in "2 diverged and 1 failed"."""
    return listed(f"{n} {status}" for status, n in Counter(statuses).items())


def spelled(value: Any, digits: int = 12) -> str:
    """A key's value, much as a campaign file has it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, list | tuple):
        return " ".join(spelled(each, digits) for each in value) or "none"
    if isinstance(value, dict):
        return ", ".join(f"{key} {spelled(each, digits)}" for key, each in value.items()) or "none"
    return "none" if value is None else str(value)
