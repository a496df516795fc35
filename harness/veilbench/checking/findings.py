"""What a check finds, and where in the plugin it points."""

import inspect
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from veilbench.core.errors import CampaignError
from veilbench.core.hooks import HookError
from veilbench.training.faults import one_line

FAULTS = (Exception, SystemExit)
"""All that a plugin may raise without ending the check."""


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    text: str
    where: str = ""
    """The plugin's file and line."""
    cases: tuple[str, ...] = ()
    """The toy tasks or options that it was found with."""
    ran: bool = True
    """Whether it comes from running the class. A class with no such finding is not said to work."""

    def __str__(self) -> str:
        cases = "; ".join(self.cases[:3]) + (f"; and {len(self.cases) - 3} more" if len(self.cases) > 3 else "")
        text = f"{self.where}: {self.text}" if self.where else self.text
        return f"{text} [{cases}]" if cases else text


def not_checked(why: str, where: str = "", cases: tuple[str, ...] = ()) -> Finding:
    return Finding("warning", f"not checked, since {why}", where, cases, ran=False)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Each finding once, with all its cases."""
    cases: dict[Finding, tuple[str, ...]] = {}
    for finding in findings:
        key = replace(finding, cases=())
        cases[key] = tuple(dict.fromkeys(cases.get(key, ()) + finding.cases))
    return [replace(finding, cases=found) for finding, found in cases.items()]


@dataclass(frozen=True)
class Code:
    """The plugin's files. A finding points into these alone."""

    files: frozenset[Path]

    def _line(self, file: str | None, line: int | None) -> str:
        path = Path(file or "").resolve()
        return f"{path.name}, line {line}" if path in self.files else ""

    def innermost(self, frames: Iterable[traceback.FrameSummary]) -> str:
        """The file and line of the deepest frame that lies in the plugin; empty if none does."""
        return next(filter(None, [self._line(frame.filename, frame.lineno) for frame in frames][::-1]), "")

    def definition(self, cls: type, hook: str = "") -> str:
        """Where the plugin defines the hook, or else the class."""
        for thing in (getattr(cls, hook, None), cls):
            try:
                if thing and (where := self._line(inspect.getsourcefile(thing), inspect.getsourcelines(thing)[1])):
                    return where
            except (OSError, TypeError):
                continue
        return ""

    def origin(self, error: BaseException, cls: type, hook: str = "") -> str:
        """The last line of the plugin that ran before the error, or else the hook that is to blame."""
        if isinstance(error, HookError):
            hook = str(error).split()[0]
        return self.innermost(traceback.extract_tb(error.__traceback__)) or self.definition(cls, hook)

    def fault(self, error: BaseException, cls: type, hook: str = "") -> Finding:
        plain = isinstance(error, HookError | CampaignError)
        return Finding("error", str(error) if plain else one_line(error), self.origin(error, cls, hook))
