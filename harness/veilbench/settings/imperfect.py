"""What the built-in settings share: classes of unequal size, and telling methods something other than the truth."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, StrictInt, StrictStr, ValidationError

from veilbench.core.batch import Context
from veilbench.core.errors import BadKeyError, suggest
from veilbench.core.options import Added
from veilbench.data.dataset import Places
from veilbench.settings.setting import Classes, Setting, class_indices

Rate = Annotated[float, Field(ge=0, lt=1), Added]
Fractions = Annotated[dict[StrictInt | StrictStr, Annotated[float, Field(gt=0, le=1, strict=True)]], Added]
Imbalance = Annotated[float, Field(ge=1), Added]
Assumed = Annotated[dict[str, Any], Added]


class Imperfect(Setting):
    """The base of the built-in settings. A subclass declares `class_fractions`, `imbalance` and `assume` last.

    Each key in `_assumable` has a true value, by which labels are simulated, and a told value, which methods are given.
    They are equal unless `assume` has that key.
    """

    _assumable: ClassVar[tuple[str, ...]]

    def _true(self, key: str) -> Any:
        """The true value of an `Added` key; its default, if a plugin's subclass has its own key of that name."""
        return getattr(self, key) if self._is_ours(key) else self._default(key)

    def _owners(self, key: str) -> list[Any]:
        return [cls for cls in type(self).__mro__ if key in inspect.get_annotations(cls)]

    def _is_ours(self, key: str) -> bool:
        return self._owners(key)[0].__module__.startswith("veilbench.")

    def _default(self, key: str) -> Any:
        return self._owners(key)[-1].model_fields[key].default

    def _told(self, key: str) -> Any:
        """The value of a key that methods are given: the one under `assume`, or else the true one."""
        return self._true("assume").get(key, self._true(key))

    def _refuse_simulated(self, *keys: str) -> None:
        """For recorded labels: raise if one of `keys`, or a common key that only simulates labels, is set."""
        for key in (*keys, "class_fractions", "imbalance", "assume"):
            if self._true(key) != self._default(key):
                told = f" {' and '.join(self._assumable[:2])} say what methods are told." * (key == "assume")
                raise BadKeyError(key, f"it is for simulated labels, and this dataset has recorded ones.{told}")

    def _canonical(
        self, key: str, value: Any, classes: Classes, names: Sequence[str], seed: int, places: Places
    ) -> Any:
        """A key's value in its canonical form, so that equal values give equal trial keys."""
        return _by_output(value, classes, names) if key == "class_fractions" else value

    def _assumed(self) -> dict[str, Any]:
        """`assume`, with each value checked as the key's own would be."""
        checked = {}
        for key, value in self._true("assume").items():
            if key not in self._assumable:
                raise BadKeyError("assume", f"{key!r} cannot be assumed. {suggest(key, self._assumable)}")
            try:
                checked[key] = getattr(type(self).model_validate(dict(self) | {key: value}), key)
            except ValidationError as error:
                raise BadKeyError("assume", f"{key}: {error.errors()[0]['msg'].lower()}; got {value!r:.80}") from None
        return checked

    def _settled(self, classes: Classes, names: Sequence[str], seed: int, places: Places) -> Self:
        where = classes, names, seed, places
        truth = {key: self._canonical(key, self._true(key), *where) for key in self._assumable}
        try:
            told = {key: self._canonical(key, value, *where) for key, value in self._assumed().items()}
        except BadKeyError as error:
            raise error if error.key == "assume" else BadKeyError("assume", f"{error.key}: {error}") from None
        if truth["imbalance"] != 1 and len(classes.known) < 2:
            raise BadKeyError("imbalance", "a long tail needs at least two known classes")
        canonical = truth | {"assume": {key: value for key, value in told.items() if value != truth[key]}}
        return self.model_copy(update={key: value for key, value in canonical.items() if value != self._true(key)})

    def _kept(self, context: Context, *, told: bool) -> np.ndarray | None:
        read, kept = self._told if told else self._true, np.ones(context.outputs)
        kept[: context.known] = read("imbalance") ** -np.linspace(0, 1, context.known)
        for output, fraction in read("class_fractions").items():
            kept[int(output)] *= fraction
        return None if (kept == 1).all() else kept


def _by_output(fractions: dict[int | str, float], classes: Classes, names: Sequence[str]) -> dict[str, float]:
    """The `class_fractions` that are below 1, keyed by the index of the network's output in place of the class."""
    found: dict[int, float] = {}
    for name, fraction in fractions.items():
        # The keys of a campaign file's mappings arrive as text.
        given = int(name) if isinstance(name, str) and name.isdecimal() and name not in names else name
        (index,) = class_indices("class_fractions", [given], names)
        if index in found or index not in (*classes.known, *classes.hidden):
            fault = "is given twice" if index in found else "is no class of this task"
            raise BadKeyError("class_fractions", f"the class {names[index]!r} {fault}")
        found[index] = fraction
    if len({found.get(index, 1) for index in classes.hidden}) > 1:
        raise BadKeyError("class_fractions", "the hidden classes are merged into one, so give them all the same share")
    outputs = classes.outputs(np.array(list(found), np.int64)).tolist()
    return {str(output): share for output, share in sorted(zip(outputs, found.values(), strict=True)) if share < 1}
