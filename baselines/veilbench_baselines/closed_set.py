from typing import ClassVar, Literal

import torch
from torch import Tensor

from veilbench import Batch, Context, LabelKind, Method, Objective, ascend, binary_loss, hidden_risk


class ClosedSet(Method):
    """A complementary-label method that knows of no hidden class: it uses P and the known classes' scores alone.

    With `gate: true` the hidden class's score is trained beside it, as a non-negative PU classifier. With `gate: auto`
    that is done on the tasks that have an augmented class, so one entry serves a campaign of several kinds of task.
    """

    needs: ClassVar[tuple[LabelKind, ...]] = ("complementary",)
    joint_scores = False

    gate: bool | Literal["auto"] = False

    def _has_gate(self, context: Context) -> bool:
        return context.has_hidden and not context.shown if self.gate == "auto" else bool(self.gate)

    def closed_objective(self, known_scores: Tensor, batch: Batch) -> Tensor | Objective:
        raise NotImplementedError

    def objective(self, scores: Tensor, batch: Batch) -> Tensor | Objective:
        return self._gated(self.closed_objective(scores[:, : batch.known], batch), scores, batch)

    def _gated(self, closed: Tensor | Objective, scores: Tensor, batch: Batch) -> Tensor | Objective:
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
