"""`veilbench trial`."""

import traceback
from pathlib import Path
from typing import Annotated

import typer

from veilbench.core.errors import CampaignError


def trial(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A campaign's output folder.")],
    key: Annotated[
        str, typer.Argument(metavar="KEY", help="The trial's key (column `trial` of results.csv), or its start.")
    ],
    pdb: Annotated[
        bool, typer.Option("--pdb", help="Open the debugger at an error, or at a diverged trial's first NaN gradient.")
    ] = False,
    plugin: Annotated[
        list[Path] | None, typer.Option(help="A plugin file of the run, if it has moved. Repeatable.")
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for datasets; by default $VEILBENCH_DATA, or your cache folder."),
    ] = None,
) -> None:
    """Train one recorded trial again in this process, to debug it with a full traceback. Nothing is written."""
    from veilbench.workflow.replaying import replay

    try:
        fit = replay(folder, key, plugins=plugin or (), data_dir=data_dir, find_nans=pdb)
    except CampaignError:
        raise
    except Exception as error:
        traceback.print_exc()
        if pdb:
            from pdb import post_mortem

            post_mortem(error.__traceback__)
        raise typer.Exit(1) from None
    for name, value in fit.metrics.items():
        typer.echo(f"{name}: {value:.6g}")
    for note in fit.notes:
        typer.echo(f"note: {note}")
    raise typer.Exit(0 if fit.status == "ok" else 1)
