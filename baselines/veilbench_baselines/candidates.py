import torch
from torch import Tensor, inf

from veilbench import Augment, Batch, Context, Objective, Step, masked_mean
from veilbench_baselines.closed_set import ClosedSet
from veilbench_baselines.excluded import left_open, log_complement


class CandidateSets(ClosedSet):
    """A partial-label method: an item's candidates are the classes that its weak label leaves possible.

    Where labels are shown, "none" leaves the hidden class possible, so it learns every class from every item.
    Otherwise it is a closed-set method, which may have a gate.
    """

    needs = ("shown", "complementary")

    view: Augment = "strong"

    def candidate_step(self, step: Step, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and all the scores of the trial's own view."""
        raise NotImplementedError

    def training_step(self, step: Step, batch: Batch) -> Tensor | Objective:
        return self._gated(*self.candidate_step(step, batch), batch)

    def predict(self, scores: Tensor, context: Context) -> Tensor:
        return scores.argmax(1) if context.shown else super().predict(scores, context)

    def predicts_hidden(self, context: Context | None = None) -> bool:
        return super().predicts_hidden(context) or bool(context and context.shown)

    def refusal(self, context: Context) -> str | None:
        needless = self._has_gate(context) and context.shown
        return "it learns a concealed class with no `gate`" if needless else super().refusal(context)


def classes(context: Context) -> int:
    """How many of the scores it learns."""
    return context.outputs if context.shown else context.known


def candidates(batch: Batch) -> Tensor:
    """[items, classes], with every answer taken at its word.

    The classes with q > 0 would not do: noise leaves them all possible, and denial the hidden one for every item.
    """
    if not batch.shown:
        return left_open(batch)
    # Under "none", the labels that were turned down are the known classes with less than the highest chance.
    chances = (batch.likelihood / batch.exposure)[:, : batch.known]
    unseen = (chances > 0.999 * chances.amax(1, keepdim=True)) & (batch.shown < batch.known)
    chose = batch.in_p[:, None]
    return torch.cat([torch.where(chose, batch.answered(), unseen), ~chose], 1)[:, : batch.outputs]


def learnt_from(batch: Batch) -> Tensor:
    """[items]: a mask."""
    return batch.in_p | bool(batch.shown)


def among(logits: Tensor, allowed: Tensor) -> Tensor:
    """The softmax over the allowed classes, with no gradient."""
    return logits.detach().masked_fill(~allowed, -inf).softmax(1)


def consistency(target: Tensor, scores: Tensor, batch: Batch) -> Tensor:
    """The mean of KL(target ‖ softmax(scores))."""
    return masked_mean((torch.xlogy(target, target) - target * scores.log_softmax(1)).sum(1), learnt_from(batch))


def exclusion(scores: Tensor, batch: Batch) -> Tensor:
    """The mean of −Σ log(1 − p_k) over the classes k that are no candidates."""
    return -masked_mean(torch.where(candidates(batch), 0, log_complement(scores)).sum(1), learnt_from(batch))
