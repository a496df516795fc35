"""The command `init`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from veilbench.cli.terminal import say

_HERE = """
To run it on this machine, in that folder:
  veilbench run campaign.yaml"""
_ON_SLURM = """\
To run it as a job array, set your site's partition and limits in job.sbatch, and in that folder:
  veilbench fetch campaign.yaml
  sbatch job.sbatch
  veilbench merge runs/{name}-shard-*-of-4 --out runs/{name}    # once the jobs have ended"""
_ON_RAY = """\
To run it on a cluster, fill in the capitals in cluster.yaml, and in that folder:
  pip wheel --no-deps CHECKOUT_OR_GIT_URL    # veilbench's own, for the nodes to install
  ray up cluster.yaml --disable-usage-stats
  ray submit cluster.yaml submit.py -- campaign.yaml
  ray rsync-down cluster.yaml '~/runs/' runs/"""


def init(
    name: Annotated[str, typer.Argument(help="A built-in campaign; see `veilbench list campaigns`.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write the files in.")],
    cluster: Annotated[
        Literal["ssh", "aws", "gcp", "slurm"],
        typer.Option(help="Where it will run: your own machines (ssh), cloud GPU nodes (aws, gcp), or Slurm."),
    ] = "ssh",
) -> None:
    """Copy a built-in campaign to DIR/campaign.yaml for editing, with the files to run it on a cluster.

    No existing file is overwritten.
    """
    from veilbench.workflow.starter import write_starter

    for path in write_starter(name, folder, cluster):
        say(f"Wrote {path}")
    say(_HERE)
    say(_ON_SLURM.format(name=name) if cluster == "slurm" else _ON_RAY)
