from torch import Tensor

from veilbench import Batch, Method, hidden_risk


class OrdinaryLabels(Method):
    """The base of methods for ordinary labels. They read a complementary label as the class, as in the CLLAC paper."""

    needs = ("ordinary", "complementary")

    def risk(self, losses: Tensor, batch: Batch) -> Tensor:
        """The known classes' risk plus the hidden class's, with every answer read as the item's class."""
        labelled = batch.at_excluded(losses) if batch.complementary else batch.at_answer(losses)
        return batch.theta * batch.mean_p(labelled) + hidden_risk(losses, batch)

    def notes(self, batch: Batch) -> tuple[str, ...]:
        if not batch.complementary:
            return ()
        return (
            "made for ordinary labels, it reads “not this class” as “this class”, as in the comparison of Li et al. "
            "(2022), so expect chance or worse on the known classes",
        )
