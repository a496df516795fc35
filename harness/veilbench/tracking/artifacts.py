"""A report's files, as the artifacts of its run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from mlflow import MlflowClient

from veilbench.tracking.run import Run
from veilbench.tracking.sources import ReportFiles
from veilbench.tracking.stored import Stored


@dataclass(frozen=True)
class Artifacts:
    client: MlflowClient
    on_server: bool
    """Whether the store may be on another machine, which has its own disk."""
    warn: Callable[[str], None]

    def _names(self, run: str, folder: str | None = None) -> Iterator[str]:
        for entry in self.client.list_artifacts(run, folder):
            yield from self._names(run, entry.path) if entry.is_dir else [entry.path]

    def fit(self, stored: Stored, run: Run) -> bool:
        """Whether the stored run holds no file that `run` lacks. MLflow's client cannot remove one."""
        return set(self._names(stored.id)) <= set(run.content.file_names)

    def upload(self, stored: Stored, files: ReportFiles, beat: Callable[[], None]) -> None:
        home = urlsplit(self.client.get_run(stored.id).info.artifact_uri)
        if self.on_server and home.scheme in ("", "file"):
            self.warn(
                f"the MLflow server keeps this experiment's files under a path of its own, so the report goes to "
                f"{home.path} on this machine, and the server shows it only if it shares that disk. To send it, start "
                "the server with --artifacts-destination in place of --default-artifact-root, and delete mlflow.id "
                "in the output folder to get a new experiment"
            )
        for name in files.digests:
            self.client.log_artifact(stored.id, str(files.directory / name), PurePosixPath(name).parent.name or None)
            beat()
        for preview, name in files.previews.items():
            self.client.log_text(stored.id, (files.directory / name).read_text("utf-8", "replace"), preview)
            beat()
