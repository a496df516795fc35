"""`veilbench survey plan`, `ask`, `audit`, `regress` and `fit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from veilbench.cli import survey_options as shared
from veilbench.core.errors import CampaignError

app = typer.Typer(
    help="Plan, ask and analyse a real survey, with concealed labels or randomised response.",
    no_args_is_help=True,
)


@app.command()
def plan(
    context: typer.Context,
    classes: shared.Classes = "",
    shares: Annotated[
        str, typer.Option(help="The ordinary classes' expected shares, as A=0.9,B=0.08. The hidden one has the rest.")
    ] = "",
    prevalence: Annotated[
        float | None, typer.Option(help="With --classes in place of --shares: the expected hidden share, such as 0.1.")
    ] = None,
    respondents: Annotated[int | None, typer.Option(help="How many people will answer.")] = None,
    margin: Annotated[
        float | None, typer.Option(help="In place of --respondents: the 95% margin to reach, such as 0.03.")
    ] = None,
    denial: Annotated[float, typer.Option(help="The share of the hidden class who pick a label, such as 0.1.")] = 0.0,
    reticence: shared.Reticence = 0.0,
    design_name: shared.DesignName = "concealed",
    epsilon: shared.Epsilon = None,
    as_json: shared.Json = False,
) -> None:
    """Print how much an answer would disclose and how precise the survey would be, under both designs."""
    from veilbench.cli import survey_text
    from veilbench.data.spelling import loose
    from veilbench.survey import planning
    from veilbench.survey.design import Design
    from veilbench.survey.randomised import Randomised

    expected = shared.pairs(shares, "--shares", "A=0.9,B=0.08")
    ordinary = [shared.number(share, "--shares") for _, share in expected] or None
    randomised, names = shared.is_randomised(context), [name for name, _ in expected]
    if randomised:
        others, sensitive = shared.answer_names(classes)
        if loose(sensitive) in map(loose, names):
            raise CampaignError(f"--shares is for the other answers; give the share of {sensitive!r} as --prevalence")
        names = names or others
    else:
        names = shared.checked_names(names or shared.listed(classes))
    listed, named = set(map(loose, shared.listed(classes))), set(map(loose, names))
    if listed and not (named <= listed and len(listed - named) <= (1 if randomised else 0)):
        raise CampaignError("--shares must name each of --classes, and no other; leave out the hidden class")
    hidden, goal = planning.hidden_share(prevalence, ordinary), planning.Goal(respondents, margin)
    design, found = Design(len(names), denial, reticence), []
    if len(names) > 1:
        found = planning.options(design, hidden, ordinary, goal)
    chosen = planning.randomised_option(Randomised(len(names), epsilon), hidden, goal) if epsilon is not None else None
    if as_json:
        designs = list(map(asdict, found))
        survey_text.print_json({"prevalence": hidden, "designs": designs, "randomised": chosen and asdict(chosen)})
        return
    if chosen:
        survey_text.print_randomised_plan(chosen, hidden)
    else:
        survey_text.print_plan(found, design, hidden, shares_given=bool(ordinary))
    survey_text.print_comparison(found, goal)


@app.command()
def ask(
    context: typer.Context,
    people: Annotated[Path, typer.Argument(help="A table with a row for each person, or a folder of images.")],
    out: Annotated[Path, typer.Option(help="The sheet to write, as CSV. It must not exist.")],
    classes: shared.Classes = "",
    shown: Annotated[str, typer.Option(help="How many labels each person is shown (L); or two arms, as 2,8.")] = "",
    seed: Annotated[int, typer.Option(help="The random seed. It and a person's id decide what they are shown.")] = 0,
    design_name: shared.DesignName = "concealed",
    epsilon: shared.Epsilon = None,
    hidden: shared.Hidden = "",
    id: shared.Id = "id",
    sheet: shared.PeopleWorksheet = None,
    delimiter: shared.PeopleDelimiter = None,
    skip_rows: shared.PeopleSkipRows = 0,
    encoding: shared.Encoding = None,
) -> None:
    """Write a sheet with an empty column for the answers and any labels to show each person, and print the wording."""
    from veilbench.cli import survey_text
    from veilbench.survey import asking
    from veilbench.survey.randomised import Randomised, dice_for

    if shared.is_randomised(context):
        names, hidden = shared.answer_names(classes, hidden)
        dice = dice_for(Randomised(len(names), context.params["epsilon"]))
        count = asking.ask_randomised(shared.file(people, context.params), id, out)
        survey_text.print_dice(count, out, dice, [*names, hidden])
        return
    if not (sizes := shared.listed(shown)) or not all(size.removeprefix("-").isdecimal() for size in sizes):
        raise CampaignError(f"--shown is a whole number, or one for each arm as in 2,8, not {shown!r}")
    names, arms = shared.checked_names(shared.listed(classes)), list(map(int, sizes))
    count = asking.ask(shared.file(people, context.params), id, names, arms, seed, out)
    survey_text.print_asked(count, out)


@app.command()
@shared.reads_a_survey
def audit(
    context: typer.Context,
    answers: shared.Answers,
    classes: shared.Classes = "",
    by: Annotated[str | None, typer.Option(help="A column of the people's table whose subgroups to compare.")] = None,
    as_json: shared.Json = False,
) -> None:
    """Check a survey's answers, and estimate each class's share, the effect of denial, and what an answer disclosed."""
    from veilbench.cli import survey_text
    from veilbench.survey import auditing
    from veilbench.survey.randomised import Randomised
    from veilbench.survey.respondents import read_survey

    names, hidden, design = shared.question(context)
    survey = read_survey(shared.sources(context.params, hidden), names, [by] if by else [])
    if isinstance(design, Randomised):
        shares = auditing.audit_randomised(survey, design, hidden, by)
        if as_json:
            survey_text.print_json(asdict(shares))
        else:
            survey_text.print_randomised_audit(shares, design, by)
    elif as_json:
        survey_text.print_json(asdict(auditing.audit(survey, design, by)))
    else:
        survey_text.print_audit(auditing.audit(survey, design, by), design, by)


@app.command()
@shared.reads_a_survey
def regress(
    context: typer.Context,
    answers: shared.Answers,
    on: Annotated[str, typer.Option(help="The columns of the people's table to regress on, as A,B.")],
    classes: shared.Classes = "",
    against: Annotated[
        str | None, typer.Option(help="The class to compare the hidden one with. By default, the commonest.")
    ] = None,
    reference: Annotated[
        str, typer.Option(help="The category to compare a column's others with, as sex=male. By default, the first.")
    ] = "",
    as_json: shared.Json = False,
    categorical: shared.Categorical = "",
) -> None:
    """Estimate the odds ratios of being in the hidden class, each adjusted for the other columns."""
    from veilbench.cli import survey_text
    from veilbench.survey import regression
    from veilbench.survey.respondents import read_survey

    names, hidden, design = shared.question(context)
    references = dict(shared.pairs(reference, "--reference", "sex=male"))
    if not (columns := shared.listed(on)):
        raise CampaignError("--on needs at least one column, as in --on age,sex")
    survey = read_survey(shared.sources(context.params, hidden), names, columns)
    found = regression.regress(survey, design, columns, against, shared.listed(categorical), references)
    if as_json:
        survey_text.print_json(asdict(found))
    else:
        survey_text.print_regression(found, design, hidden)


@app.command()
@shared.reads_a_survey
def fit(
    context: typer.Context,
    answers: shared.Answers,
    out: Annotated[Path, typer.Option(help="The folder to write the model to, for `veilbench predict`.")],
    classes: shared.Classes = "",
    features: Annotated[
        str, typer.Option(help="The people's columns to learn from, as A,B; else all the others.")
    ] = "",
    ignore: Annotated[str, typer.Option(help="The people's columns to leave out, as A,B.")] = "",
    as_json: shared.Json = False,
    categorical: shared.Categorical = "",
) -> None:
    """Fit a calibrated classifier for all classes to all respondents, and say how much it has learnt."""
    from veilbench.cli import survey_text
    from veilbench.inference.survey_model import check_destination, save_survey_model
    from veilbench.survey import fitting
    from veilbench.survey.respondents import read_survey

    check_destination(out)
    names, hidden, design = shared.question(context)
    sources, named = shared.sources(context.params, hidden), shared.listed(features)
    fitted = fitting.fit(
        read_survey(sources, names, named),
        design,
        hidden,
        barred=sources.sheet_columns,
        features=named or None,
        ignore=shared.listed(ignore) if named else [*shared.listed(ignore), *sources.sampling_columns],
        categorical=shared.listed(categorical),
    )
    layout = (sources.people or sources.answers).layout
    keys = {"id": sources.id, "decimal": sources.decimal, "missing": sources.missing}
    save_survey_model(fitted, keys | {"delimiter": layout.delimiter, "encoding": layout.encoding}, out)
    if as_json:
        survey_text.print_json(asdict(fitted.report))
    else:
        survey_text.print_fit(fitted.report, out)
