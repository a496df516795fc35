"""Which settings a method runs on: those that it names, or those that give the kind of label that it needs."""

from typing import Literal

from veilbench.core.registry import Component

LabelKind = Literal["any", "ordinary", "complementary", "shown"]
"""The kinds of label that a method `needs` and a setting `gives`.

`any`: only `Batch.weights` and `Batch.likelihood`, which every setting gives.
`ordinary`: an answer is the item's class.
`complementary`: an answer is a class that the item is not.
`shown`: an ordinary label, which was picked from a few that were offered.
"""

BUILT_IN_KINDS: dict[str, tuple[LabelKind, ...]] = {
    "concealed": ("ordinary", "shown"),
    "complementary": ("complementary",),
}


def _declared(cls: type[Component], name: str) -> tuple[str, ...]:
    """A class attribute as a tuple. It is empty if a plugin uses that name for an option or for anything else."""
    value = None if name in cls.model_fields else getattr(cls, name, None)
    if isinstance(value, str):
        return (value,)
    return tuple(value) if isinstance(value, tuple | list | set | frozenset) else ()


def needs_of(method: type[Component]) -> tuple[str, ...]:
    """The kinds of label that a method needs; empty if a subclass has named its `settings` instead."""
    nearest = next(cls for cls in method.__mro__ if {"needs", "settings"} & vars(cls).keys())
    return _declared(method, "needs") if "needs" in vars(nearest) else ()


def meets(needs: tuple[str, ...], gives: tuple[str, ...]) -> bool:
    return not {"any", *gives}.isdisjoint(needs)


def fits(method: type[Component], setting: type[Component]) -> bool:
    """Whether the method can run on the setting."""
    return setting.name in _declared(method, "settings") or meets(needs_of(method), gives_of(setting))


def gives_of(setting: type[Component]) -> tuple[str, ...]:
    return _declared(setting, "gives")


def requirement(method: type[Component]) -> str:
    """What the method requires of a setting, as a clause for an error message."""
    if needs := needs_of(method):
        named = ", ".join(_declared(method, "settings")) or "none of the built-in ones"
        return f"it needs {' or '.join(needs)} labels, and so a setting that `gives` them ({named})"
    return f"its settings are {_declared(method, 'settings')}"
