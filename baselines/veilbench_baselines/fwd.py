from torch import Tensor

from veilbench import Batch, register
from veilbench_baselines.closed_set import ClosedSet
from veilbench_baselines.excluded import forward_loss, or_uniform


@register("fwd")
class FWD(ClosedSet):
    """ForWarD correction: cross-entropy on the complementary label, through the transition matrix (Yu et al. 2018)."""

    citation = """@inproceedings{yu2018biased,
  author = {Xiyu Yu and Tongliang Liu and Mingming Gong and Dacheng Tao},
  title = {Learning with Biased Complementary Labels},
  booktitle = {European Conference on Computer Vision},
  year = {2018}
}"""

    def closed_objective(self, known_scores: Tensor, batch: Batch) -> Tensor:
        return forward_loss(known_scores, or_uniform(batch.transition, known_scores), batch)
