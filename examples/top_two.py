"""A metric, which becomes a column, a table and MLflow values named `top2`."""

import numpy as np

from veilbench import Metric, register


@register("top2")
class TopTwo(Metric):
    title, is_share = "Top-2 accuracy", True

    def from_scores(self, scores, y):
        return (np.argsort(-scores)[:, :2] == y[:, None]).any(1).mean()
