"""Every use of MLflow's tables and private parts. They are why pyproject.toml bounds its version by the minor.

Each one does what MLflow has no call for, or saves time in every campaign or start of the UI.
"""

import os
import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL

from veilbench.tracking.local import LocalStore
from veilbench.tracking.run import LOGGED, OWNER, Point
from veilbench.tracking.stored import Stored

_COLUMNS = {
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time end_time "
    "source_version lifecycle_stage artifact_uri experiment_id deleted_time",
    "tags": "run_uuid key value",
    "params": "run_uuid key value",
    "metrics": "run_uuid key value timestamp step is_nan",
    "latest_metrics": "run_uuid key value timestamp step is_nan",
}


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


class Bulk:
    """Writes to the folder's own database, each in one transaction.

    MLflow's client takes five times as long, as much as a small trial's training, and cannot put runs in order.
    """

    def __init__(self, connection: sqlite3.Connection, artifacts: str) -> None:
        self._connection, self._artifacts = connection, artifacts

    def __del__(self) -> None:
        self._connection.close()

    @classmethod
    def open(cls, store: LocalStore) -> Self | None:
        """None unless the tables are exactly those that it knows: with another MLflow, the client does the work."""
        connection = sqlite3.connect(store.database, check_same_thread=False)
        bulk = cls(connection, store.artifacts.as_uri())
        connection.execute("PRAGMA synchronous = OFF")
        for table, columns in _COLUMNS.items():
            if {row[1] for row in connection.execute(f"PRAGMA table_info({table})")} != set(columns.split()):
                return None
        return bulk

    def _insert(self, table: str, run: str, rows: Sequence[tuple[object, ...]]) -> None:
        names = _COLUMNS[table].split()
        statement = f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        self._connection.executemany(statement, [(run, *row) for row in rows])

    def create(self, experiment: str, new: Stored, points: Sequence[Point], params: Mapping[str, str]) -> str:
        """Add a whole run, and return its id."""
        run = uuid.uuid4().hex
        home = f"{self._artifacts}/{run}/artifacts"
        info = (new.name, "UNKNOWN", "", "", "unknown", new.status, new.start, new.end, "", "active", home)
        with self._connection:
            self._insert("runs", run, [(*info, experiment, None)])
            self.log(run, points, params, new.tags | {"mlflow.runName": new.name})
        return run

    def set_start(self, run: str, start: int) -> None:
        with self._connection:
            self._connection.execute("UPDATE runs SET start_time = ? WHERE run_uuid = ?", (start, run))

    def log(self, run: str, points: Sequence[Point], params: Mapping[str, str], tags: Mapping[str, str]) -> None:
        """A metric's points must be in order, and later than any that the run has."""
        with self._connection:
            self._insert("tags", run, list(tags.items()))
            self._insert("params", run, list(params.items()))
            self._insert("metrics", run, [(*point, False) for point in points])
            self._insert("latest_metrics", run, list({point.key: (*point, False) for point in points}.values()))


def create_tables(database: Path, artifacts: Path) -> None:
    """Make a new database. MLflow's client cannot: it would reuse its store for an earlier file of that name."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(sqlite_uri(database), artifacts.as_uri())


def mend_paths(store: LocalStore) -> None:
    """Point the stored absolute artifact paths at this folder, so that a moved or copied one uses its own files."""
    root = store.artifacts.as_uri()
    ours = "experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = :owner)"
    values = {"root": root, "owner": OWNER, "logged": LOGGED}
    wanted = ":root || '/' || run_uuid || '/artifacts'"
    with closing(sqlite3.connect(store.database)) as connection, connection:
        connection.execute(
            f"UPDATE experiments SET artifact_location = :root WHERE {ours} AND artifact_location != :root", values
        )
        connection.execute(f"UPDATE runs SET artifact_uri = {wanted} WHERE {ours} AND artifact_uri != {wanted}", values)
        for (run,) in connection.execute(
            "SELECT run_uuid FROM tags WHERE key = 'phase' AND value = 'report'"
        ).fetchall():
            if not (store.artifacts / run).is_dir():
                connection.execute("DELETE FROM tags WHERE key = :logged AND run_uuid = :run", values | {"run": run})


def experiment_with(tag: str, store: LocalStore) -> str | None:
    """The id of an experiment with that tag, or None. It is safe while another process makes the database."""
    query = "SELECT experiment_id FROM experiment_tags WHERE key = ?"
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{store.database.as_uri()}?mode=ro", uri=True)) as database:
        for (found,) in database.execute(query, [tag]):
            return str(found)
    return None


def server_app(store: LocalStore) -> Any:
    """The application that `mlflow server` runs, without the further processes that would each import MLflow."""
    from mlflow.server import constants

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = sqlite_uri(store.database)
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = sqlite_uri(store.database)
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = store.artifacts.as_uri()
    from mlflow.server.fastapi_app import app

    return app
