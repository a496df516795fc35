"""`campaign.json`: the resolved campaign, and which records make up each cell (one method on one task)."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from veilbench.core.revisions import Revision, raised_since
from veilbench.metrics.quantities import QUANTITIES, Quantity, stand_in
from veilbench.settings.description import Description
from veilbench.store.inspection import Inspection
from veilbench.store.outputs import Output, quantities_of
from veilbench.store.record import FORMAT
from veilbench.store.rules import Race, Select, Statistics


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class Baseline(_Entry):
    """The hold-out accuracy, with its 95% interval, of always predicting the class that training finds commonest."""

    name: str
    accuracy: float
    low: float
    high: float


class TaskEntry(_Entry):
    name: str
    labelled: bool
    """Whether `name` is a label that the user chose."""
    dataset: str
    setting: str
    keys: dict[str, Any]
    """Every task key with defaults filled in, under its name in the campaign file: the setting's keys (classes as they
    were written), `limit`, `model` (the task's, in short) and `train.KEY` for each that the task overrides."""
    written: list[str]
    """Those of `keys` that the task spells out."""
    classes: list[str]
    """The outputs' names; the hidden class, if any, is last."""
    known: list[int]
    hidden: list[int]
    """Indices into the dataset's classes."""
    true_labels: bool
    """Whether the test set has true labels."""
    true_theta: bool
    """Whether methods were given the true class prior θ."""
    data: str
    """The dataset's digest."""
    kind: str
    """What its labels say, as in `Context.kind`."""
    about: Description
    thetas: dict[int, str] = {}
    """For each repeat, the key of the record that estimated θ."""
    cautions: list[str] = []
    """Sentences on why its estimates are very noisy, or biased."""
    transition: list[list[float]] | None = None
    """The chances that simulated labels were drawn with, as in `Setting.drawn_from`."""
    recorded: bool = False
    """Whether people gave the weak labels. Format 1 says so by `true_labels` alone."""
    label_counts: list[list[int]] | None = None
    """[outputs, known + 1]: how often training items of each true class were given each recorded label, or none."""
    baseline: Baseline | None = None
    """Where there are no true labels: how the class shares alone do on the test items."""
    inspection: Inspection | None = Field(None, validation_alias="look", serialization_alias="look")
    """What the data checks found; None in folders of release 0.1.0."""

    @model_validator(mode="before")
    @classmethod
    def _described(cls, fields: Any) -> Any:
        """Releases before 0.3 stored no description, but a built-in setting can give one from the task's keys."""
        if not isinstance(fields, dict) or "about" in fields:
            return fields
        from veilbench.settings.built_in import earlier_task  # it imports torch, which reports otherwise do without

        return fields | earlier_task(fields)

    def has(self, quantity: Quantity) -> bool:
        if quantity.source == "validation" and quantity.name != self.about.score:
            return False
        return quantity.applies(true_labels=self.true_labels, has_hidden=bool(self.hidden))


class Candidate(_Entry):
    key: str
    hyperparameters: dict[str, Any]
    """The searched keys' values."""


class SearchEntry(_Entry):
    repeat: int
    candidates: list[Candidate]
    """The candidates that have a record, in trial order, whatever their status. One key may stand twice."""
    winner: str | None


class RepeatEntry(_Entry):
    repeat: int
    status: Literal["ok", "diverged", "failed", "pending"]
    """`pending` where the run stopped before it."""
    key: str | None = None
    """None if it is pending, or if its search had no winner."""
    hyperparameters: dict[str, Any] = {}
    reason: str = ""
    derived: dict[str, list[float | None]] = {}
    """By name and epoch, the plugin metrics of its confusion matrices, so that a report needs no plugin."""


class CellEntry(_Entry):
    """One method on one task: how it was trained, and the keys of its trials."""

    task: str
    method: str
    """The method's label."""
    name: str
    """The method's registered name."""
    options: dict[str, Any]
    model: dict[str, Any]
    """`name` and the options."""
    model_title: str
    """The model in short: its name, and any option that is not the default."""
    train: dict[str, Any]
    search: dict[str, Any]
    """`sampler`, `trials`, the other keys of its strategy, and `space`: each key's values or range."""
    overrides: list[str]
    """Where the method's budget differs from its task's: `model`, `train.KEY` or `search`."""
    ceiling: bool
    """Whether it is an upper bound, trained on the true labels."""
    predicts_hidden: bool
    joint_scores: bool
    citation: str
    searches: list[SearchEntry]
    """One for each repeat that the search used. Unless it is `per_repeat`, they all have the same winner."""
    repeats: list[RepeatEntry]
    """One for each repeat that the campaign, or its race, asked of it. A search's winner is that search's repeat."""
    revisions: dict[str, int] = {}
    """The revisions of the built-in classes behind its method, model and setting, when it was run."""
    uses_theta: bool = True
    summary: str = ""
    """The first paragraph of the method's docstring."""
    variant_of: str = ""
    """If `each` made this method, the label that it would have had without."""
    varied: dict[str, Any] = {}
    """The values that `each` gave it."""

    @field_validator("search")
    @classmethod
    def _with_later_keys(cls, search: dict[str, Any]) -> dict[str, Any]:
        """Before release 0.3, every search used one repeat and kept to its list."""
        return {"repeats": 1, "extend": False} | search

    @property
    def space(self) -> dict[str, Any]:
        """Each searched key's list of values, or its range."""
        return self.search.get("space", {})


class Shard(_Entry):
    index: int
    """From 0."""
    count: int
    all_tasks: list[str]
    """The names of the whole campaign's tasks, in order."""


class SamplerEntry(_Entry):
    """The Optuna sampler that proposed the searches' candidates."""

    version: str
    sampler: str
    settings: dict[str, bool | int]
    round: int
    """How many trials it proposes at a time."""


class Manifest(_Entry):
    format: int = FORMAT
    name: str
    command: list[str]
    """The arguments that ran it last."""
    document: dict[str, Any]
    """The campaign file's content, with the profile and the overrides applied."""
    seed: int
    repeats: int
    """In a race, the most that a method can get."""
    validation: float
    select: Select
    report: list[Output] | None
    """None for the default outputs."""
    methods: list[str]
    """The methods' labels, in order."""
    tasks: list[TaskEntry]
    cells: list[CellEntry]
    statistics: Statistics = Statistics(correction="holm")
    """The default is the rule of release 0.1.0, which did not write this field."""
    race: Race | None = None
    metrics: list[Quantity] = []
    """The metrics that plugins define."""
    fingerprint: str = ""
    """A hash of what every cell of the whole campaign trains, by which `merge` knows shards that belong together."""
    shard: Shard | None = None
    """If it is set, `tasks` and `cells` are this shard's alone, and `command` ends with `--shard I/N`."""
    optuna: SamplerEntry | None = None

    @property
    def quantities(self) -> dict[str, Quantity]:
        """By name, every metric and curve that the report can show, those that methods log included."""
        known = QUANTITIES | {quantity.name: quantity for quantity in self.metrics}
        logged = [name for output in self.report or () for name in quantities_of(output) if name not in known]
        return known | {name: Quantity(name=name, title=name, source="training", is_share=False) for name in logged}

    @property
    def reported(self) -> list[Quantity]:
        """The quantities that have one value for a trial, at its chosen epoch."""
        return [quantity for quantity in self.quantities.values() if quantity.source != "training"]

    def headline(self, task: TaskEntry) -> Quantity:
        """The metric that ranks a task's methods."""
        return self.quantities[stand_in(self.race.metric if self.race else "accuracy", true_labels=task.true_labels)]

    def complete(self) -> bool:
        return all(repeat.status == "ok" for cell in self.cells for repeat in cell.repeats)

    def corrections(self, cell: CellEntry, also: Iterable[str] = ()) -> list[Revision]:
        """What has been corrected since the cell was run. `also` are subjects that a plugin is known to build on."""
        setting = next(task.setting for task in self.tasks if task.name == cell.task)
        subjects = (f"method {cell.name}", f"model {cell.model['name']}", f"setting {setting}", *also)
        return raised_since(cell.revisions, subjects)

    def record_keys(self) -> list[str]:
        """The key of every record that the manifest names, each once."""
        keys = [key for task in self.tasks for key in task.thetas.values()]
        for cell in self.cells:
            keys += [candidate.key for search in cell.searches for candidate in search.candidates]
            keys += [repeat.key for repeat in cell.repeats if repeat.key]
        return list(dict.fromkeys(keys))
