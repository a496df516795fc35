"""How a task's labels fall short of ideal ones, and what its methods were told of that."""

from typing import Any

from veilbench.analysis.words import listed, spelled
from veilbench.store.manifest import TaskEntry

_IDEAL: dict[str, dict[str, Any]] = {
    "concealed": {"denial": 0, "reticence": 0, "class_fractions": {}, "imbalance": 1},
    "complementary": {"transition": "uniform", "noise": 0, "class_fractions": {}, "imbalance": 1},
}
_SHARES = {"class_fractions", "imbalance"}


def _phrase(key: str, value: Any) -> str:
    if key == "class_fractions":
        kept = listed(f"{100 * share:g}% of the class “{name}”" for name, share in value.items())
        return f"training keeps {kept or 'all of every class'}"
    if key == "imbalance":
        tail = f"the known classes' training items are thinned to a long tail, by a factor from 1 to {spelled(value)}"
        return tail if value != 1 else "no class is thinned to a long tail"
    if key == "transition":
        biased = "the labels are biased, since an item's class makes some likelier than others"
        return "the labels are uniform" if value == "uniform" else f"{biased} (the transition matrix “{value}”)"
    share = f"{100 * value:g}%" if value else "none"
    return {
        "noise": f"{share} of the labels are drawn from all classes and so may be wrong",
        "denial": f"{share} of the hidden class pick a label that is not theirs",
        "reticence": f"{share} of those who are shown their own label say “none”",
    }[key]


def _keys(task: TaskEntry, *, told: bool) -> dict[str, Any]:
    given = task.keys | (task.keys.get("assume", {}) if told else {})
    return {key: given.get(key, ideal) for key, ideal in _IDEAL.get(task.setting, {}).items()}


def _flaws(task: TaskEntry, *, told: bool) -> dict[str, Any]:
    return {key: value for key, value in _keys(task, told=told).items() if value != _IDEAL[task.setting][key]}


def is_ideal(task: TaskEntry) -> bool:
    """Whether its labels are as the papers have them: one for an item, uniform and right, with no class thinned."""
    single = task.keys.get("labels", 1) == task.keys.get("annotators", 1) == 1
    return single and not task.recorded and not _flaws(task, told=False) and not _flaws(task, told=True)


def told_note(task: TaskEntry) -> str:
    """Sentences on the labels' flaws and what the methods were told of them; empty if there is nothing to say."""
    truth, told, flaws = _keys(task, told=False), _keys(task, told=True), _flaws(task, told=False)
    facts = f"In this task {listed(_phrase(*each) for each in flaws.items())}. " * bool(flaws)
    who = "The methods, and the choice of epoch and hyper-parameters,"
    if task.recorded:
        assumed = listed(_phrase(*each) for each in flaws.items()) or "they are free of bias and error"
        plain_survey = task.setting != "complementary" and not flaws and not task.true_labels
        return "" if plain_survey else f"People gave these labels. {who} were told that {assumed}."
    if not (wrong := [_phrase(key, value) for key, value in told.items() if value != truth[key]]):
        return f"{facts}{who} were told so." * bool(flaws)
    if not _flaws(task, told=True):
        return f"{facts}{who} were not told."
    return f"{facts}{who} were told{' instead' * bool(flaws)} that {listed(wrong)}."


def told_of(task: TaskEntry) -> set[str]:
    """Which flaws the methods were told of: in the `labels`, in the classes' `shares`, both or neither."""
    return {"shares" if key in _SHARES else "labels" for key in _flaws(task, told=True)}
