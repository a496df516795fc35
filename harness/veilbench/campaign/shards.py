"""Dealing a campaign's tasks out to shards. A task's searches, race and estimations of θ stay together."""

import re
from dataclasses import replace

from veilbench.campaign.resolved import Campaign
from veilbench.core.errors import CampaignError
from veilbench.store.manifest import Shard


def read_shard(written: object) -> tuple[int, int]:
    """Parse "I/N" into the shard's index and the number of shards."""
    parts = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(written), re.ASCII)
    if parts is None or int(parts[1]) >= int(parts[2]):
        raise CampaignError(f"--shard {written}: write I/N, where I counts from 0 to N − 1, as in --shard 0/4")
    return int(parts[1]), int(parts[2])


def sharded(campaign: Campaign, index: int, count: int) -> Campaign:
    """The campaign with every `count`-th task from `index` on. A task added at the end moves no other task."""
    tasks = campaign.tasks[index::count]
    kept = set(tasks)
    return replace(
        campaign,
        tasks=tasks,
        cells=[cell for cell in campaign.cells if cell.task in kept],
        shard=Shard(index=index, count=count, all_tasks=[task.name for task in campaign.tasks]),
        whole=campaign,
    )
