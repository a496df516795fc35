from torch import Tensor

from veilbench import Batch, one_versus_rest, register
from veilbench_baselines.ordinary_labels import OrdinaryLabels


@register("eulac")
class EULAC(OrdinaryLabels):
    """Exploiting Unlabelled data for Learning with Augmented Classes (Zhang et al. 2020), with the square loss."""

    citation = """@inproceedings{zhang2020augmented,
  author = {Yu-Jie Zhang and Peng Zhao and Lanjihong Ma and Zhi-Hua Zhou},
  title = {An Unbiased Risk Estimator for Learning with Augmented Classes},
  booktitle = {Advances in Neural Information Processing Systems},
  year = {2020}
}"""

    def objective(self, scores: Tensor, batch: Batch) -> Tensor:
        return self.risk(one_versus_rest(scores, "square"), batch)
