from typing import ClassVar, Literal

import torch
from torch import Tensor

from veilbench import Batch, Context, LabelKind, Method, Objective, ascend, binary_loss, hidden_risk


class ClosedSet(Method):
    """The base of complementary-label methods that use only the labelled items and the known classes' scores.

    Such a method cannot predict a hidden class. `gate: true` lets it: the last score is then trained too, as a
    non-negative positive-unlabelled (PU) classifier of hidden against known. `gate: auto` does that only on tasks with
    an augmented class, so one entry serves a campaign with several kinds of task.
    """

    needs: ClassVar[tuple[LabelKind, ...]] = ("complementary",)
    joint_scores = False

    gate: bool | Literal["auto"] = False

    def _has_gate(self, context: Context) -> bool:
        return context.has_hidden and not context.shown if self.gate == "auto" else bool(self.gate)

    def closed_objective(self, known_scores: Tensor, batch: Batch) -> Tensor | Objective:
        """The method's own loss, from the known classes' scores [items, known]."""
        raise NotImplementedError

    def objective(self, scores: Tensor, batch: Batch) -> Tensor | Objective:
        return self._gated(self.closed_objective(scores[:, : batch.known], batch), scores, batch)

    def _gated(self, closed: Tensor | Objective, scores: Tensor, batch: Batch) -> Tensor | Objective:
        """The loss `closed`, plus the gate's loss if there is a gate."""
        if not self._has_gate(batch):
            return closed
        minimise, risk = closed if isinstance(closed, Objective) else (closed, closed)
        as_known = batch.theta * batch.mean_p(binary_loss(-scores[:, -1], "logistic"))
        gate = ascend(as_known, hidden_risk(binary_loss(scores[:, -1:], "logistic"), batch))
        return Objective(minimise + gate.minimise, risk + gate.risk)

    def predict(self, scores: Tensor, context: Context) -> Tensor:
        best = scores[:, : context.known].argmax(1)
        return torch.where(scores[:, -1] > 0, context.known, best) if self._has_gate(context) else best

    def predicts_hidden(self, context: Context | None = None) -> bool:
        return self._has_gate(context) if context else bool(self.gate)

    def refusal(self, context: Context) -> str | None:
        refused = "`gate` needs an augmented class; `gate: auto` adds one only where there is such a class"
        return refused if self._has_gate(context) and not context.has_hidden else None
