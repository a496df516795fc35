"""The request to Ray for one seat: a worker's CPUs and share of a GPU, on a given node."""

from dataclasses import dataclass

from ray import tune

from veilbench.scheduling.roster import NODE_LABEL
from veilbench.scheduling.seating import Seat
from veilbench.scheduling.shares import WHOLE


@dataclass(frozen=True)
class Claim:
    node: str
    seat: int
    cpus: float
    gpus: float

    @classmethod
    def of(cls, seat: Seat, cpus: float) -> "Claim":
        return cls(seat.node.id, seat.number, cpus, seat.share / WHOLE)

    def group(self) -> tune.PlacementGroupFactory:
        # No node has the second label, so all pass it. It makes the request the seat's own, and Tune reuses a worker
        # only for an equal request.
        labels = {NODE_LABEL: self.node, "veilbench/seat": f"!{self.seat}"}
        return tune.PlacementGroupFactory([{"CPU": self.cpus, "GPU": self.gpus}], bundle_label_selector=[labels])
