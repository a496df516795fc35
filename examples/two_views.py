from torch import Tensor

from veilbench import Batch, Method, Step, negative_log_likelihood, register


@register("two-views")
class TwoViews(Method):
    """The likelihood of the weak labels, and agreement between two views of each item."""

    needs = ("any",)  # it can learn from any kind of weak label

    weight: float = 1.0  # an annotated field is an option, which a campaign can set or search

    def training_step(self, step: Step, batch: Batch) -> Tensor:
        easy, hard = step.scores(step.inputs()), step.scores(step.inputs("strong"))  # each is [items, classes]
        disagreement = -(easy.detach().softmax(1) * hard.log_softmax(1)).sum(1).mean()
        step.log("disagreement", disagreement)
        return negative_log_likelihood(easy, batch) + self.weight * step.progress * disagreement
