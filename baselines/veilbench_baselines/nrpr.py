from typing import Annotated

from pydantic import Field, NonNegativeFloat
from torch import Tensor

from veilbench import Batch, Method, gce, hidden_risk, known_risk, register


class Penalised(Method):
    """The base of methods that add penalty·max(0, −N)^power to the risk, where N is `hidden_risk`."""

    penalty: NonNegativeFloat = 1.0
    power: Annotated[float, Field(ge=1)] = 2.0

    def penalised_hidden_risk(self, losses: Tensor, batch: Batch) -> Tensor:
        hidden = hidden_risk(losses, batch)
        return hidden + self.penalty * (-hidden).relu() ** self.power


@register("nrpr")
class NRPR(Penalised):
    """Unbiased risk with generalised cross-entropy, and a penalty on negative hidden-class risk (Shu et al. 2023)."""

    needs = ("ordinary", "complementary")
    citation = """@inproceedings{shu2023generalized,
  author = {Senlin Shu and Shuo He and Haobo Wang and Hongxin Wei and Tao Xiang and Lei Feng},
  title = {A Generalized Unbiased Risk Estimator for Learning with Augmented Classes},
  booktitle = {AAAI Conference on Artificial Intelligence},
  year = {2023}
}"""

    gamma: Annotated[float, Field(gt=0, le=1)] = 0.7

    def objective(self, scores: Tensor, batch: Batch) -> Tensor:
        losses = gce(scores, self.gamma)
        return known_risk(losses, batch) + self.penalised_hidden_risk(losses, batch)
