"""The MLflow store in an output folder: its files, its lock, and a stamp that says it is up to date."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from veilbench.core.files import write_atomically
from veilbench.tracking.sources import Sources, file_state


@dataclass(frozen=True)
class LocalStore:
    folder: Path

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def directory(self) -> Path:
        return self.folder / "mlflow"

    @property
    def artifacts(self) -> Path:
        return self.directory / "artifacts"

    def lock(self) -> BaseFileLock:
        """The lock that whoever writes to the store must hold: a run, a report or the UI."""
        self.directory.mkdir(exist_ok=True)
        return FileLock(self.directory / "lock")

    def state(self) -> list[Any]:
        """A value that changes if the database is written, removed or moved."""
        return [str(self.folder), *(file_state(self.database) or ()), self.artifacts.is_dir()]

    def _stamp(self) -> dict[str, Any]:
        try:
            stamp = json.loads((self.directory / "stamp.json").read_bytes())
            return stamp if stamp["state"] == self.state() and self.database.exists() else {}
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def experiment_holding(self, sources: Sources) -> str | None:
        """The experiment's id, if the store was last written from these sources and has not been touched since."""
        stamp = self._stamp()
        return stamp.get("experiment") if sources.fingerprints().items() <= stamp.items() else None

    def stamp(self, sources: Sources, experiment: str) -> None:
        stamp = {"state": self.state(), "experiment": experiment, **sources.fingerprints()}
        write_atomically(self.directory / "stamp.json", json.dumps(stamp))
