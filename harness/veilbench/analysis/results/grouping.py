"""Naming tasks, and grouping them by their keys."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from veilbench.analysis.words import spelled
from veilbench.store.manifest import TaskEntry

Item = TypeVar("Item")
Family = dict[str, TaskEntry]
"""Tasks that differ in one key alone, by its value."""


def grouped(items: Iterable[Item], by: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items in groups of equal `by`, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[by(item)].append(item)
    return list(groups.values())


def task_keys(task: TaskEntry) -> dict[str, Any]:
    return {"dataset": task.dataset, **task.keys}


def _descriptions(tasks: Sequence[TaskEntry], without: str = "") -> dict[str, str]:
    """By task name: the keys that it spells out, and those that tell it from others of its dataset and setting."""
    found = {}
    for kin in grouped(tasks, lambda task: (task.dataset, task.setting)):
        keys = {key for task in kin for key in task.keys}
        varied = {key for key in keys if len({spelled(task.keys.get(key)) for task in kin}) > 1}
        for task in kin:
            written = {key for key in task.written if key != "model" and not key.startswith("train.")}
            shown = [key for key in task.keys if key in written | varied and key != without]
            parts = [f"{key.rpartition('.')[2]} {spelled(task.keys[key])}" for key in shown]
            found[task.name] = ", ".join(parts) or task.setting
    return found


def task_labels(tasks: Sequence[TaskEntry]) -> dict[str, str]:
    """By name: what a task is called under its dataset. One that its keys do not tell from another keeps its name."""
    described = _descriptions(tasks)
    labels = {task.name: task.name if task.labelled else described[task.name] for task in tasks}
    uses = Counter((task.dataset, labels[task.name]) for task in tasks)
    return {task.name: labels[task.name] if uses[task.dataset, labels[task.name]] == 1 else task.name for task in tasks}


def families(tasks: Sequence[TaskEntry], key: str) -> list[tuple[str, Family]]:
    """Group the tasks that have `key` into families that differ in it alone, each with a title."""

    def others(task: TaskEntry) -> Hashable:
        # Two of a user's datasets may share a name. A model may change the data, and a survey's answers are in it.
        data = task.data if task.true_labels and key.partition(".")[0] not in ("dataset", "model") else None
        keys = sorted((name, spelled(value)) for name, value in task_keys(task).items() if name != key)
        return task.setting, data, *keys

    found: list[Family] = []
    for kin in grouped((task for task in tasks if key in task_keys(task)), others):
        split: list[Family] = []
        for task in kin:
            value = spelled(task_keys(task)[key])
            if all(value in family for family in split):
                split.append({})
            next(family for family in split if value not in family)[value] = task
        found += split
    firsts = [next(iter(family.values())) for family in found]
    described = _descriptions(firsts, key)
    titles = [("" if key == "dataset" else f"{task.dataset}, ") + described[task.name] for task in firsts]
    return [
        (title if titles.count(title) == 1 else f"{title} ({first.name})", family)
        for title, first, family in zip(titles, firsts, found, strict=True)
    ]


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def in_order(values: Iterable[Any]) -> list[Any]:
    """The distinct values: numbers in rising order, and anything else as given."""
    distinct = list({spelled(value): value for value in values}.values())
    numbers = iter(sorted(filter(is_number, distinct)))
    return [next(numbers) if is_number(value) else value for value in distinct]


def key_values(tasks: Iterable[TaskEntry], key: str) -> list[Any]:
    return in_order(task_keys(task)[key] for task in tasks)
