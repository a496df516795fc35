"""`veilbench check` on sound and on faulty plugins."""

import inspect
import re
from functools import partialmethod
from pathlib import Path
from textwrap import dedent, indent

import pytest
from typer.testing import CliRunner

from samples import BUILT_IN
from veilbench.checking.plugin import check_plugin
from veilbench.cli.main import app

IMPORTS = """\
from typing import Literal
import numpy as np
import torch
from veilbench import *
"""
SOUND = "-(batch.weights * scores.log_softmax(1)).sum(1).mean()"
OBJECTIVE = f"def objective(self, scores, batch):\n    return {SOUND}\n"
HEAD = '@register("mine")  # class\nclass Mine(Method):\n'


def method(body, settings='("concealed",)', before=""):
    body = dedent(body).strip("\n") + "\n"
    if "def objective" not in body:
        body += OBJECTIVE
    if settings:
        body = f"settings = {settings}\n" + body
    return before + HEAD + indent(body, "    ")


def objective(*lines, **keys):
    """A method with those lines as its objective. Its `def` line is marked."""
    return method("def objective(self, scores, batch):  # def\n" + indent("\n".join(lines), "    "), **keys)


@pytest.fixture
def check(tmp_path):
    def run(source):
        plugin = tmp_path / "mine.py"
        plugin.write_text(IMPORTS + dedent(source), encoding="utf-8")
        result = CliRunner().invoke(app, ["check", str(plugin)])
        assert result.exception is None or isinstance(result.exception, SystemExit)
        assert "Traceback" not in result.output
        return result

    return run


def assert_reports(result, source, level, mark, message):
    line = next(n for n, text in enumerate((IMPORTS + dedent(source)).splitlines(), 1) if text.endswith(f"# {mark}"))
    assert re.search(rf"{level} .*mine\.py, line {line}: .*{re.escape(message)}", result.output), result.output
    assert result.exit_code == (level == "error")


ERRORS = {
    "no settings": (method("", settings=""), "class", "say which settings"),
    "no comma": (method("", settings='("concealed")'), "class", "with the comma"),
    "unknown setting": (method("", settings='("conceald",)'), "class", "Did you mean 'concealed'?"),
    "no default": (method("scale: float"), "class", "give a default to `scale`"),
    "bad default": (method("scale: float = 'big'"), "class", "default options are invalid: scale"),
    "no objective": (HEAD + "    settings = ('concealed',)", "class", "must define objective"),
    "wrong arguments": (method("def objective(self, scores):  # def\n    pass"), "def", "takes 2 positional"),
    "no mean": (objective("return scores.sum(1)"), "def", "must return a scalar tensor"),
    "no return": (objective("scores.sum()"), "def", "not NoneType"),
    "raises": (objective("x = 1", "return scores @ scores  # here"), "here", "RuntimeError"),
    "exits": (objective("raise SystemExit(0)  # here"), "here", "SystemExit"),
    "empty group": (
        objective("extra = scores[batch.in_p].mean()  # here", f"return 0 * extra + {SOUND}"),
        "here",
        "objective is not finite on a batch with no labelled item",
    ),
    "overflow": (
        objective("logs = scores.softmax(1).log()  # here", "return -(batch.weights * logs).mean()"),
        "here",
        "not finite on scores of ±50",
    ),
    "gradient": (objective(f"return (0 * scores).sqrt().sum() + {SOUND}  # here"), "here", "gradient is not finite"),
    "detached": (objective(f"return ({SOUND}).detach()"), "def", "no gradient"),
    "flat": (objective("return scores.sign().mean()"), "def", "no gradient"),
    "wrong sign": (objective(f"return -({SOUND})"), "def", "does not learn"),
    "assumes a hidden class": (
        objective("scores[:, batch.known]  # here", f"return {SOUND}", settings='("complementary",)'),
        "here",
        "[complementary with its defaults]",
    ),
    "one option's value": (
        method(f"""
            mode: Literal["a", "b"] = "a"
            def objective(self, scores, batch):
                return {{"a": {SOUND}}}[self.mode]  # here
        """),
        "here",
        "[concealed, mode=b]",
    ),
    "a flag within a union": (
        method(f"""
            mode: bool | Literal["auto"] = False
            def objective(self, scores, batch):
                return {{False: {SOUND}}}[self.mode]  # here
        """),
        "here",
        "[concealed, mode=True]",
    ),
    "predict's shape": (
        method("def predict(self, scores, context):  # def\n    return scores"),
        "def",
        "integers of shape",
    ),
    "predict's range": (
        method("def predict(self, scores, context):  # def\n    return scores.argmax(1) + 1"),
        "def",
        "classes from 0 to 4",
    ),
    "probabilities": (method("def probabilities(self, scores, context):  # def\n    return scores"), "def", "sum to 1"),
    "state's rows": (method("def initial_state(self, batch):  # def\n    return torch.zeros(3)"), "def", "one row"),
    "no state": (
        method("def update_state(self, scores, batch):  # def\n    return scores"),
        "def",
        "initial_state too",
    ),
    "rate": (method("def learning_rate(self, lr):  # def\n    pass"), "def", "positive number, not None"),
    "notes": (method("def notes(self, batch):  # def\n    pass"), "def", "tuple of texts"),
    "empty setting": ('@register("s")  # here\nclass S(Setting): ...', "here", "must define bind, observe, batch"),
    "stage's class": (method("def first_stage(self):  # def\n    return Method"), "def", "an instance"),
    "stage's fault": (
        method(
            "def first_stage(self):\n    return Stage()",
            before="class Stage(Method):\n    def objective(self, scores, batch):  # def\n        return scores\n",
        ),
        "def",
        "in the first stage, objective must return a scalar",
    ),
    "syntax": ("def broken(:  # here", "here", "not valid Python"),
    "import": ("import no_such_module  # here", "here", "ModuleNotFoundError"),
    "taken": ('@register("clf")  # here\nclass Mine(Method): ...', "here", "is taken"),
}

