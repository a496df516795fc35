"""The commands `fetch` and `merge`, which come before and after a job array."""

from pathlib import Path
from typing import Annotated

import typer

from veilbench.cli.campaigns import CampaignName, DataDir, Methods, Plugins, Profile, Set, TrackingUri, conclude
from veilbench.cli.terminal import say


def fetch(
    campaign: CampaignName,
    data_dir: DataDir = None,
    assignments: Set = None,
    plugins: Plugins = None,
    methods: Methods = None,
    profile: Profile = None,
) -> None:
    """Download a campaign's datasets and pretrained networks, so that it can run with no network access."""
    from veilbench.workflow import fetching

    names = fetching.fetch(
        campaign, data_dir=data_dir, set=assignments, plugin=plugins, method=methods, profile=profile
    )
    say(f"Ready to run with no network{', given the same --data-dir' if data_dir else ''}: {', '.join(names)}.")


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Output folders of one campaign.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write the merged results to.")],
    tracking_uri: TrackingUri = None,
) -> None:
    """Merge the output folders of a campaign's shards, or of several runs of it, into one. Nothing is trained."""
    from veilbench.workflow.merging import combine

    conclude(combine(folders, out, tracking_uri))
