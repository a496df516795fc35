"""`veilbench check`."""

from pathlib import Path
from typing import Annotated

import typer

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def _say(level: str, text: str) -> None:
    typer.echo(f"  {typer.style(level.ljust(7), fg=_COLOURS[level])}  {text}")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def check(plugin: Annotated[Path, typer.Argument(help="A plugin's .py file.", metavar="PLUGIN.py")]) -> None:
    """Test a plugin (a method, dataset, model, setting or metric) on toy problems. Exits 1 if it does not work."""
    from veilbench.checking.plugin import check_plugin

    levels = []
    for subject, findings in check_plugin(plugin):
        typer.secho(subject, bold=True)
        for finding in findings:
            _say(finding.level, str(finding))
            levels.append(finding.level)
    errors, warnings = levels.count("error"), levels.count("warning")
    verdict = "does not work" if errors else "works"
    typer.echo(f"{plugin.name or plugin} {verdict}: {_count(errors, 'error')}, {_count(warnings, 'warning')}.")
    raise typer.Exit(1 if errors else 0)
