from torch import Tensor

from veilbench import Batch, Method, class_losses, register, weighted_risks


@register("smoothed")
class Smoothed(Method):
    """The unbiased risk of label-smoothed cross-entropy, with each class's part kept from going negative."""

    needs = ("any",)

    smoothing: float = 0.1

    def objective(self, scores: Tensor, batch: Batch) -> Tensor:
        losses = class_losses(scores, "cross-entropy")
        smoothed = (1 - self.smoothing) * losses + self.smoothing * losses.mean(1, keepdim=True)
        return weighted_risks(smoothed, batch).abs().sum()
