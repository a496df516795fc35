"""Muon (Jordan et al. 2024), scaled to share AdamW's rate and decay (Liu et al. 2025).

torch's own takes no convolutions, and always works in bf16, which is very slow where that is emulated.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 5
_ADAMW_RMS = 0.2


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton–Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    x = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def hidden_weights(parameters: list[Tensor]) -> list[Tensor]:
    """Every dense or 2-D convolutional weight but the last layer's and a first convolution's, which has few inputs."""
    matrices = [parameter for parameter in parameters if parameter.dim() in (2, 4)]
    return matrices[bool(matrices) and matrices[0].dim() > 2 : -1]


class Muon(torch.optim.AdamW):
    """Hidden weights step along their orthogonalised Nesterov momentum; the other parameters step as in AdamW."""

    def __init__(self, parameters: list[Tensor], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        self._momenta = {weight: torch.zeros_like(weight) for weight in hidden_weights(parameters)}
        self._dtype = dtype
        others = [parameter for parameter in parameters if parameter not in self._momenta]
        super().__init__(others, lr, weight_decay=weight_decay, fused=not parameters[0].is_meta)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        super().step()
        lr, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for weight, momentum in self._momenta.items():
            if weight.grad is None:
                continue
            # With channels last, as the weights are stored, flattening copies nothing.
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).movedim(1, -1)
            update = orthogonalised(ahead.flatten(1).to(self._dtype))
            size = lr * _ADAMW_RMS * max(update.shape) ** 0.5
            weight.mul_(1 - lr * decay).sub_(update.reshape(ahead.shape).movedim(-1, 1), alpha=size)
