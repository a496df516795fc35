"""Loading a plugin file, and checking all that it registers."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import torch
from pydantic import ValidationError

from veilbench.checking.components import (
    check_metric,
    check_model,
    check_setting,
    check_source,
    without_defaults,
)
from veilbench.checking.findings import FAULTS, Code, Finding, first_problem, merged, not_checked
from veilbench.checking.method import check_method
from veilbench.core.errors import CampaignError
from veilbench.core.files import user_path
from veilbench.core.method import Method
from veilbench.core.plugins import gather, load_installed, loaded
from veilbench.core.registry import REGISTRY, Component
from veilbench.data.dataset import AbsentError, Places, Source, default_data_dir
from veilbench.metrics.metric import Metric
from veilbench.models.model import Model
from veilbench.settings.setting import Setting


def _defined_in(files: frozenset[Path]) -> list[type[Component]]:
    return [
        cls
        for kind in (Method.kind, Source.kind, Model.kind, Setting.kind, Metric.kind)
        for cls in REGISTRY[kind].values()
        if Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or "").resolve() in files
    ]


def _findings(cls: type[Component], code: Code, places: Places) -> Iterator[Finding]:
    try:
        if issubclass(cls, Method):
            yield from check_method(cls, code)
        elif issubclass(cls, Setting):
            yield from check_setting(cls, code)
        elif issubclass(cls, Metric):
            yield from check_metric(cls, code)
        elif missing := without_defaults(cls):
            yield not_checked(f"there is no default for {missing}", code.definition(cls))
        elif issubclass(cls, Model):
            yield from check_model(cls, code, places)
        elif issubclass(cls, Source):
            yield from check_source(cls, code, places)
    except AbsentError:
        yield not_checked("it needs a download", code.definition(cls))
    except ValidationError as error:
        yield Finding("error", f"an option is invalid: {first_problem(error)}", code.origin(error, cls))
    except FAULTS as error:
        yield code.fault(error, cls)


def _on_one_thread(findings: Iterator[Finding]) -> list[Finding]:
    """Collect the findings with torch on one thread. On tasks this small, more threads only slow a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return merged(findings)
    finally:
        torch.set_num_threads(threads)


def check_plugin(path: Path) -> Iterator[tuple[str, list[Finding]]]:
    """Yield the name and findings of each class that the file registers. The plugin works if none is an error."""
    path = user_path(path).resolve()
    load_installed()
    with ExitStack() as stack:
        files = frozenset({path})
        # A file of an installed plugin is loaded already, and a second copy would find its names taken.
        if not _defined_in(files):
            try:
                bundle = gather([path])
                stack.enter_context(loaded(bundle))
            except (CampaignError, OSError) as error:
                yield path.name, [Finding("error", str(error))]
                return
            files = frozenset((bundle.roots[root] / name).resolve() for root, name in bundle.files)
        components = _defined_in(files)
        if not components:
            text = 'it registers nothing. Put @register("my-method") above a subclass of veilbench.Method'
            yield path.name, [Finding("error", text)]
        places = Places(default_data_dir(), path.parent, download=False)
        for cls in components:
            yield f"{cls.kind} {cls.name}", _on_one_thread(_findings(cls, Code(files), places))
