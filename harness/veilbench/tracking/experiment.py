"""Finding or making a folder's experiment."""

from collections.abc import Callable

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType

from veilbench.store.manifest import Manifest
from veilbench.tracking.dashboard import VIEWS, experiment_tags
from veilbench.tracking.run import NAME, NOTE, OWNER, text

_NOTE = "The menu above has each task's ranking and searches. The chart icon shows curves."


def _claim(
    client: MlflowClient, name: str, owner: str, artifacts: str | None, warn: Callable[[str], None]
) -> Experiment:
    """Find or make the experiment of the folder `owner`.

    It is called `name`, or `name (abc123)` if another folder has that name. A name that a user gave it is kept.
    """
    names = (name, f"{name} ({owner[:6]})")
    owned = client.search_experiments(ViewType.ALL, filter_string=f"tags.`{OWNER}` = '{owner}'")
    if owned and owned[0].lifecycle_stage != "active":
        client.restore_experiment(owned[0].experiment_id)
        warn(f"the MLflow experiment {owned[0].name!r} was deleted. It is restored, since this folder publishes to it")
    if owned and (owned[0].name in names or owned[0].tags.get(NAME) == name):
        return owned[0]
    holder = client.get_experiment_by_name(name)
    free_name = names[holder is not None]
    if owned:
        client.rename_experiment(owned[0].experiment_id, free_name)
        return owned[0]
    if holder and holder.lifecycle_stage == "active" and OWNER not in holder.tags:
        return holder  # made beforehand, say to set its permissions; runs that others put there are left alone
    return client.get_experiment(client.create_experiment(free_name, artifacts, {OWNER: owner}))


def find_experiment(
    client: MlflowClient, manifest: Manifest, owner: str, artifacts: str | None, warn: Callable[[str], None]
) -> str:
    """The experiment's id. If it is new, its artifacts go under `artifacts`, or where the server puts them."""
    folder = "/Shared/" if client.tracking_uri.startswith("databricks") else ""  # there, a name is a workspace path
    name = folder + text(manifest.name, 240)
    experiment = _claim(client, name, owner, artifacts, warn)
    tags = {OWNER: owner, NAME: name, NOTE: experiment.tags.get(NOTE, _NOTE)} | experiment_tags(manifest)
    for key, value in tags.items():
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)
    for key in experiment.tags.keys() - tags.keys():
        if key.startswith(VIEWS):
            client.delete_experiment_tag(experiment.experiment_id, key)
    return experiment.experiment_id
