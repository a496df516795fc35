"""The two papers' numbers, the tasks that they match, and how a cell's protocol departs from theirs."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from veilbench.analysis.words import counted, listed, spelled
from veilbench.campaign.manifest import CellEntry, Manifest, TaskEntry
from veilbench.core.files import configs_folder
from veilbench.training.selection import Rule

DATASETS = {
    "e497edcce15f371f5e80d15a8d1c61557429c78a0b564e1fd1c916d159886b01": "mnist",
    "29a905b40127d37beb74cf30e2f71827b0659b4816528784fc94cb0805a34280": "fashion-mnist",
    "dedfc80fae1023cf6f82f6ad554f3db8bb3d2bc868c1010a3649f1cf936371bc": "kmnist",
    "0fd8c9f95b743d3c4f1535c0374a5f244157cc28ede80113198b5ea859732a2c": "cifar10",
}
"""By digest, since other data may bear the same name."""

_CLASSES = frozenset(range(10))
_GIVEN_PRIORS = ("mpu", "area", "compu", "eulac")
_OPTIONS = {"loss": "square", "unbiased": False, "correction": "none", "gate": False}
_OWN_OPTIONS = {"clce": {"loss": "cross-entropy"}, "cl-pc": {"loss": "sigmoid"}}


@dataclass(frozen=True)
class Paper:
    """What a paper, or its authors' code, says of its protocol. What it leaves open is absent or None."""

    credit: str
    unknown: str
    model: str
    cifar_model: str
    train: Mapping[str, Sequence[Any]]
    """Each key's values, which were searched if there are several."""
    keys: Mapping[str, Any]
    repeats: int
    validation: float | None = None
    select: Rule | None = None


PAPERS = {
    "concealed": Paper(
        credit="Li, Wei, Ying, Sun and Xu, “Learning from Concealed Labels” (ACM MM 2024)",
        unknown=(
            "Its layer widths are not known, and we take it to use no augmentation. Its optimiser and its choice of "
            "epoch are those of the authors' code."
        ),
        model="cnn5",
        cifar_model="cnn5",
        train={
            "optimizer": ["adadelta"],
            "lr": [0.01, 0.03, 0.05, 0.08, 0.1, 0.3, 0.5],
            "epochs": [100],
            "batch_size": [256],
            "weight_decay": [0],
            "augment": ["none"],
        },
        keys={},
        repeats=5,
        validation=0.1,
        select="oracle",
    ),
    "complementary": Paper(
        credit="Li, Zhang, Xu, Xu and Zhang, “Complementary Labels Learning with Augmented Classes”",
        unknown=(
            "Its layer widths, epochs, schedule, choice of epoch and share of unlabelled items are not known, and we "
            "take it to use no weight decay or augmentation."
        ),
        model="cnn2",
        cifar_model="cnn4",
        train={"optimizer": ["adadelta"], "lr": [0.5], "batch_size": [256], "weight_decay": [0], "augment": ["none"]},
        keys={"theta": "known", "theta_scale": 1},
        repeats=3,
    ),
}
"""By setting."""


@dataclass(frozen=True)
class Published:
    """One number of a paper's table, as a fraction."""

    method: str
    table: str
    mean: float
    sd: float
    n: int


def _indices(text: str) -> frozenset[int]:
    return frozenset(map(int, text.split()))


@cache
def _numbers() -> dict[tuple[Any, ...], dict[str, Published]]:
    found: dict[tuple[Any, ...], dict[str, Published]] = {}
    with (configs_folder() / "published.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["dataset"] not in DATASETS.values():
                continue  # the photos are not public
            if row["paper"] == "concealed":
                hidden = _indices(row["concealed"])
                task: tuple[Any, ...] = ("concealed", _CLASSES - hidden, hidden, int(row["shown"]))
            else:
                task = ("complementary", _indices(row["known"]), _indices(row["augmented"]), None)
            mean, sd = float(row["mean_percent"]) / 100, float(row["sd_percent"]) / 100
            number = Published(row["method"], row["table"], mean, sd, int(row["n"]))
            found.setdefault((row["metric"], row["dataset"], *task), {})[number.method] = number
    return found


def published(task: TaskEntry, metric: str) -> dict[str, Published]:
    """By method. Empty unless a paper has this data, setting, classes and number of shown labels."""
    if task.setting not in PAPERS:
        return {}
    classes = frozenset(task.known), frozenset(task.hidden)
    return _numbers().get((metric, DATASETS.get(task.data), task.setting, *classes, task.keys.get("shown")), {})


def _tried(cell: CellEntry, key: str, fixed: Mapping[str, Any]) -> list[Any]:
    """The values of a key that the cell tried. A range stands as one value."""
    searched = cell.search.get("space", {}).get(key, [fixed.get(key)])
    return (
        searched if isinstance(searched, list) else [f"from {spelled(searched['low'])} to {spelled(searched['high'])}"]
    )


def _halves_as_they_do(schedule: Any) -> bool:
    return isinstance(schedule, dict) and 10 <= schedule["halve_every"] <= 20


def _pairs(task: TaskEntry, cell: CellEntry) -> Iterator[tuple[str, Sequence[Any], Sequence[Any]]]:
    """Each key that the paper fixes, with our values and theirs."""
    paper = PAPERS[task.setting]
    yield "model", [cell.model_title], [paper.cifar_model if DATASETS[task.data] == "cifar10" else paper.model]
    for key, theirs in paper.train.items():
        yield key, _tried(cell, key, cell.train), theirs
    if task.setting == "concealed" and not all(map(_halves_as_they_do, tried := _tried(cell, "schedule", cell.train))):
        yield "schedule", tried, ["halve_every 10 to 20"]
    for key, value in {"limit": None, **paper.keys}.items():
        yield key, [task.keys.get(key)], [value]
    if cell.name in published(task, "accuracy"):
        if task.setting == "concealed" and cell.name in _GIVEN_PRIORS:
            yield "priors", [task.keys.get("priors")], [True]
        for key, value in (_OPTIONS | _OWN_OPTIONS.get(cell.name, {})).items():
            if key in cell.options:
                yield key, _tried(cell, key, cell.options), [value]


def departures(manifest: Manifest, task: TaskEntry, cell: CellEntry, rule: Rule) -> list[str]:
    """Where a cell of a matching task was run otherwise than the paper's, each as "KEY OURS (THEIRS)"."""
    paper, pairs = PAPERS[task.setting], list(_pairs(task, cell))
    for key, ours, theirs in (("validation", manifest.validation, paper.validation), ("select", rule, paper.select)):
        pairs += [] if theirs is None else [(key, [ours], [theirs])]
    found = [
        f"{key} {listed(map(spelled, ours))} ({listed(map(spelled, theirs))})"
        for key, ours, theirs in pairs
        if list(ours) != list(theirs)
    ]
    return found + [f"{counted(manifest.repeats, 'repeat')} ({paper.repeats})"] * (manifest.repeats != paper.repeats)
