"""RandAugment (Cubuk et al. 2020), with torchvision's operations and defaults: two an image, at magnitude 9 of 30.

Operations take images [items, channels, height, width] of levels from 0 to 255, and each item's sign, 1 or −1.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_ROUNDS = 2
_MAGNITUDE = 9 / 30
_SHEAR = 0.3 * _MAGNITUDE
_TRANSLATION = 150 / 331 * _MAGNITUDE
"""The distance of a translation, as a fraction of the side."""
_TURN = math.radians(30 * _MAGNITUDE)
_ENHANCEMENT = 0.9 * _MAGNITUDE
_POSTER_STEP = 2 ** round(4 * _MAGNITUDE)
_WHITE = 255


def _sources(height: int, width: int, sign: int) -> np.ndarray:
    """[moves, pixels]: the pixel that each one is read from, or `height * width` where that lies outside the image."""
    down, across = np.mgrid[:height, :width] + 0.5
    below, beside = down - height / 2, across - width / 2
    cos, sin = math.cos(_TURN), math.sin(sign * _TURN)
    moves = [
        (down, across),
        (down, across + sign * _SHEAR * down),
        (down + sign * _SHEAR * across, across),
        (down, across - sign * int(_TRANSLATION * width)),
        (down - sign * int(_TRANSLATION * height), across),
        (height / 2 + cos * below + sin * beside, width / 2 + cos * beside - sin * below),
    ]
    rows, columns = np.floor(moves).astype(np.int64).reshape(len(moves), 2, -1).swapaxes(0, 1)
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return np.where(inside, rows * width + columns, height * width)


def _enhanced(x: Tensor, sign: Tensor, plain: Tensor) -> Tensor:
    """The images pushed away from `plain` (sign 1), or blended towards it (sign −1)."""
    return (x + _ENHANCEMENT * sign * (x - plain)).clamp_(0, _WHITE)


def _grey(x: Tensor) -> Tensor:
    if x.shape[1] != 3:
        return x.mean(1, keepdim=True)
    red, green, blue = x.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _brightness(x: Tensor, sign: Tensor) -> Tensor:
    return (x * (1 + _ENHANCEMENT * sign)).clamp_(0, _WHITE)


def _colour(x: Tensor, sign: Tensor) -> Tensor:
    return _enhanced(x, sign, _grey(x))


def _contrast(x: Tensor, sign: Tensor) -> Tensor:
    return _enhanced(x, sign, _grey(x).mean((2, 3), keepdim=True))


def _sharpness(x: Tensor, sign: Tensor) -> Tensor:
    """The blur weighs a pixel by 5 and each of its 8 neighbours by 1, and leaves the border as it is."""
    blurred = x.clone()
    if min(x.shape[2:]) >= 3:
        blurred[..., 1:-1, 1:-1] = (9 * functional.avg_pool2d(x, 3, stride=1) + 4 * x[..., 1:-1, 1:-1]) / 13
    return _enhanced(x, sign, blurred)


def _posterise(x: Tensor, sign: Tensor) -> Tensor:
    return x.round().div_(_POSTER_STEP, rounding_mode="floor").mul_(_POSTER_STEP)


def _solarise(x: Tensor, sign: Tensor) -> Tensor:
    return torch.where(x >= _WHITE * (1 - _MAGNITUDE), _WHITE - x, x)


def _autocontrast(x: Tensor, sign: Tensor) -> Tensor:
    darkest = x.amin((2, 3), keepdim=True)
    spread = x.amax((2, 3), keepdim=True) - darkest
    # Under half a level is rounding error in a flat channel, which stretching would turn into a pattern.
    return torch.where(spread >= 0.5, (x - darkest) * (_WHITE / spread), x)


def _equalise(x: Tensor, sign: Tensor) -> Tensor:
    """As Pillow does, which leaves a channel alone if under 255 of its pixels are below its brightest level."""
    levels = x.flatten(2).round().clamp_(0, _WHITE).long()
    counts = levels.new_zeros(*x.shape[:2], _WHITE + 1).scatter_add_(2, levels, torch.ones_like(levels))
    darker = counts.cumsum(2) - counts
    step = darker.gather(2, levels.amax(2, keepdim=True)) // _WHITE
    table = ((darker + step // 2) // step.clamp(min=1)).clamp_(max=_WHITE)
    return torch.where(step[..., None] > 0, table.gather(2, levels).view(x.shape), x)


_MOVES = ("identity", "shear-x", "shear-y", "translate-x", "translate-y", "rotate")
_RECOLOURINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "brightness": _brightness,
    "colour": _colour,
    "contrast": _contrast,
    "sharpness": _sharpness,
    "posterise": _posterise,
    "solarise": _solarise,
    "autocontrast": _autocontrast,
    "equalise": _equalise,
}
OPERATIONS = (*_MOVES, *_RECOLOURINGS)


def draw_choices(items: int, rng: np.random.Generator) -> np.ndarray:
    """[rounds, items]: twice an index into `OPERATIONS`, plus 1 for the negative sign."""
    return rng.integers(0, 2 * len(OPERATIONS), (_ROUNDS, items))


class RandAugment:
    """RandAugment for images like `x`, whose lowest and highest values are taken for black and white."""

    def __init__(self, x: np.ndarray, device: torch.device) -> None:
        self._black = float(x.min())
        self._level = (float(x.max()) - self._black) / _WHITE or 1.0
        sources = np.stack([_sources(x.shape[2], x.shape[3], sign) for sign in (1, -1)], 1)
        self._sources = torch.from_numpy(sources).flatten(0, 1).to(device)

    def __call__(self, x: Tensor, choices: np.ndarray, on_device: Tensor) -> Tensor:
        """Apply `choices` to `x`. `on_device` is their copy on the device, so that no value is read back from it."""
        x = (x - self._black) / self._level
        for counted, chosen in zip(choices, on_device, strict=True):
            counts = np.bincount(counted // 2, minlength=len(OPERATIONS)).tolist()
            x = self._round(x, chosen, [sum(counts[: len(_MOVES)]), *counts[len(_MOVES) :]])
        return x.mul_(self._level).add_(self._black)

    def _round(self, x: Tensor, chosen: Tensor, sizes: list[int]) -> Tensor:
        """Apply one operation to each item. Sorting lets each operation run once, and all the moves as one gather."""
        chosen, order = chosen.sort(stable=True)
        moving, *groups = x.index_select(0, order).split(sizes)
        signs = (1 - 2 * (chosen % 2)).to(x.dtype).view(-1, 1, 1, 1).split(sizes)[1:]
        sources = self._sources.index_select(0, chosen[: len(moving)])[:, None].expand(-1, x.shape[1], -1)
        done = [functional.pad(moving.flatten(2), (0, 1)).gather(2, sources).view(moving.shape)]
        for operation, group, sign in zip(_RECOLOURINGS.values(), groups, signs, strict=True):
            if len(group):
                done.append(operation(group, sign))
        return torch.cat(done).index_select(0, order.argsort())
