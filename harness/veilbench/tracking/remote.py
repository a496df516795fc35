"""A store outside the folder: a server, or a database reached directly."""

import re
import uuid
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from platformdirs import user_data_path

from veilbench.core.files import write_atomically
from veilbench.tracking.uri import SERVERS, is_database, sqlite_path


def folder_identity(folder: Path) -> str:
    """A random id, kept in `mlflow.id`, that tells this folder's runs from another's with the same campaign name."""
    path = folder / "mlflow.id"
    identity = path.read_text(errors="replace").strip() if path.exists() else ""
    if not re.fullmatch("[0-9a-f]{32}", identity):
        identity = uuid.uuid4().hex
        write_atomically(path, f"{identity}\n")
    return identity


def open_remote(uri: str) -> tuple[MlflowClient, str | None]:
    """A client, and where a new experiment's artifacts go: None leaves that to the server."""
    parts = urlsplit(uri)
    if parts.scheme in SERVERS:
        # The credentials are in the environment, where no message repeats them.
        return MlflowClient(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()), None
    if not is_database(uri):
        return MlflowClient(uri), None

    from sqlalchemy import create_engine

    if parts.scheme == "postgresql" and not find_spec("psycopg"):
        uri = uri.replace(":", "+psycopg2:", 1)  # SQLAlchemy's default driver depends on its version
    database = sqlite_path(uri)
    home = database.parent if database else user_data_path("veilbench")
    home.mkdir(parents=True, exist_ok=True)
    engine = create_engine(uri)
    engine.connect().close()  # MLflow would try for minutes
    engine.dispose()
    # Processes that open one new database together break its migrations.
    with FileLock(home / ".mlflow.lock", timeout=30):
        return MlflowClient(uri), (home / "mlartifacts").as_uri()
