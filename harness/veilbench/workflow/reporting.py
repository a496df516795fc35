"""`veilbench report`."""

from pathlib import Path
from typing import Any

from veilbench.analysis.report import write_report
from veilbench.analysis.results.view import View
from veilbench.core.errors import CampaignError
from veilbench.store.folder import Folder
from veilbench.tracking.publisher import Publisher
from veilbench.workflow.running import Finished


def rebuild(out: str | Path, view: View, tracking_uri: str | None) -> Finished:
    """Write the folder's report again from its records, and update MLflow."""
    folder = Folder(out)
    if not folder.manifest().tasks:  # before the lock, which would make the folder
        raise CampaignError(f"{folder.path} is a shard with no task. Join the shards with `veilbench merge`")
    publisher = Publisher(folder, tracking_uri)
    with folder.held(), publisher:
        manifest = folder.manifest()
        written = write_report(folder, manifest, view)
        publisher.finish()
    return Finished(folder, manifest, written)


def report(out: str | Path, *, tracking_uri: str | None = None, **view: Any) -> Path:
    """Rebuild a folder's tables, figures and MLflow runs from its records, and return the report's folder.

    Nothing is trained. A report with other options than the campaign's goes to a subfolder of views/.

    Args:
        out: The output folder of a run.
        tracking_uri: An MLflow server; by default the folder's own mlflow.db.
        **view: The options of `veilbench report`: `select` (how the epoch is chosen), `test` (which t-test),
            `correction` (for multiple comparisons) and `alpha` (the significance level).
    """
    return rebuild(out, View(**view), tracking_uri).report.directory
