"""The names that tasks and methods get from their keys."""

import json
from collections.abc import Mapping
from typing import Any


def spelt(value: Any, *, keys: bool = False) -> str:
    """A key's value as part of a name. A mapping's own keys are left out, unless `keys`."""
    if keys and isinstance(value, dict):
        return "+".join(f"{key}-{spelt(each, keys=True)}" for key, each in value.items()) or "none"
    if isinstance(value, list | dict):
        return "+".join(map(spelt, value.values() if isinstance(value, dict) else value)) or "none"
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _flat(varied: Mapping[str, Any]) -> dict[str, Any]:
    """`varied`, with a whole `train` mapping replaced by its keys: its values alone would say little in a name."""
    train = varied.get("train")
    return (
        {key: value for key, value in varied.items() if key != "train"} | train
        if isinstance(train, dict) and train
        else dict(varied)
    )


def variant_label(label: str, varied: Mapping[str, Any]) -> str:
    """A method's label with the values that `each` gave it, as in clf(loss=hinge)."""
    brief = ", ".join(f"{key.removeprefix('train.')}={spelt(value)}" for key, value in _flat(varied).items())
    return f"{label}({brief})" if varied else label
