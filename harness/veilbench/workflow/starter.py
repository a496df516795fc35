"""`veilbench init`: a folder from which a campaign can be edited and sent to a cluster."""

import os
import shlex
import sys
from pathlib import Path

from veilbench.campaign.overrides import built_in_campaigns
from veilbench.core.errors import CampaignError, suggest
from veilbench.core.files import configs_folder, user_path
from veilbench.workflow.pins import constraints, pinned, torch_build

_PINNED = ("ray[default]", "torch")


def _template(name: str) -> str:
    return (configs_folder() / "clusters" / name).read_text(encoding="utf-8")


def _ray_files(cluster: str) -> dict[str, bytes]:
    text = _template(f"{cluster}.yaml")
    if build := torch_build():
        text = text.replace('"torch"', '"torch" --extra-index-url TORCH_INDEX')
        advice = f"# For TORCH_INDEX, write the index URL that PyTorch's install guide gives for its {build} builds."
        text = text.replace("\nsetup_commands:", f"\n{advice}\nsetup_commands:")
    for requirement in _PINNED:
        text = text.replace(f'"{requirement}"', f'"{requirement}=={pinned(requirement.partition("[")[0])}"')
    return {
        "cluster.yaml": text.encode(),
        "constraints.txt": constraints().encode(),
        "submit.py": (configs_folder() / "submit.py").read_bytes(),
    }


def _slurm_files() -> dict[str, bytes]:
    script = _template("slurm.sbatch").replace("python=PYTHON", f"python={shlex.quote(sys.executable)}")
    return {"job.sbatch": script.encode(errors="surrogateescape")}


def write_starter(name: str, folder: Path, cluster: str = "ssh") -> list[Path]:
    """Write the built-in campaign `name` and a cluster's files, and return their paths. A failure leaves none."""
    campaigns = built_in_campaigns()
    if name not in campaigns:
        raise CampaignError(f"there is no built-in campaign {name!r}. {suggest(name, campaigns)}")
    folder = user_path(folder).absolute()
    launching = _slurm_files() if cluster == "slurm" else _ray_files(cluster)
    contents = {"campaign.yaml": campaigns[name].read_bytes(), **launching}
    files = {folder / file: content for file, content in contents.items()}
    if present := [path.name for path in files if os.path.lexists(path)]:
        raise CampaignError(f"{folder} already has {', '.join(present)}, so nothing was written. Name another folder")
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        why = "it is a file" if os.path.isfile(folder) else error.strerror  # noqa: PTH113 (Path.is_file may raise)
        raise CampaignError(f"nothing can be written in {folder}: {why}. Name another folder") from error
    return written
