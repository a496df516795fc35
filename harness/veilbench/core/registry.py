"""Methods, datasets, models, settings and metrics, by name."""

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from veilbench.core.errors import CampaignError, suggest
from veilbench.core.options import Options


class Component(Options):
    """Something that a campaign names. Its annotated fields are its options."""

    kind: ClassVar[str]
    name: ClassVar[str] = ""
    registered_in: ClassVar[str] = ""
    """The module that called `register`. It may have made or changed the class, so its code is in a trial's key."""
    reserved: ClassVar[frozenset[str]] = frozenset({"name"})
    """Names that no option may have, because they are campaign keys."""
    _later_hooks: ClassVar[frozenset[str]] = frozenset()
    """Hooks added after release 0.1.0. A plugin may already have an option of such a name, which hides the hook."""
    unhashed: ClassVar[frozenset[str]] = frozenset()
    """Options left out of a trial's key: they only say where to find something whose content is in the key."""

    def options(self) -> dict[str, Any]:
        """Every option as JSON values, defaults filled in."""
        return self.model_dump(mode="json")

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of the class's own docstring, on one line."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())


C = TypeVar("C", bound=Component)

REGISTRY: defaultdict[str, dict[str, type[Component]]] = defaultdict(dict)

_OUR_PACKAGES = ("veilbench", "veilbench_methods", "veilbench_baselines")
_NAMES_OF_FIRST_RELEASE = {
    "dataset": "arrays cifar10 digits fashion-mnist images kmnist mnist table",
    "method": "area cl-ga cl-pc clav clce clf clmo compu eulac likelihood mpu nrpr pllac scarce scl-exp scl-nl"
    " supervised ucllac urea",
    "model": "cnn2 cnn4 cnn5 linear mlp pretrained",
    "setting": "complementary concealed",
}
"""The built-in names that no plugin may take. The list never grows: existing plugins may use any other name."""
_SET_ASIDE: dict[tuple[str, str], type[Component]] = {}
"""The built-in classes whose names a plugin has taken for now, by kind and name."""


def _gives_way(cls: type[Component], name: str) -> bool:
    """Whether `cls` is built in, and a plugin may take its name."""
    refused = _NAMES_OF_FIRST_RELEASE.get(cls.kind)
    return refused is not None and name not in refused.split() and cls.__module__.partition(".")[0] in _OUR_PACKAGES


def register(name: str) -> Callable[[type[C]], type[C]]:
    """A class decorator that gives a `Method`, `Metric`, `Source`, `Model` or `Setting` its name in campaigns.

    It raises `CampaignError` if `name` is taken, or if one of the class's options is named like a hook or a campaign
    key.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", name):
        raise CampaignError(
            f'register needs a name of letters, digits and . + - _, as in @register("my-method"): {name!r}'
        )

    caller = sys._getframe(1).f_globals.get("__name__", "")

    def add(cls: type[C]) -> type[C]:
        if not (isinstance(cls, type) and issubclass(cls, Component)):
            raise CampaignError(f"{name!r} must be a subclass of veilbench.Method, Metric, Source, Model or Setting")
        taken = REGISTRY[cls.kind].get(name)
        rerun = taken and taken.__module__ == cls.__module__ == "__main__"  # a notebook's cell may be run again
        if taken and not rerun and _gives_way(taken, name) == _gives_way(cls, name):
            raise CampaignError(f"the {cls.kind} name {name!r} is taken by {taken.__module__}; choose another")
        if cls.__dict__.get("name") and REGISTRY[cls.kind].get(cls.name) is cls:
            raise CampaignError(f"{cls.__name__} is already registered as {cls.name!r}; register a subclass of it")
        base = next(parent for parent in cls.__mro__ if "kind" in parent.__dict__)
        hooks = {hook for hook in dir(base) if not hasattr(Options, hook)} | base.__class_vars__  # type: ignore[attr-defined]
        for option in cls.model_fields.keys() - cls._later_hooks:
            if option in hooks or option in cls.reserved:
                what = "a hook or class attribute, which takes no annotation" if option in hooks else "a campaign key"
                raise CampaignError(f"{name!r} cannot have an option {option!r}: that is {what}. Rename the option")
        cls.name, cls.registered_in = name, caller
        REGISTRY[cls.kind][name] = cls
        if taken and not rerun:
            ours, theirs = (taken, cls) if _gives_way(taken, name) else (cls, taken)
            _SET_ASIDE[cls.kind, name], REGISTRY[cls.kind][name] = ours, theirs
        return cls

    return add


def unregister(kind: str, name: str) -> None:
    """Forget a plugin's class. If it took a built-in class's name, that class gets the name back."""
    del REGISTRY[kind][name]
    if ours := _SET_ASIDE.pop((kind, name), None):
        REGISTRY[kind][name] = ours


def registered(base: type[C]) -> dict[str, type[C]]:
    """Every registered subclass of `base`, by name."""
    return {name: cls for name, cls in sorted(REGISTRY[base.kind].items()) if issubclass(cls, base)}


def lookup(base: type[C], name: object) -> type[C]:
    choices = registered(base)
    if not isinstance(name, str) or name not in choices:
        hint = "If it is your own, list its file under `plugins`."
        raise CampaignError(f"there is no {base.kind} {name!r}. {suggest(name, choices)} {hint}")
    return choices[name]