WARNINGS = {
    "item": (objective("scores.sum().item()  # here", f"return {SOUND}"), "here", "wait at every step"),
    "if": (objective("if scores.sum() > 0: pass  # here", f"return {SOUND}"), "here", "no packing"),
    "boolean index": (objective("scores[batch.in_p]  # here", f"return {SOUND}"), "here", "reads a value back"),
    "cpu tensor": (
        objective("scores = scores * torch.ones(batch.outputs)  # here", f"return {SOUND}"),
        "here",
        "fails on a GPU",
    ),
    "numpy": (objective("batch.answer.numpy()  # here", f"return {SOUND}"), "here", "NumPy"),
    "mutation": (objective("batch.weights.mul_(2)", f"return {SOUND}"), "def", "changes batch.weights in place"),
    "seeded noise": (
        objective("scores = scores + 0.01 * torch.randn_like(scores)", f"return {SOUND}"),
        "def",
        "random",
    ),
    "unseeded noise": (objective(f"return np.random.default_rng().uniform(1, 2) * {SOUND}"), "def", "do not repeat"),
    "never hidden": (
        method(f"""
            def objective(self, scores, batch):  # def
                return {SOUND}
            def predict(self, scores, context):
                return scores[:, :-1].argmax(1)
        """),
        "def",
        "let predicts_hidden return False",
    ),
}

SOURCE = """
@register("blobs")
class Blobs(Source):
    def load(self, places):  # def
        split = Split(np.zeros((6, 2), np.float32), np.arange(6) % 3)
        return Dataset(split, split, ("a", "b", "c"))
"""
MODEL = """
@register("net")
class Net(Model):
    def build(self, shape, outputs):  # def
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(int(np.prod(shape)), outputs))
"""
SETTING = """
@register("full")
class Full(Setting):
    def bind(self, names, answers):
        return self, Classes(tuple(range(len(names))), ())
    def observe(self, y, context, streams):
        return Observed(np.arange(len(y)), y)
    def batch(self, observed, context, theta, *, training):  # def
        answer = torch.tensor(observed.answer)
        rows = torch.eye(context.outputs)[answer]
        return Batch(**vars(context), theta=1.0, exposure=torch.ones(context.outputs), weights=rows, likelihood=rows,
                     answer=answer, in_p=answer >= 0, in_u=answer < 0)
"""
ERRORS |= {
    "dataset's type": (SOURCE.replace("np.float32", "float"), "def", "uint8 or float32"),
    "dataset's labels": (SOURCE.replace("% 3", "% 4"), "def", "indices into `classes`"),
    "model's outputs": (MODEL.replace("), outputs))", "), 10))"), "def", "must give 3 scores for each item, not [10]"),
    "setting's shape": (SETTING.replace("weights=rows", "weights=rows[:, 1:]"), "def", "batch.weights must be"),
}
WARNINGS |= {
    "unseeded dataset": (
        SOURCE.replace("np.zeros(", "np.random.default_rng().random("),
        "def",
        "two loads give different data",
    ),
    "biased setting": (SETTING.replace("weights=rows", "weights=2 * rows"), "def", "accuracy of 200%"),
}


@pytest.mark.parametrize(("source", "mark", "message"), ERRORS.values(), ids=ERRORS)
def test_a_fault_is_an_error_at_its_line(check, source, mark, message):
    assert_reports(check(source), source, "error", mark, message)


@pytest.mark.parametrize(("source", "mark", "message"), WARNINGS.values(), ids=WARNINGS)
def test_a_cost_is_a_warning_at_its_line(check, source, mark, message):
    assert_reports(check(source), source, "warning", mark, message)


