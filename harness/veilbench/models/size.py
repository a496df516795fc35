"""How much work and memory a network takes, measured on two blank items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from veilbench.core.errors import CampaignError
from veilbench.data.dataset import Dataset
from veilbench.models.anatomy import in_order_of_use
from veilbench.models.model import Model


@dataclass(frozen=True)
class Size:
    parameters: int
    activations: int
    """Numbers computed for one item."""
    operations: int
    """Multiplications for one item."""
    misleads_muon: bool = False
    """Whether its first or last weight matrix, in order of definition, is not the first or last that it uses."""


def _ends(parameters: Sequence[Tensor]) -> list[int]:
    """The ids of the weights that Muon leaves to AdamW: a first convolution's and the last layer's."""
    matrices = [parameter for parameter in parameters if parameter.dim() in (2, 4)]
    return [id(each) for each in (*(first for first in matrices[:1] if first.dim() > 2), *matrices[-1:])]


def measure(model: Model, data: Dataset, outputs: int) -> Size:
    """Build the model's network and measure it. Raises `CampaignError` if it does not suit the data."""
    shape, activations, operations = data.shape, 0, 0

    def count(module: nn.Module, _: Any, output: Any) -> None:
        nonlocal activations, operations
        if isinstance(output, Tensor) and not any(module.children()):
            weight = getattr(module, "weight", None)
            activations += output.numel() // 2
            operations += (
                output.numel() // 2 * (weight[0].numel() if isinstance(weight, Tensor) and weight.dim() else 1)
            )

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        try:
            network = model.build(shape, outputs)
            model.initialise(network, data.assets)
            defined = [each for each in network.parameters() if each.requires_grad]
            misleads = bool(defined) and _ends(defined) != _ends(in_order_of_use(network, shape)[0])
            for module in network.eval().modules():
                module.register_forward_hook(count)
            scores = network(torch.zeros(2, *shape))
        except CampaignError:
            raise
        except Exception as error:
            raise CampaignError(
                f"{model.name} fails on items of shape {shape}: {type(error).__name__}: {error}"
            ) from error
    if scores.shape != (2, outputs):
        raise CampaignError(f"{model.name} must give {outputs} scores for each item, not {list(scores.shape[1:])}")
    return Size(sum(parameter.numel() for parameter in network.parameters()), activations, operations, misleads)
