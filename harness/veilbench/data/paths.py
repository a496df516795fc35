"""Finding a user's files."""

from pathlib import Path

from veilbench.core.errors import BadKeyError, suggest
from veilbench.core.files import user_path
from veilbench.data.dataset import Places


def candidates(written: str, places: Places) -> list[Path]:
    """Where a path may lead: beside the campaign file, or else under the data folder."""
    path = user_path(written)
    return list(dict.fromkeys([places.base / path, places.data_dir / path]))


def locate(key: str, written: str, places: Places) -> Path:
    """The first of a path's `candidates` that exists. Otherwise it raises an error that blames the campaign's `key`."""
    try:
        paths = candidates(written, places)
        if found := next((path for path in paths if path.exists()), None):
            return found
        hint = suggest(paths[0].name, (path.name for path in paths[0].parent.glob("*") if path.suffix != ".yaml"))
    except OSError as error:
        raise BadKeyError(key, f"{written} cannot be read: {error}") from error
    also = f", nor does {paths[1]} (under --data-dir)" if len(paths) > 1 else ""
    raise BadKeyError(key, f"{paths[0]} does not exist{also}. {hint if hint.startswith('Did') else ''}".strip())