def test_one_file_can_bring_a_dataset_a_model_a_setting_and_a_method_for_it(check):
    result = check(SOURCE + MODEL + SETTING + method("", settings='("full", "concealed")'))
    assert result.exit_code == 0
    assert {"dataset blobs", "model net", "setting full", "method mine"} <= set(result.output.splitlines())
    assert "[full; concealed]" in result.output
    assert result.output.endswith("mine.py works: 0 errors, 0 warnings.\n")


def test_a_fault_in_a_sibling_module_points_there(check, tmp_path):
    (tmp_path / "sibling.py").write_text("def loss(scores):\n    return 1 / 0\n")
    result = check(objective("return loss(scores)", before="from sibling import loss\n"))
    assert "sibling.py, line 2: ZeroDivisionError" in result.output


def test_one_faulty_method_does_not_hide_the_next(check):
    result = check(objective("return 1") + method("").replace("mine", "other").replace("Mine", "Other"))
    assert result.exit_code == 1
    assert re.search(r"method other\n +ok", result.output)


def test_a_file_that_registers_nothing_does_not_work(check):
    result = check("class Mine(Method): ...")
    assert (result.exit_code, "registers nothing" in result.output) == (1, True)


def test_a_missing_file_does_not_work(tmp_path):
    result = CliRunner().invoke(app, ["check", str(tmp_path / "absent.py")])
    assert (result.exit_code, "does not exist" in result.output) == (1, True)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_method_passes(name, monkeypatch):
    if name == "pico":  # its queue of 8,192 would be four times the toy task, and would take longer than all others
        monkeypatch.setattr(BUILT_IN[name], "__init__", partialmethod(BUILT_IN[name].__init__, queue=256))
    [(subject, findings)] = check_plugin(Path(inspect.getfile(BUILT_IN[name])))
    assert subject == f"method {name}"
    assert findings
    for finding in findings:
        explained = (
            name in ("eulac", "urea", "naive") and finding.level == "warning" and "Its note says" in finding.text
        )
        assert finding.level == "ok" or explained, finding


@pytest.mark.parametrize(
    ("extra", "level", "text"),
    [
        ("def train_step(self, step, batch): ...", "error", "Did you mean training_step?"),
        ("def update_states(self): ...", "error", "Did you mean update_state?"),
        ("def on_epoch_end(self, scores, batch): ...", "error", "Did you mean after_epoch?"),
        ("def teacher_decay(self): return 0.9", "error", "teacher_decay is never called"),
        ("def extra_modules(self, features, context): return {}", "error", "extra_modules is never called"),
        ("def after_epoch(self, scores, batch): return scores", "error", "define initial_state too"),
        ("def sharpen(self, scores): ...", "warning", "sharpen is no hook, and nothing calls it"),
        (
            "def training_step(self, step, batch): return negative_log_likelihood(step.scores(step.inputs()), batch)",
            "error",
            "objective is never called",
        ),
        (
            "def training_step(self, step, batch):\n"
            "        return self.objective(step.scores(step.inputs()), batch) * (step.progress.item() + 1)",
            "warning",
            "training_step reads a value back",
        ),
        (
            "def training_step(self, step, batch):\n"
            "        return self.objective(step.scores(step.inputs()).softmax(1).log(), batch)",
            "error",
            "not finite on scores of ±50",
        ),
    ],
)
def test_what_can_never_run_and_faults_of_a_step_are_reported(tmp_path, extra, level, text):
    (tmp_path / "own.py").write_text(
        "from veilbench import *\n@register('own')\nclass Own(Method):\n    settings = ('concealed',)\n"
        f"    def objective(self, scores, batch): return negative_log_likelihood(scores, batch)\n    {extra}\n"
    )
    [(_, findings)] = check_plugin(tmp_path / "own.py")
    assert [finding.level for finding in findings if text in finding.text] == [level], findings


def test_a_methods_own_modules_may_have_batch_norm(check):
    body = """
        def extra_modules(self, features, context):
            return {"norm": torch.nn.BatchNorm1d(features)}

        def training_step(self, step, batch):
            features = step.features(step.inputs())
            return self.objective(step.head(features), batch) + 0.01 * step.modules["norm"](features).square().mean()
    """
    assert "0 errors, 0 warnings" in check(method(body)).output


def test_a_method_that_never_ran_is_not_said_to_work(check):
    result = check(method("def refusal(self, context):\n    return 'it needs ten classes'"))
    assert result.exit_code == 1 and "could not be checked, since the method mine never ran" in result.output


def test_a_network_that_fails_only_in_a_trial_does_not_work(check):
    in_place = "torch.nn.Sigmoid(), torch.nn.ReLU(inplace=True), torch.nn.Linear(outputs, outputs))"
    result = check(MODEL.replace("), outputs))", f"), outputs), {in_place}"))
    assert result.exit_code == 1 and "inplace operation" in result.output
