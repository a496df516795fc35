"""Warning of an `augment` that would do nothing."""

from collections.abc import Iterable, Mapping

from veilbench.campaign.loading import Loader
from veilbench.campaign.resolved import Cell
from veilbench.campaign.tasks import TaskDraft
from veilbench.core.messages import log
from veilbench.data.dataset import Augmentation, Dataset

_TURN_OFF = "give the task `train: {augment: none}`"


def is_augmented(data: Dataset) -> bool:
    return len(data.shape) == 3 and data.augmentation != Augmentation()


def _cause_and_mend(cell: Cell, loaded: Dataset) -> str:
    source = cell.task.source
    if is_augmented(loaded):
        unfreeze = "Give the model `frozen: false`, or" if cell.model.name == "pretrained" else "Use another model, or"
        return f"the model {cell.model.name} does not train on the images themselves. {unfreeze} {_TURN_OFF}"
    if len(loaded.shape) != 3:
        return f"its items have the shape {loaded.shape}, and are not images. Supply images, or {_TURN_OFF}"
    if type(source).__module__.startswith("veilbench."):
        return f"its images of the shape {loaded.shape} are too small to shift. Supply larger ones, or {_TURN_OFF}"
    return (
        f"the dataset {source.name} does not say how its images may be shifted or flipped. Give its `Dataset` an"
        f" argument such as `augmentation=veilbench.Augmentation(shift=2, flip=False)`, or {_TURN_OFF}"
    )


def warn_of_idle_augment(cells: Iterable[Cell], drafts: Mapping[str, TaskDraft], loader: Loader) -> None:
    """Warn where `augment` is asked for but does nothing, once for each task and cause. `drafts` are by task name."""
    idle: dict[tuple[str, str], set[str]] = {}
    for cell in cells:
        asked = set(cell.search.extremes("augment") or [cell.train.augment]) - {"none"}
        if asked and cell.data and not is_augmented(cell.data) and (loaded := loader.load(cell.task.source)):
            idle.setdefault((cell.task.name, _cause_and_mend(cell, loaded)), set()).update(asked)
    for (task, cause), values in idle.items():
        place = drafts[task].values.place
        log.warning("%s: `augment: %s` does nothing on the task %s: %s", place, ", ".join(sorted(values)), task, cause)
