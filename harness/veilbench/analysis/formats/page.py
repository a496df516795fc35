"""`report.html`: one file, with nothing to fetch."""

import base64
import hashlib
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment, StrictUndefined

from veilbench.analysis.figures.differences import differences
from veilbench.analysis.figures.figure import Figure
from veilbench.analysis.prose.answer import Verdict, observations, warnings
from veilbench.analysis.prose.cautions import advice
from veilbench.analysis.prose.glossary import about_methods, about_task, about_terms
from veilbench.analysis.prose.notes import name_of_test, scoreless, selection_sentence
from veilbench.analysis.prose.provenance import provenance
from veilbench.analysis.results.faults import REPEAT, faults
from veilbench.analysis.results.findings import Findings
from veilbench.analysis.results.grouping import grouped
from veilbench.analysis.tables.table import Block, Table
from veilbench.analysis.words import in_sentence, signed
from veilbench.core.wording import counted
from veilbench.store.inspection import Inspection

_SCRIPT = """
if (location.protocol == "blob:") for (const link of document.querySelectorAll("nav a")) link.onclick = event => {
  event.preventDefault();
  scrollBy(0, document.querySelector(link.getAttribute("href")).getBoundingClientRect().top);
};
"""
"""Makes the navigation work in MLflow's preview, whose sandbox follows no link, even one within the page."""


def _picture(png: bytes) -> dict[str, Any]:
    width, height = struct.unpack(">II", png[16:24])
    return {"data": base64.b64encode(png).decode(), "width": width, "height": height}


def _spans(block: Block) -> list[tuple[str, int]]:
    return [(group, len(list(members))) for group, members in groupby(column.group for column in block.columns)]


def _inspections(findings: Findings) -> list[tuple[str, Inspection]]:
    """Each dataset's name and what inspecting it found, once."""
    inspections = ((task.dataset, task.inspection) for task in findings.manifest.tasks if task.inspection)
    distinct = {(name, each.model_dump_json(exclude={"cautions"})): (name, each) for name, each in inspections}
    return list(distinct.values())


def page(
    findings: Findings,
    verdicts: Sequence[Verdict],
    tables: Sequence[Table],
    figures: Sequence[Figure],
    pngs: Mapping[str, bytes],
) -> str:
    """The page's HTML. `pngs` holds each figure's picture by the figure's name."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(counted=counted, spans=_spans, tallied=lambda items: Counter(items).items())
    environment.filters.update(differences=differences, in_sentence=in_sentence)
    environment.filters["signed"] = lambda value, is_share: signed(value, is_share).replace("-", "−")
    template = environment.from_string((files(__package__) / "page.html.jinja").read_text(encoding="utf-8"))
    found = faults(findings.folder, findings.manifest)
    return template.render(
        manifest=findings.manifest,
        view=findings.view,
        statistics=findings.statistics,
        selection=selection_sentence(findings),
        test=name_of_test(findings),
        about_tasks={findings.title(task): about_task(findings, task) for task in findings.manifest.tasks},
        inspections=_inspections(findings),
        about_methods=about_methods(findings),
        about_terms=about_terms(findings),
        warnings=warnings(findings),
        verdicts=verdicts,
        observations=observations(findings),
        tables=[table for table in tables if table.on_page],
        figures=[figure for figure in figures if not figure.task],
        details=grouped((figure for figure in figures if figure.task), lambda figure: figure.task),
        style=(files(__package__) / "page.css").read_text(encoding="utf-8"),
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        pictures={name: _picture(png) for name, png in pngs.items()},
        scoreless=scoreless(findings.rows),
        repeat_faults=[fault for fault in found if fault.noun == REPEAT],
        other_faults=[fault for fault in found if fault.noun != REPEAT],
        advice=advice(findings),
        pending=sum(row["status"] == "pending" for row in findings.rows),
        provenance=provenance(findings),
    )
