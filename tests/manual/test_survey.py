"""Runs docs/survey.md, block by block."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from surveys import command

PAGE = Path(__file__).parents[2] / "docs" / "survey.md"


@pytest.mark.data
def test_the_tutorial(ray_cluster, data_dir, tmp_path, monkeypatch, capsys):
    shutil.copy(data_dir / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    names, steps, printed = {}, [], ""
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE.read_text()):
        if language == "bash":
            words = shlex.split(block)[1:]
            command(*words)
            printed = capsys.readouterr().out
            steps.append(words[words[0] == "survey"])
        elif language == "text":
            assert " ".join(block.split()) in " ".join(printed.split())
        elif language == "yaml":
            Path("penguins.yaml").write_text(block)
        else:
            exec(block, names)
    assert steps == ["plan", "plan", "ask", "audit", "run", "predict", "plan", "audit"]

    predictions = pd.read_csv("predictions.csv").merge(pd.read_csv("truth.csv"))
    assert list(predictions) == ["id", "prediction", "p_Adelie", "p_Gentoo", "p_Chinstrap", "species"]
    assert predictions.prediction.tolist() == names["predictions"].prediction.tolist()
    assert len(predictions) == 44 and (predictions.prediction == predictions.species).mean() > 0.9
    result = pd.read_csv("runs/penguins/results.csv").iloc[0]
    assert 0.7 < result.holdout_low <= result.holdout_accuracy <= result.holdout_high <= 1
