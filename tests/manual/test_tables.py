"""The manual's tables of accuracy are those of the committed result files."""

import runpy
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

ROOT = Path(__file__).parents[2]


def write(root, *options):
    """Run that checkout's `write.py`. Its own modules are forgotten afterwards, since they know where they lie."""
    folder = root / "docs" / "tables"
    try:
        with patch.object(sys, "argv", ["write.py", *options]), patch.object(sys, "path", [str(folder), *sys.path]):
            runpy.run_path(str(folder / "write.py"), run_name="__main__")
    finally:
        for module in folder.glob("*.py"):
            sys.modules.pop(module.stem, None)


def test_the_pages_are_up_to_date():
    write(ROOT, "--check")  # it exits with the names of any that are not


def test_a_changed_result_is_noticed_and_then_written(tmp_path):
    for folder in ("docs", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    readme = Path(shutil.copy(ROOT / "README.md", tmp_path))
    before = readme.read_text(encoding="utf-8")
    results = tmp_path / "docs" / "results" / "headline-cifar10.csv"
    results.write_text(results.read_text(encoding="utf-8").replace(",0.8828,", ",0.5,"), encoding="utf-8")

    with pytest.raises(SystemExit, match=r"README\.md, results\.md"):
        write(tmp_path, "--check")
    assert readme.read_text(encoding="utf-8") == before

    write(tmp_path)
    assert readme.read_text(encoding="utf-8") == before.replace("88.28 (n = 1)", "50.00 (n = 1)")
