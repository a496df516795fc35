"""The environment variables that MLflow must see when it is imported."""

from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from veilbench.tracking.uri import SERVERS

NO_OUTSIDE_CONTACT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}

# The user's variables with these prefixes would send runs elsewhere, or let a write be lost unseen.
_IGNORED = (
    "MLFLOW_RUN_",
    "MLFLOW_EXPERIMENT_",
    "MLFLOW_TRACKING_URI",
    "MLFLOW_REGISTRY_URI",
    "MLFLOW_ENABLE_ASYNC_LOGGING",
    "MLFLOW_ENABLE_SYSTEM_METRICS_LOGGING",
)

# With its default timeouts MLflow would wait for a quarter of an hour. These end within `publisher.PATIENCE`.
_PATIENCE = {
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "PGCONNECT_TIMEOUT": "10",
}


def mlflow_environment(current: Mapping[str, str], uri: str | None) -> dict[str, str]:
    """`current`, adjusted for the store at `uri`. The folder's own (None) ignores the user's MLflow settings."""
    ignored = ("MLFLOW_", "_MLFLOW_") if uri is None else _IGNORED
    environment = _PATIENCE | {key: value for key, value in current.items() if not key.startswith(ignored)}
    parts = urlsplit(uri or "")
    if parts.scheme in SERVERS and parts.username:
        environment["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
        environment["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
    return environment | NO_OUTSIDE_CONTACT | {"MLFLOW_DISABLE_AGENT_HINT": "1"}
