"""Augmentation beyond shifts and flips, on standardised images [items, channels, height, width]."""

import math

import numpy as np
import torch
from torch import Tensor

_TURN = math.radians(12)
_LOG_STRETCH = 0.12
_SHEAR = 0.15
_ERASED = 3 / 7
"""The erased patch's size, as a fraction of each side: 12 pixels of 28."""


def draw_warps(items: int, rng: np.random.Generator) -> Tensor:
    """[items, 2, 2]: linear maps of (across, down), each a slight turn, stretch and shear."""
    turn, wide, tall, shear = rng.uniform(-1, 1, (4, items)) * np.array(
        [[_TURN], [_LOG_STRETCH], [_LOG_STRETCH], [_SHEAR]]
    )
    cos, sin, wide, tall = np.cos(turn), np.sin(turn), np.exp(wide), np.exp(tall)
    return (
        torch.from_numpy(np.stack([cos * wide, shear - sin * tall, sin * wide, cos * tall], 1)).view(-1, 2, 2).float()
    )


def warped(x: Tensor, maps: Tensor) -> Tensor:
    """The images under the linear `maps`, which act on pixels counted from the centre. Edges extend outwards."""
    height, width = x.shape[2:]
    down, across = (torch.arange(side, device=x.device) - (side - 1) / 2 for side in (height, width))
    pixels = torch.stack(torch.meshgrid(across, down, indexing="xy"), 2).view(-1, 2)
    to_grid = torch.stack([maps[:, 0] * (2 / width), maps[:, 1] * (2 / height)], 2)
    grid = (pixels @ to_grid).view(-1, height, width, 2)
    return torch.nn.functional.grid_sample(x, grid, padding_mode="border", align_corners=False)


def draw_centres(items: int, height: int, width: int, rng: np.random.Generator) -> Tensor:
    """[items, 2]: a pixel of each image, as (down, across)."""
    return torch.from_numpy(rng.integers(0, (height, width), (items, 2)))


def erased(x: Tensor, centres: Tensor) -> Tensor:
    """Cutout (DeVries and Taylor 2017): a patch about each centre, cut off at the edges, becomes 0."""
    inside = []
    for side, centre in zip(x.shape[2:], centres.unbind(1), strict=True):
        size = round(_ERASED * side)
        offsets = torch.arange(side, device=x.device) - centre[:, None] + size // 2
        inside.append((offsets >= 0) & (offsets < size))
    return x * ~(inside[0][:, None, :, None] & inside[1][:, None, None, :])
