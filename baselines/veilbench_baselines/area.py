from torch import Tensor

from veilbench import Batch, Method, binary_loss, one_versus_rest, register


@register("area")
class AREA(Method):
    """The Alternative Risk EstimAtor (Shu et al. 2020): like `urea`, but with no negative term; hinge loss."""

    needs = ("ordinary",)
    citation = """@inproceedings{shu2020multiclass,
  author = {Senlin Shu and Zhuoyi Lin and Yan Yan and Li Li},
  title = {Learning from Multi-Class Positive and Unlabeled Data},
  booktitle = {IEEE International Conference on Data Mining},
  year = {2020}
}"""

    def objective(self, scores: Tensor, batch: Batch) -> Tensor:
        known = batch.known
        labelled = binary_loss(batch.at_answer(scores), "hinge") + binary_loss(-scores[:, -1], "hinge")
        unlabelled = one_versus_rest(scores, "hinge", rest=1 / known)[:, -1]
        return batch.theta * (known + 1) / known * batch.mean_p(labelled) + batch.mean_u(unlabelled)
