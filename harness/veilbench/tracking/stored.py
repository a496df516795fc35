"""The runs that a store holds: which of them stands for which wanted run, and what users have done to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from veilbench.tracking.names import is_first_release_name
from veilbench.tracking.run import CONTENT, EPOCHS, NAME, NOTE, OPTIONAL_TAGS, PLACE, RETIRED, Run


@dataclass
class Stored:
    """A run as the MLflow store holds it."""

    id: str
    name: str
    status: str
    start: int
    end: int | None
    tags: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)
    """Each metric's last step."""
    deleted: bool = False

    @property
    def renamed(self) -> bool:
        """Whether a user chose its name."""
        return self.name != self.tags[NAME] if NAME in self.tags else not is_first_release_name(self.name, self.tags)

    @property
    def retired(self) -> bool:
        """Whether veilbench deleted it, and not a user. Release 0.1.0 left no sign of which."""
        return self.deleted and (RETIRED in self.tags or NAME not in self.tags)

    def users_tags(self) -> dict[str, str]:
        """The tags to carry over to a replacement: the note, and any that a user may have added."""
        ours = ("veilbench.", "mlflow.", "environment.")
        return {k: v for k, v in self.tags.items() if k == NOTE or not (k.startswith(ours) or k in OPTIONAL_TAGS)}

    def can_become(self, run: Run) -> bool:
        """Whether logging more would make it `run`."""
        logged_as = self.tags.get(CONTENT)
        if EPOCHS in self.tags and logged_as == run.content.beginning(int(self.tags[EPOCHS])).digest:
            return True
        return logged_as == run.content.digest or run.content.extends(logged_as, self.metrics)


def match(runs: Sequence[Run], held: Iterable[Stored], files_fit: Callable[[Stored, Run], bool]) -> dict[str, Stored]:
    """For each place, the stored run to keep. One that a user deleted counts, so that it stays deleted.

    By place alone, relabelling a method or a task would replace its runs, and users would lose their links and notes.
    `files_fit` says whether a stored report holds no file that the wanted one lacks.
    """
    free = {each.id: each for each in sorted(held, key=lambda each: each.deleted) if not each.retired}
    matches: dict[str, Stored] = {}

    def pair(theirs: Callable[[Stored], object], ours: Callable[[Run], object]) -> None:
        groups = defaultdict(list)
        for stored in free.values():
            groups[theirs(stored)].append(stored)
        for run in runs:
            for stored in [] if run.place in matches else groups[ours(run)]:
                if stored.id in free and (stored.can_become(run) or (run.files and files_fit(stored, run))):
                    matches[run.place] = free.pop(stored.id)
                    break

    pair(lambda stored: stored.tags.get(PLACE), lambda run: run.place)
    # A relabelled run has the same content in another place.
    pair(lambda stored: stored.tags.get(CONTENT), lambda run: run.place if run.files else run.content.digest)
    # A trial that is pruned ends under another key, in the same cell.
    pair(lambda stored: EPOCHS in stored.tags and stored.tags[PLACE].partition("/")[0], lambda run: run.parent)
    return matches
