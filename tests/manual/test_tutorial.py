"""docs/tutorial.md, with its files saved and its commands run, and the example plugins."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from veilbench.cli.main import app

ROOT = Path(__file__).parents[2]
PAGE = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("tutorial.md", "plugins.md"))
FILES = dict(re.findall(r"`([\w.]+)`:\n\n```(?:python|yaml)\n(.*?)```", PAGE, re.DOTALL))
SESSIONS = dict(re.findall(r"(?ms)^\$ veilbench ([^\n]*)\n(.*?)(?=^\$ |^```)", PAGE))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def session(command, *more):
    """Run the page's one command that starts so. Returns what it prints, and what the page shows."""
    [line] = [line for line in SESSIONS if line.startswith(command)]
    result = CliRunner().invoke(app, [*shlex.split(line), *more])
    assert result.exit_code == 0, result.output
    return result.output, SESSIONS[line]


@pytest.mark.parametrize("name", ["smoothed.py", "two_views.py", "confused.py"])
def test_the_manual_shows_the_example_as_it_is(name):
    assert (ROOT / "examples" / name).read_text(encoding="utf-8") == FILES[name]


@pytest.mark.parametrize("name", ["smoothed.py", "extras.py", "top_two.py"])
def test_the_example_passes_check(name):
    result = CliRunner().invoke(app, ["check", str(ROOT / "examples" / name)])
    assert f"{name} works: 0 errors, 0 warnings." in result.output


def test_check_prints_what_the_page_shows(folder):
    # Accuracies may differ a little between machines.
    printed, shown = (re.sub(r"\d+%", "%", text) for text in session("check"))
    assert printed == shown


@pytest.mark.system
def test_the_notebook_example_runs(folder):
    done = subprocess.run([sys.executable, "try_it.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[0]) > 0.8


@pytest.mark.system
def test_the_campaign_runs(folder, ray_cluster):
    assert "45 to do" in session("plan")[0]
    session("run", "--set", "repeats=2", "--set", "search.lr=[3e-3]")
    with (folder / "runs" / "tutorial" / "results.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["method"] for row in rows) == sorted(["two-views", "likelihood", "pocr", "clf", "supervised"] * 2)
    assert all(row["status"] == "ok" and float(row["accuracy"]) > 0.8 for row in rows)
    assert "two-views" in (folder / re.search(r"\\input\{(.*?)\}", PAGE)[1]).read_text()
    assert "two_views" not in sys.modules


@pytest.mark.system
def test_the_python_page_runs(folder, ray_cluster):
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.DOTALL):
        exec(snippet, names)
    truth = [str(each) if each < 3 else "other" for each in names["digit"]]
    assert (names["model"].predict(names["x"]) == truth).mean() > 0.85
    assert names["fit"].metrics["accuracy"] > 0.85
    assert (folder / "runs" / "candidates" / "views" / "oracle" / "report.html").exists()
