"""What the folder holds of a trial that is still training."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Running(BaseModel):
    """`running/KEY.json`. It is only for watching: no table reads it."""

    model_config = ConfigDict(frozen=True)

    key: str
    """The trial's key. If it is pruned, its record will have another."""
    task: str
    method: str
    """The method's label."""
    phase: Literal["search", "repeat"]
    repeat: int
    hyperparameters: dict[str, Any]
    """The searched keys' values."""
    started: float
    """Unix time."""
    curves: dict[str, list[float]]
    """As in a record, for the epochs so far."""
