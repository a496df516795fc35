"""Downloading a file once: under a lock, checked, and put in place in one step."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from veilbench.core.errors import CampaignError
from veilbench.core.files import write_atomically
from veilbench.core.messages import log
from veilbench.data.dataset import AbsentError, Places

REPLACE_IT = "Replace it, or delete it to have it downloaded"
"""The advice on a built-in dataset's damaged file."""
_TIMEOUT = 20


@dataclass(frozen=True)
class Remote:
    """A published file, where it belongs, and its mirrors."""

    path: Path
    urls: tuple[str, ...]
    md5: str


def fetch(missing: Callable[[], Sequence[Remote]], places: Places) -> None:
    """Download the files that `missing` lists. It is called again under a lock, as another campaign may be first."""
    if not (wanted := missing()):
        return
    if not places.download:
        raise AbsentError(f"{wanted[0].path} is not there yet")
    try:
        places.data_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(places.data_dir / ".download.lock"):
            for remote in missing():
                write_atomically(remote.path, _download(remote))
    except OSError as error:
        files = "\n".join(f"  {each.urls[0]}\n    as {each.path}\n    with MD5 {each.md5}" for each in missing())
        raise CampaignError(
            f"could not download the dataset ({error}).\nIf this machine has no network, run `veilbench fetch` on one"
            " that has, with a --data-dir that both can read. If the host is down, any copy with the same checksum"
            " will do, such as one that torchvision has downloaded. Put these files in place, or name a folder that"
            f" has them with --data-dir:\n{files}"
        ) from error


def _download(remote: Remote) -> bytes:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT, headers={"Accept-Encoding": "identity"})
    faults = []
    for url in remote.urls:
        log.info("Downloading %s", url)
        # Through a temporary folder: only their owner can read pooch's files, and a lab shares its data folder.
        with tempfile.TemporaryDirectory() as folder:
            try:
                return Path(
                    pooch.retrieve(url, f"md5:{remote.md5}", "file", folder, downloader=downloader)
                ).read_bytes()
            except OSError as error:
                faults.append(_first_cause(error))
            except ValueError:
                faults.append(f"{url} has the wrong checksum")
    raise OSError("; ".join(dict.fromkeys(faults)))


def _first_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error)
