"""All the checks of a method, on every setting that it claims."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from pydantic import ValidationError

from veilbench.checking.components import setting_toys, without_defaults
from veilbench.checking.findings import FAULTS, Code, Finding, first_problem, not_checked
from veilbench.checking.learning import check_learning
from veilbench.checking.purity import check_purity
from veilbench.checking.stepping import main_hook
from veilbench.checking.toy import Toy
from veilbench.checking.unreachable import check_reachable
from veilbench.checking.values import (
    calibrated,
    check_outputs,
    check_plain_hooks,
    check_steps,
    ordinary,
    random_scores,
    with_state,
)
from veilbench.core import hooks
from veilbench.core.batch import LabelKind
from veilbench.core.errors import suggest
from veilbench.core.gate import is_gated
from veilbench.core.method import Method
from veilbench.core.needs import fits, needs_of
from veilbench.core.options import choices_of
from veilbench.core.registry import registered
from veilbench.settings.setting import Setting
from veilbench.training.stages import stage_train


def _declarations(cls: type[Method], code: Code) -> Iterator[Finding]:
    where, settings = code.definition(cls), registered(Setting)
    if unknown := [kind for kind in needs_of(cls) if kind not in get_args(LabelKind)]:
        yield Finding(
            "error", f"no label is of the kind {unknown[0]!r}. {suggest(unknown[0], get_args(LabelKind))}", where
        )
    elif not (cls.needs or cls.settings) or not isinstance(cls.settings, tuple | list | set | frozenset):
        text = 'say which settings it supports, as a tuple: `settings = ("concealed",)`, with the comma.'
        other = 'Or say which labels it learns from, as in `needs = ("complementary",)`'
        yield Finding("error", f"{text} Choose from: {', '.join(settings)}. {other}", where)
    else:
        for name in cls.settings:
            if not isinstance(name, str) or name not in settings:
                yield Finding("error", f"there is no setting {name!r}. {suggest(name, settings)}", where)
    if missing := without_defaults(cls):
        yield Finding("error", f"it cannot be run by name alone: give a default to {missing}", where)


def _variants(default: Method) -> Iterator[tuple[str, Method]]:
    """The method with each other value of each option that is a flag or a choice, one option at a time."""
    for name, field in type(default).model_fields.items():
        for value in choices_of(field.annotation):
            if value != getattr(default, name):
                try:
                    yield f"{name}={value}", type(default)(**{name: value})
                except ValidationError:
                    continue  # the method's own validator rules this value out


def _hooks(method: Method, toy: Toy, code: Code) -> Iterator[Finding]:
    """The checks that need no training, for a method and its first stage."""
    hook = "first_stage"
    try:
        stage = method.first_stage()
        if stage is not None and (not isinstance(stage, Method) or stage == method):
            text = "first_stage must return None or an instance of another method, as in `return Stage()`"
            yield Finding("error", text, code.definition(type(method), hook))
            return
        if stage is not None:
            stage_train(stage, toy.spec.train)
            for finding in _hooks(stage, toy, code):
                yield replace(finding, text=f"in the first stage, {finding.text}")
        hook = "initial_state"
        labels = with_state(method, toy.problem.labels(method))
        hook = ""
        check_plain_hooks(method, labels)
        if hooks.defines(method, hook := "after_epoch"):
            hooks.as_state(method.after_epoch(random_scores(labels), labels), labels, hook)
        hook = main_hook(method)
        faults = list(check_steps(method, labels, code))
        yield from faults
        hook = "calibrate"
        labels = calibrated(method, labels)
        hook = "predict"
        yield from check_outputs(method, random_scores(ordinary(labels)), labels, code)
        if not faults:
            yield from check_purity(method, labels, code)
    except FAULTS as error:
        yield code.fault(error, type(method), hook)


def _on_toy(method: Method, toy: Toy, code: Code) -> Iterator[Finding]:
    if reason := hooks.refusal(method, toy.problem.context):
        yield not_checked(f"it refuses the toy task: {reason}", cases=(toy.title,))
        return
    findings = list(_hooks(method, toy, code))
    if all(finding.level != "error" for finding in findings):
        try:
            findings.append(check_learning(method, toy, code))
        except FAULTS as error:
            findings.append(code.fault(error, type(method)))
    yield from (replace(finding, cases=(toy.title,)) for finding in findings)
    for options, variant in _variants(method):
        idle_gate = variant.gate != method.gate and not is_gated(variant, toy.problem.context)
        if idle_gate or hooks.refusal(variant, toy.problem.context):
            continue
        for finding in _hooks(variant, toy, code):
            if finding not in findings:
                yield replace(finding, cases=(f"{toy.title}, {options}",))


def check_method(cls: type[Method], code: Code) -> Iterator[Finding]:
    declared = list(_declarations(cls, code))
    yield from declared
    if any(finding.level == "error" for finding in declared):
        return
    try:
        method = cls()
    except ValidationError as error:
        yield Finding("error", f"its default options are invalid: {first_problem(error)}", code.definition(cls))
        return
    yield from (replace(finding, ran=False) for finding in check_reachable(method, code))
    settings = registered(Setting)
    for name in dict.fromkeys([*cls.settings, *(name for name in settings if fits(cls, settings[name]))]):
        toys, findings = setting_toys(settings[name], code)
        yield from findings
        for toy in toys:
            yield from _on_toy(method, toy, code)
