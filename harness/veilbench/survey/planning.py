"""The trade between precision and privacy, before anyone is asked."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from veilbench.core.errors import CampaignError
from veilbench.survey.honesty import Answering

SURVIVING = 0.8
"""An estimate survives denial if, with no correction for it, it still finds this part of the hidden share."""


@dataclass(frozen=True)
class Design:
    """What to expect from showing `shown` labels."""

    shown: int
    labelled: float
    """The share who answer with a label."""
    margin: float
    """Half the width of the 95% interval on the hidden share, given the true rates. Infinite if nothing is learnt."""
    disclosure: float
    """P(hidden | "none")."""
    label_disclosure: float = 0.0
    """P(hidden | a label was given)."""
    signal: float = 1.0
    """The part of the hidden share that the estimate finds if denial is ignored."""


def designs(
    known: int, respondents: int, prevalence: float, *, denial: float = 0.0, reticence: float = 0.0
) -> list[Design]:
    """A `Design` for each number of shown labels, from 1 to `known` − 1."""
    if not 1 <= respondents <= 10**10:
        raise CampaignError(f"--respondents must be from 1 to 10,000,000,000, not {respondents}")
    if not 0 < prevalence < 1:
        raise CampaignError(f"--prevalence is a share between 0 and 1, such as 0.1 for 10%, not {prevalence:g}")
    z, found = NormalDist().inv_cdf(0.975), []
    for shown in range(1, known):
        people = Answering(known, shown, denial, reticence)
        if known == 2:  # there is no other L to offer
            people.refuse_if_blind()
        labelled = (1 - prevalence) * shown / known * (1 - reticence) + prevalence * denial
        honest = z * known / shown * (labelled * (1 - labelled) / respondents) ** 0.5
        margin = math.inf if people.blind else honest / abs((1 - reticence) * people.signal)
        disclosed = people.hidden_given_none(prevalence), people.hidden_given_label(prevalence)
        found.append(Design(shown, labelled, margin, *disclosed, people.signal))
    return found


def labels_to_show(known: int, *, denial: float, reticence: float = 0.0) -> int | None:
    """The smallest L at which the estimate survives this much denial, or None if it survives at none below K."""
    signals = {shown: Answering(known, shown, denial, reticence).signal for shown in range(1, known)}
    return next((shown for shown, signal in signals.items() if round(signal, 9) >= SURVIVING), None)
