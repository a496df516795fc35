"""How people answer when some deny the hidden class and some keep their ordinary class to themselves."""

from dataclasses import dataclass

from veilbench.core.errors import CampaignError


@dataclass(frozen=True)
class Answering:
    """The chances of giving a label, for people who are shown `shown` of `known` ordinary classes."""

    known: int
    shown: int
    denial: float = 0.0
    """The chance that a member of the hidden class picks one of the shown labels, at random."""
    reticence: float = 0.0
    """The chance that someone who is shown their own class says "none"."""

    def __post_init__(self) -> None:
        for flag, rate in (("--denial", self.denial), ("--reticence", self.reticence)):
            if not 0 <= rate < 1:
                raise CampaignError(f"{flag} is a share from 0 to below 1, such as 0.1 for 10%, not {rate:g}")

    @property
    def ordinary(self) -> float:
        """The chance that a member of an ordinary class gives a label."""
        return self.shown / self.known * (1 - self.reticence)

    @property
    def signal(self) -> float:
        """The fraction of the true hidden share that an estimate finds if it ignores denial."""
        return 1 - self.denial / self.ordinary

    @property
    def blind(self) -> bool:
        """Whether every class gives a label equally often, so that the answers say nothing of the hidden share."""
        return abs(self.signal) < 1e-4

    @property
    def nearly_blind(self) -> bool:
        return abs(self.signal) < 0.2

    @property
    def scale(self) -> float:
        """The factor from (the share who give a label − denial) to the ordinary classes' total share."""
        return self.known / (self.shown * (1 - self.reticence) - self.known * self.denial)

    def refuse_if_blind(self) -> None:
        if self.blind:
            raise CampaignError(
                f"with --denial {self.denial:g} and {self.shown} of {self.known} labels shown, members of the hidden"
                " class give a label exactly as often as everyone else, so the answers say nothing about their share."
                " Check the rate; a survey that expects it must show more labels, which may take more ordinary classes"
            )

    def hidden_given_none(self, prevalence: float) -> float:
        """P(hidden | "none"), over all shown sets."""
        hidden = prevalence * (1 - self.denial)
        return hidden / (hidden + (1 - prevalence) * (1 - self.ordinary))

    def hidden_given_label(self, prevalence: float) -> float:
        """P(hidden | a label was given), over all labels and shown sets."""
        hidden = prevalence * self.denial
        return hidden / (hidden + (1 - prevalence) * self.ordinary) if hidden else 0.0
