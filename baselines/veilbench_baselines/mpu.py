from torch import Tensor

from veilbench import Batch, Method, Objective, ascend, hidden_risk, known_risk, mae, register


@register("mpu")
class MPU(Method):
    """Multi-Positive and Unlabelled learning (Xu et al. 2017), with gradient ascent on a negative hidden-class risk.

    That, and the mean absolute error as its loss, are how the Conf-MPU authors run it.
    """

    needs = ("ordinary",)
    citation = """@inproceedings{xu2017multipositive,
  author = {Yixing Xu and Chang Xu and Chao Xu and Dacheng Tao},
  title = {Multi-Positive and Unlabeled Learning},
  booktitle = {International Joint Conference on Artificial Intelligence},
  year = {2017}
}"""

    def objective(self, scores: Tensor, batch: Batch) -> Objective:
        losses = mae(scores)
        return ascend(known_risk(losses, batch), hidden_risk(losses, batch))
