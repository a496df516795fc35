"""`veilbench check`."""

from pathlib import Path
from typing import Annotated

import typer

from veilbench.core.wording import counted, listed

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def _say(level: str, text: str) -> None:
    typer.echo(f"  {typer.style(level.ljust(7), fg=_COLOURS[level])}  {text}")


def check(plugin: Annotated[Path, typer.Argument(help="A plugin's .py file.", metavar="PLUGIN.py")]) -> None:
    """Test a plugin (a method, dataset, model, setting or metric) on toy problems. Exits 1 unless it works."""
    from veilbench.checking.plugin import check_plugin

    levels, unchecked = [], []
    for subject, findings in check_plugin(plugin):
        typer.secho(subject, bold=True)
        for finding in findings:
            _say(finding.level, str(finding))
            levels.append(finding.level)
        if not any(finding.ran for finding in findings):
            unchecked.append(subject)
    errors, warnings = levels.count("error"), levels.count("warning")
    if errors:
        verdict = "does not work"
    else:
        verdict = f"could not be checked, since the {listed(unchecked)} never ran" if unchecked else "works"
    typer.echo(f"{plugin.name or plugin} {verdict}: {counted(errors, 'error')}, {counted(warnings, 'warning')}.")
    raise typer.Exit(1 if errors or unchecked else 0)
