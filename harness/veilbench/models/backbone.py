"""A timm network as plain arrays, which travel to workers and stay with kept models. Nothing is unpickled."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from veilbench.core.errors import CampaignError
from veilbench.core.messages import log
from veilbench.data.dataset import AbsentError, Places
from veilbench.data.paths import candidates

_FILES = ("config.json", "model.safetensors")
_CONFIG = "veilbench.config"
_AT_ONCE = 16


def _timm() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import timm
    except ImportError as error:
        raise CampaignError("the pretrained model needs timm: pip install timm") from error
    return timm


def _create(config: Mapping[str, Any]) -> Any:
    timm = _timm()
    if not timm.is_model(config["architecture"]) or ":" in config["architecture"]:
        raise CampaignError(f"timm {timm.__version__} has no network {config['architecture']!r}; upgrade it")
    # Not create_model, whose own keywords would let a config name a checkpoint to unpickle.
    arguments = {key: value for key, value in config["arguments"].items() if not key.startswith("pretrained")}
    return timm.models.model_entrypoint(config["architecture"].partition(".")[0])(pretrained=False, **arguments)


class Backbone(nn.Module):
    """A pretrained network without its classifier: from raw pixels to pooled features."""

    def __init__(self, body: nn.Module, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.body, self.size = body, tuple(config["size"])
        self.mean = nn.Buffer(config["white"] * torch.tensor(config["mean"]).view(-1, 1, 1))
        self.sd = nn.Buffer(config["white"] * torch.tensor(config["sd"]).view(-1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        if pixels.shape[2:] != self.size:
            pixels = nn.functional.interpolate(pixels, self.size, mode="bilinear", antialias=True)
        return self.body(((pixels - self.mean) / self.sd).contiguous(memory_format=torch.channels_last))

    @torch.no_grad()
    def width(self) -> int:
        return self.eval()(torch.zeros(1, 1, *self.size)).shape[1]

    @torch.no_grad()
    def features(self, *images: np.ndarray) -> np.ndarray:
        """The features of the images in all the arrays, in order."""
        self.eval()
        if (count := sum(map(len, images))) > 500:
            log.info("Computing the pretrained features of %d images", count)
        parts = (x[start : start + _AT_ONCE] for x in images for start in range(0, len(x), _AT_ONCE))
        return torch.cat([self(torch.from_numpy(part.astype(np.float32))) for part in parts]).numpy()


def restore(assets: Mapping[str, np.ndarray]) -> Backbone:
    """Rebuild the backbone from the arrays that `fetch` returned."""
    config = json.loads(assets[_CONFIG].tobytes())
    body = _create(config)
    body.reset_classifier(0)
    body.load_state_dict({name: torch.tensor(array) for name, array in assets.items() if name != _CONFIG})
    return Backbone(body.to(memory_format=torch.channels_last), config)


def _files(name: str, places: Places) -> list[Path]:
    if folder := next((path for path in candidates(name, places) if path.is_dir()), None):
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise CampaignError(
                f"{folder} lacks {' and '.join(missing)}, as timm saves them. Pickled weights (.bin, .pth) are not read"
            )
        return [folder / file for file in _FILES]
    if name.count("/") != 1 or name[0] in "./~":
        raise CampaignError(f"{name!r} is neither a folder nor a Hugging Face id, such as timm/resnet18.a1_in1k")
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):  # once it is in the cache, the Hub is not contacted again
        return [Path(hf_hub_download(name, file, local_files_only=True)) for file in _FILES]
    if not places.download:
        raise AbsentError(name)
    log.info("Downloading %s from the Hugging Face Hub", name)
    try:
        return [Path(hf_hub_download(name, file)) for file in _FILES]
    except Exception as error:  # the errors of whichever HTTP library the Hub's client uses
        raise CampaignError(
            f"{name!r} is no folder, and could not be downloaded ({str(error).strip().partition(chr(10))[0]}). Check"
            f" the id, or put its {' and '.join(_FILES)} in a folder and give that as `id`"
        ) from error


def fetch(name: str, places: Places, size: int | None, white: int) -> dict[str, np.ndarray]:
    """Load a timm network without its classifier, check that it runs, and return the arrays that `restore` takes."""
    from safetensors.torch import load_file

    _timm()
    config_file, weights_file = _files(name, places)
    try:
        saved = json.loads(config_file.read_bytes())
        config = {"architecture": saved["architecture"], "arguments": saved.get("model_args", {}), "white": white}
        body = _create(config)
        inputs = {**body.pretrained_cfg, **saved.get("pretrained_cfg", saved)}
        config |= {
            "size": [size] * 2 if size else inputs["input_size"][1:],
            "mean": inputs["mean"],
            "sd": inputs["std"],
        }
        body.reset_classifier(0)
        weights = load_file(weights_file)
        body.load_state_dict({key: weights[key] for key in body.state_dict()})
        Backbone(body, config).width()
    except CampaignError:
        raise
    except Exception as error:
        raise CampaignError(
            f"{name} is not a whole timm network that takes images of this size ({type(error).__name__}:"
            f" {str(error)[:200]})"
        ) from error
    assets = {key: value.numpy() for key, value in body.state_dict().items()}
    return assets | {_CONFIG: np.frombuffer(json.dumps(config, sort_keys=True).encode(), np.uint8)}
