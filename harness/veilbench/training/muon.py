"""The Muon optimiser (Jordan et al. 2024), scaled to share AdamW's learning rate and decay (Liu et al. 2025).

torch's own takes no convolutions, and always works in bf16, which is very slow where that is emulated.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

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


class Muon(torch.optim.Optimizer):
    """Hidden weights step along their orthogonalised Nesterov momentum; the other parameters step as in AdamW.

    Those are its two parameter groups. `parameters` are in their order of use, and `plain` ones all step as in AdamW.
    `dtype` is that of the orthogonalisation.
    """

    def __init__(
        self,
        parameters: list[Tensor],
        lr: float | Tensor,
        weight_decay: float,
        dtype: torch.dtype,
        *,
        plain: Sequence[Tensor] = (),
        fused: bool = True,
        capturable: bool = False,
    ) -> None:
        hidden = hidden_weights(parameters)
        others = [parameter for parameter in parameters if not any(parameter is weight for weight in hidden)]
        others += plain
        groups = [{"params": others, "hidden": False}, {"params": hidden, "hidden": True}]
        options = {"lr": lr, "weight_decay": weight_decay, "dtype": dtype, "fused": fused, "capturable": capturable}
        super().__init__(groups, options)
        for weight in hidden:
            self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        for parameter in others:
            self.state[parameter].update(
                step=torch.zeros((), dtype=torch.float32, device=parameter.device),
                exp_avg=torch.zeros_like(parameter),
                exp_avg_sq=torch.zeros_like(parameter),
            )

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group in self.param_groups:
            used = [parameter for parameter in group["params"] if parameter.grad is not None]
            (self._step_hidden if group["hidden"] else self._step_others)(used, group)
        return loss

    def _step_hidden(self, weights: list[Any], group: dict[str, Any]) -> None:
        lr = group["lr"]
        for weight in weights:
            momentum = self.state[weight]["momentum_buffer"].lerp_(weight.grad, 1 - _MOMENTUM)
            # With channels last, as the weights are stored, flattening copies nothing.
            ahead = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
            matrix = orthogonalised(ahead.flatten(1).to(group["dtype"]))
            update, size = matrix.reshape(ahead.shape).movedim(-1, 1), lr * _ADAMW_RMS * max(matrix.shape) ** 0.5
            weight.mul_(1 - lr * group["weight_decay"])
            if isinstance(size, Tensor):
                weight.addcmul_(update, size, value=-1)
            else:
                weight.sub_(update, alpha=size)

    def _step_others(self, parameters: list[Any], group: dict[str, Any]) -> None:
        states = [self.state[parameter] for parameter in parameters]
        adamw(
            parameters,
            grads=[parameter.grad for parameter in parameters],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            amsgrad=False,
            maximize=False,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            fused=group["fused"],
            capturable=group["capturable"],
        )
