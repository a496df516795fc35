"""Writing a report's files and listing them in `.report.json`, so that stale ones can be removed safely."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from veilbench.core.files import write_atomically

NAME = ".report.json"
_OURS = re.compile(r"(tables|figures)/[^/\\\x00]+\.(tex|md|csv|pdf|png)")


class _Written(BaseModel):
    digest: str
    source: str = ""
    """The digest of what it was drawn from."""


_INVENTORY = TypeAdapter(dict[str, _Written])


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Inventory:
    """Writes a report's files. A stale file is removed only if it still holds exactly what veilbench wrote."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.current: dict[str, _Written] = {}
        try:
            self.earlier = _INVENTORY.validate_json((directory / NAME).read_bytes())
        except (OSError, ValidationError):
            self.earlier = {}

    def _holds(self, name: str, digest: str) -> bool:
        path = self.directory / name
        return path.is_file() and sha256(path.read_bytes()) == digest

    def write(self, name: str, content: bytes | str, source: str = "") -> None:
        content = content.encode(errors="replace") if isinstance(content, str) else content
        written = _Written(digest=sha256(content), source=source)
        if not self._holds(name, written.digest):
            write_atomically(self.directory / name, content)
        self.current[name] = written

    def made_from(self, name: str, source: str) -> bytes | None:
        """The file's content, if it is intact and was made from this source."""
        written = self.earlier.get(name)
        intact = written and written.source == source and self._holds(name, written.digest)
        return (self.directory / name).read_bytes() if intact else None

    def remove_stale(self) -> None:
        # Where case is ignored, a stale name may be a current file.
        current = {name.casefold(): self.directory / name for name in self.current}
        for name, written in self.earlier.items():
            if name not in self.current and _OURS.fullmatch(name) and self._holds(name, written.digest):
                twin = current.get(name.casefold())
                if not (twin and twin.samefile(self.directory / name)):
                    (self.directory / name).unlink()
        self.earlier = {}

    def save(self) -> None:
        content = _INVENTORY.dump_json({**self.earlier, **self.current}, indent=1)
        if not self._holds(NAME, sha256(content)):
            write_atomically(self.directory / NAME, content)


@contextmanager
def writing(directory: Path) -> Iterator[Inventory]:
    """An inventory to write a report through. Stale files are removed only once the whole report is written."""
    inventory = Inventory(directory)
    try:
        yield inventory
        inventory.remove_stale()
    finally:
        inventory.save()
