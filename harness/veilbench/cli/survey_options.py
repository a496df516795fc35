"""The options that the `survey` commands share, and reading them."""

import csv
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from veilbench.core.errors import CampaignError

if TYPE_CHECKING:
    from veilbench.data.keys import Missing
    from veilbench.survey.design import AnyDesign
    from veilbench.survey.respondents import File, Sources


def _option(panel: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel=panel)


_ANSWERING, _SAMPLING, _SHEET, _PEOPLE = "Untruthful answers", "The sample", "The sheet's form", "The people's table"
_DESIGN = "The design"
_ONLY_CONCEALED = ("denial", "reticence", "none", "shown", "seed", "shown_column")

Answers = Annotated[Path, typer.Argument(metavar="SHEET", help="The filled sheet from `ask`, or a form's export.")]
Classes = Annotated[
    str,
    typer.Option(
        help="The classes that may be shown, as A,B,C, without the hidden one. If randomised: all answers, or no,yes."
    ),
]
DesignName = Annotated[Literal["concealed", "randomised"], _option(_DESIGN, "How people are asked.", "--design")]
Epsilon = Annotated[float | None, _option(_DESIGN, "If randomised: the privacy budget ε, such as 1.609 for one die.")]
Hidden = Annotated[
    str, _option(_DESIGN, 'The sensitive class. If randomised, by default "yes" or else the last of --classes.')
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with shares as fractions.")]
Denial = Annotated[
    str,
    _option(_ANSWERING, 'The share of the hidden class who pick a label, such as 0.1; with two arms, "estimate".'),
]
Reticence = Annotated[
    float, _option(_ANSWERING, 'The share of those shown their own class who say "none" anyway, such as 0.05.')
]
Weight = Annotated[str | None, _option(_SAMPLING, "The people's column of sampling weights.")]
Stratum = Annotated[str | None, _option(_SAMPLING, "The people's column of strata.")]
Cluster = Annotated[str | None, _option(_SAMPLING, "The people's column of clusters (primary sampling units).")]

IdColumn = Annotated[str, _option(_SHEET, "The sheet's column of ids, if it is not the one that --id names, or id.")]
ShownColumn = Annotated[str, _option(_SHEET, "The sheet's column of the labels that were shown.")]
AnswerColumn = Annotated[str, _option(_SHEET, "The sheet's column of answers.")]
Asked = Annotated[Path | None, _option(_SHEET, "The sheet from `ask`, if the export does not say what was shown.")]
NoneText = Annotated[list[str] | None, _option(_SHEET, 'The form\'s own words for "none". May be repeated.')]
Declined = Annotated[list[str] | None, _option(_SHEET, "The form's own words for declining. May be repeated.")]
Worksheet = Annotated[str | None, _option(_SHEET, "Which sheet of an .xlsx workbook to read.")]
Delimiter = Annotated[str | None, _option(_SHEET, "The column delimiter, if it is an unusual one.")]
SkipRows = Annotated[int, _option(_SHEET, "How many rows to skip below the header.")]
Encoding = Annotated[str | None, _option(_SHEET, "The encoding of any file that is not Unicode, such as cp1251.")]

People = Annotated[
    Path | None, _option(_PEOPLE, "A table with a row for each person. By default, the sheet's own columns.")
]
Id = Annotated[str, _option(_PEOPLE, "The column that identifies each person.", "--id")]
Decimal = Annotated[str | None, _option(_PEOPLE, "The decimal mark, if it is ambiguous.")]
MissingCodes = Annotated[
    str | None, _option(_PEOPLE, 'Codes for a missing value, as "-9999,.a", or by column as "age=999"; "" for none.')
]
Categorical = Annotated[str, _option(_PEOPLE, "Columns of numbers to treat as categories, as A,B.")]
PeopleWorksheet = Annotated[str | None, _option(_PEOPLE, "Which sheet of an .xlsx workbook to read.")]
PeopleDelimiter = Annotated[str | None, _option(_PEOPLE, "The column delimiter, if it is an unusual one.")]
PeopleSkipRows = Annotated[int, _option(_PEOPLE, "How many rows to skip below the header.")]


def _reading(
    design_name: DesignName = "concealed",
    epsilon: Epsilon = None,
    hidden: Hidden = "",
    weight: Weight = None,
    stratum: Stratum = None,
    cluster: Cluster = None,
    denial: Denial = "0",
    reticence: Reticence = 0.0,
    id_column: IdColumn = "",
    shown_column: ShownColumn = "shown",
    answer_column: AnswerColumn = "answer",
    asked: Asked = None,
    none: NoneText = None,
    declined: Declined = None,
    sheet: Worksheet = None,
    delimiter: Delimiter = None,
    skip_rows: SkipRows = 0,
    encoding: Encoding = None,
    people: People = None,
    id: Id = "id",
    decimal: Decimal = None,
    missing: MissingCodes = None,
    people_sheet: PeopleWorksheet = None,
    people_delimiter: PeopleDelimiter = None,
    people_skip_rows: PeopleSkipRows = 0,
) -> None:
    """Its signature lists the options that say where a survey is, and how it was asked."""


def reads_a_survey(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `_reading` to a command. It gets them through its context, in `question` and `sources`."""
    own = inspect.signature(command)

    def extended(**given: Any) -> None:
        command(**{name: given[name] for name in own.parameters})

    both = inspect.signature(_reading).parameters | own.parameters
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in both.values()]
    extended.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    extended.__name__, extended.__doc__ = command.__name__, command.__doc__
    return extended


def listed(text: str) -> list[str]:
    """The entries of A,B,C. One that holds a comma is in double quotes."""
    return [name.strip() for name in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])]


def pairs(text: str, flag: str, example: str) -> list[tuple[str, str]]:
    """The entries of A=x,B=y."""
    found = [entry.rpartition("=") for entry in listed(text)]
    if not all(name and value for name, _, value in found):
        raise CampaignError(f"write {flag} as in {example}, not {text!r}")
    return [(name.strip(), value.strip()) for name, _, value in found]


def number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise CampaignError(f"{flag} takes shares such as 0.1 for 10%, not {text!r}") from None


def _missing(text: str | None) -> "Missing":
    """The key `missing`, from code,code or from column=code,column=code. `column=` says that it has none."""
    if text is None:
        return None
    entries = [entry.rpartition("=") for entry in listed(text)]
    if not any(column for column, _, _ in entries):
        return tuple(code for _, _, code in entries if code)
    if not all(column for column, _, _ in entries):
        raise CampaignError("give every code of --missing its column, as in age=98,age=99; or give none of them one")
    return {name: tuple(code for column, _, code in entries if column == name and code) for name, _, _ in entries}


def is_randomised(context: typer.Context) -> bool:
    """Whether the design is randomised response. Raises if an option does not go with the design."""
    given = context.params
    if given["design_name"] != "randomised":
        if given["epsilon"] is not None:
            raise CampaignError("--epsilon goes with --design randomised")
        return False
    if given["epsilon"] is None:
        raise CampaignError("--design randomised needs --epsilon, such as 1.609 for one roll of a die")
    for name in _ONLY_CONCEALED:
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
            raise CampaignError(f"--{name.replace('_', '-')} is for concealed labels; leave it out")
    return True


def answer_names(classes: str, hidden: str = "") -> tuple[list[str], str]:
    """The ordinary classes of randomised response, and the sensitive one."""
    from veilbench.data.dataset import MOST_CLASSES
    from veilbench.data.recorded.answers import check_names
    from veilbench.data.spelling import Index, some

    names = listed(classes) or ["no", "yes"]
    index = Index(names)
    found = index.find(hidden or "yes")
    if hidden and not found and not classes:
        raise CampaignError(f"--hidden must be one of the answers, {some(names)}, unless you list --classes")
    if found or not hidden:
        hidden = names.pop(found[0] if found else -1)
    check_names([*names, hidden])
    if not 1 <= len(names) < MOST_CLASSES:
        raise CampaignError(f"list from 2 to {MOST_CLASSES:,} answers under --classes, as in no,yes")
    return names, hidden


def checked_names(names: list[str]) -> list[str]:
    """The ordinary classes of a survey with concealed labels."""
    from veilbench.data.recorded.answers import check_classes

    if not names:
        raise CampaignError("give the ordinary classes, as in --classes A,B,C")
    check_classes(names)
    return names


def question(context: typer.Context) -> tuple[list[str], str, "AnyDesign"]:
    """The ordinary classes, the hidden one's name and the design, from the options of `audit`, `regress` or `fit`."""
    from veilbench.survey.design import Design
    from veilbench.survey.randomised import Randomised

    given = context.params
    if is_randomised(context):
        names, hidden = answer_names(given["classes"], given["hidden"])
        return names, hidden, Randomised(len(names), given["epsilon"])
    names = checked_names(listed(given["classes"]))
    denial = None if given["denial"].lower() == "estimate" else number(given["denial"], "--denial")
    return names, given["hidden"], Design(len(names), denial, given["reticence"])


def file(path: Path | str, given: Mapping[str, Any], prefix: str = "") -> "File":
    """A table's file, with those of a command's options that describe it."""
    from veilbench.data.tabular.reading import Layout
    from veilbench.survey.respondents import File

    layout = Layout(given["encoding"], given[f"{prefix}delimiter"], skip_rows=given[f"{prefix}skip_rows"])
    return File(Path(path), given[f"{prefix}sheet"], layout)


def sources(given: Mapping[str, Any], hidden: str = "") -> "Sources":
    """Where the survey is, from the options of `audit`, `regress` or `fit`, by their names."""
    from veilbench.data.recorded.answers import Form
    from veilbench.data.tabular.reading import Layout
    from veilbench.survey.respondents import File, Sources

    if given["decimal"] not in (None, ".", ","):
        raise CampaignError(f"the decimal mark is '.' or ',', not {given['decimal']!r}")
    columns = given["id_column"], given["shown_column"], given["answer_column"]
    sensitive = hidden if given["design_name"] == "randomised" else ""
    return Sources(
        answers=file(given["answers"], given),
        form=Form(*columns, none=given["none"] or (), declined=given["declined"] or (), sensitive=sensitive),
        asked=File(Path(given["asked"]), layout=Layout(given["encoding"])) if given["asked"] else None,
        people=file(given["people"], given, "people_") if given["people"] else None,
        missing=_missing(given["missing"]),
        **{key: given[key] for key in ("id", "decimal", "weight", "stratum", "cluster")},
    )
