"""The error for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class CampaignError(ValueError):
    """Bad input. The message says what is wrong, where, and how to fix it; the command prints it and exits 2."""


class BadKeyError(CampaignError):
    """A bad value under one key of a component, which the reader of the campaign file can trace to a line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def suggest(word: object, choices: Iterable[object]) -> str:
    """A sentence for an error message: "Did you mean …?" if a choice is close to `word`, or else the choices."""
    names = {str(choice).lower(): str(choice) for choice in choices if choice != ""}
    typed = str(word).lower()[:100]
    swapped = [name for name in names if sorted(name) == sorted(typed)]  # which difflib rates low in a short name
    if close := get_close_matches(typed, swapped, n=1) or get_close_matches(typed, names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    shown = list(names.values())
    return f"Choose from: {', '.join(shown[:30])}{', ...' if len(shown) > 30 else ''}." if shown else "There are none."
