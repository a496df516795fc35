from torch import Tensor

from veilbench import Batch, class_losses
from veilbench_baselines.closed_set import ClosedSet


class ClassRisks(ClosedSet):
    """A method that corrects each class's part of the unbiased risk (Ishida et al. 2019).

    Every item's state is π: each complementary label's share of all those in the training split.
    """

    citation = """@inproceedings{ishida2019arbitrary,
  author = {T. Ishida and G. Niu and A. K. Menon and M. Sugiyama},
  title = {Complementary-Label Learning for Arbitrary Losses and Models},
  booktitle = {International Conference on Machine Learning},
  year = {2019}
}"""

    def risks(self, known_scores: Tensor, batch: Batch) -> Tensor:
        """[known]: each class's part of the unbiased risk. An item counts once for each of its labels."""
        assert batch.state is not None
        groups, losses = batch.excluded, class_losses(known_scores, "cross-entropy")
        # π_j·M_j[ℓ(f, k)] at [j, k]. The batch's own shares would keep some risk negative in nearly every step.
        means = (batch.state * groups / groups.sum(0).clamp(min=1)).to(losses.dtype).T @ losses
        return means.sum(0) - (batch.known - 1) * means.diagonal()

    def initial_state(self, batch: Batch) -> Tensor:
        counts = batch.excluded.sum(0)
        return (counts / counts.sum().clamp(min=1)).expand(len(batch.answer), -1)
