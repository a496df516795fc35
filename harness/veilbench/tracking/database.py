"""The folder's `mlflow.db`: made whole or not at all, rebuilt if it is unreadable, and mended after a move."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import event
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.pool import Pool

from veilbench.tracking.local import LocalStore
from veilbench.tracking.private import create_tables, mend_paths, sqlite_uri


def _inode(path: str) -> int | None:
    try:
        return Path(path).stat().st_ino if path else None
    except OSError:
        return None


def _on_connect(connection: Any, record: Any) -> None:
    if not isinstance(connection, sqlite3.Connection):
        return
    # Five flushes a trial would cost more than the rest together, and a database that a power cut spoils is rebuilt.
    connection.execute("PRAGMA synchronous = OFF")
    path = connection.execute("PRAGMA database_list").fetchone()[2]
    record.info["file"] = (path, _inode(path))


def _on_checkout(connection: Any, record: Any, proxy: Any) -> None:
    path, inode = record.info.get("file", ("", None))
    if _inode(path) != inode:
        raise DisconnectionError("the database file was replaced")


def _remove(database: Path) -> None:
    for suffix in ("-journal", "-wal", "-shm", ""):
        database.with_name(database.name + suffix).unlink(missing_ok=True)


def _client(database: Path) -> MlflowClient:
    return MlflowClient(sqlite_uri(database))


def _create(store: LocalStore) -> None:
    # A kill during MLflow's migrations would leave a database that it can neither open nor finish.
    fresh = store.directory / "new.db"
    _remove(fresh)
    create_tables(fresh, store.artifacts)
    _remove(store.database)
    fresh.replace(store.database)


def _fault(database: Path) -> str | None:
    """Why the database must be rebuilt, or None. A fault that rebuilding would not mend, such as a lock, is raised."""
    try:
        with closing(sqlite3.connect(database)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return "is damaged"
            connection.execute("SELECT 1 FROM alembic_version, experiments, runs, metrics LIMIT 1")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR"):
            raise
        return "is damaged"
    try:
        _client(database)
    except Exception as error:
        outdated = isinstance(error, MlflowException) and "database schema" in str(error)
        if not outdated and "locate revision" not in str(error):
            raise
        return "was written by another version of MLflow"
    return None


def open_database(store: LocalStore, warn: Callable[[str], None]) -> MlflowClient:
    """A client for the folder's database, which is made or rebuilt if need be. The caller must hold the store's lock.

    From then on, no SQLite database that this process opens through SQLAlchemy waits for the disk.
    """
    if not event.contains(Pool, "connect", _on_connect):
        event.listen(Pool, "connect", _on_connect)
        event.listen(Pool, "checkout", _on_checkout)
    if store.database.exists() and (fault := _fault(store.database)):
        aside = store.database.replace(store.directory / "old.db")
        warn(f"{store.database} {fault}, so it is rebuilt from the records. The old file is now {aside}")
    if not store.database.exists():
        _create(store)
    mend_paths(store)
    return _client(store.database)
