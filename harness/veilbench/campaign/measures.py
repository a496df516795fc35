"""The metrics of a campaign: the built-in ones, and all that its plugins register."""

import re
from collections.abc import Iterable

from veilbench.core.errors import CampaignError
from veilbench.core.fingerprint import fingerprint
from veilbench.core.messages import log
from veilbench.core.registry import REGISTRY, registered
from veilbench.metrics.metric import Metric, as_value
from veilbench.metrics.quantities import BUILT_IN, QUANTITIES, Quantity
from veilbench.store.confusion import Confusion, as_matrix
from veilbench.store.record import Record
from veilbench.store.values import is_defined
from veilbench.training.faults import one_line

_COLUMNS = """
    task dataset setting method model repeat trial status lr hyperparameters select epoch theta theta_source seconds
    reason holdout_low holdout_high phase candidate winner unmeasured excess_error
"""


def checked(cls: type[Metric]) -> Metric:
    """An instance of a plugin's metric. Raises `CampaignError` if it cannot be used."""
    if len(cls.sources()) != 1:
        fault = "define exactly one of from_confusion(self, matrix) and from_scores(self, scores, y)"
    elif cls.name in (*_COLUMNS.split(), *QUANTITIES):
        fault = "have another name, since the results have such a column already"
    elif not re.fullmatch(r"\w[\w-]{0,99}", cls.name, re.ASCII):
        fault = "have a name of at most 100 ASCII letters, digits, - and _, as MLflow needs"
    elif required := [name for name, field in cls.model_fields.items() if field.is_required()]:
        fault = f"have a default for `{required[0]}`, since a campaign gives a metric no options"
    else:
        return cls()
    raise CampaignError(f"the metric {cls.name!r} (in {cls.__module__}) must {fault}")


class Measures:
    """The built-in and plugin metrics of a campaign. Create it while the plugins are loaded."""

    def __init__(self) -> None:
        own = {name: checked(cls) for name, cls in registered(Metric).items() if name not in BUILT_IN}
        self._metrics = BUILT_IN | own
        others = {
            cls.__module__ for kind, classes in REGISTRY.items() if kind != Metric.kind for cls in classes.values()
        }
        for name in (name for name, metric in own.items() if type(metric).__module__ in others):
            log.warning(
                "The metric %s shares its file with a method or another component, so an edit to either one trains"
                " trials again. Give metrics a file of their own",
                name,
            )
        self.plugins = [
            Quantity.of(type(metric), fingerprint(metric) if metric.sources() == ["scores"] else "")
            for metric in own.values()
        ]
        self.plugin_code = {name: fingerprint(metric) for name, metric in own.items()}
        self.quantities = QUANTITIES | {quantity.name: quantity for quantity in self.plugins}
        self.from_scores = {each.key: self._metrics[each.name] for each in self._of("scores", self.quantities.values())}
        """The metrics that trials measure from test scores, in the form of `Job.metrics`."""
        self._derived: dict[str, dict[str, list[float | None]]] = {}
        self._faulty: set[str] = set()

    def derived(self, record: Record) -> dict[str, list[float | None]]:
        """The plugins' metrics of a finished trial's confusion matrices."""
        if record.status != "ok" or not record.confusion:
            return {}
        if record.key not in self._derived:
            self._derived[record.key] = {
                quantity.name: [self._value(quantity.name, matrix) for matrix in record.confusion]
                for quantity in self._of("confusion", self.plugins)
                if is_defined(record, quantity)
            }
        return self._derived[record.key]

    @staticmethod
    def _of(source: str, quantities: Iterable[Quantity]) -> list[Quantity]:
        return [quantity for quantity in quantities if quantity.source == source]

    def _value(self, name: str, matrix: Confusion) -> float | None:
        try:
            return as_value(self._metrics[name].from_confusion(as_matrix(matrix)))
        except Exception as error:
            if name not in self._faulty:
                self._faulty.add(name)
                log.warning("The metric %s is left empty where it fails: %s", name, one_line(error))
            return None
