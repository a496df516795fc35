"""The papers' campaigns and ours: their protocols at full size, and a run of each in miniature."""

import csv
import io
import struct

import numpy as np
import pytest
import yaml
from PIL import Image

from campaigns import drive, records, resolved
from veilbench.analysis import contents
from veilbench.analysis.figures.drawing import draw
from veilbench.analysis.results.findings import gather
from veilbench.analysis.results.literature import literature, published, published_name
from veilbench.analysis.results.rows import selected
from veilbench.analysis.results.view import View
from veilbench.analysis.tables.departures import departures
from veilbench.campaign.overrides import built_in_campaigns
from veilbench.core.files import configs_folder
from veilbench.store.folder import Folder
from veilbench.store.outputs import output_name
from veilbench.store.record import Record
from veilbench.training.selection import choose_epoch

FILES = {
    name: yaml.safe_load(path.read_text(encoding="utf-8"))
    for name, path in built_in_campaigns().items()
    if name not in ("quickstart", "flowers", "partial-real")
}


def pictures(items, shape):
    """Noisy copies of one pattern for each class."""
    rng, y = np.random.default_rng(0), np.arange(items) % 10
    return (rng.integers(0, 100, (10, *shape))[y] + rng.integers(0, 156, (items, *shape))).astype(np.uint8), y


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A data folder in the real formats. The datasets differ in size, and so in digest."""
    folder = tmp_path_factory.mktemp("tiny")
    for i, name in enumerate(("MNIST", "FashionMNIST", "KMNIST")):
        (folder / name / "raw").mkdir(parents=True)
        x, y = pictures(500 + i, (8, 8))
        for split, part in (("train", slice(100, None)), ("t10k", slice(100))):
            for kind, array in (("images-idx3", x[part]), ("labels-idx1", y[part].astype(np.uint8))):
                header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
                (folder / name / "raw" / f"{split}-{kind}-ubyte").write_bytes(header + array.tobytes())
    (folder / "cifar-10-batches-bin").mkdir()
    x, y = pictures(180, (3072,))
    names = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]
    for name, part in zip(names, np.split(np.c_[y, x].astype(np.uint8), 6), strict=True):
        (folder / "cifar-10-batches-bin" / f"{name}.bin").write_bytes(part.tobytes())
    return folder


@pytest.mark.parametrize("name", FILES)
def test_every_profile_is_valid_and_one_is_for_a_cpu(name, tmp_path):
    profiles = FILES[name].get("profiles", {})
    assert "cpu" in profiles or name == "fashion"
    for profile in profiles:
        if not profile.endswith("-files"):  # those need files of the user's
            assert resolved(name, profile=profile, data_dir=tmp_path, download=False).cells


def test_each_public_number_has_a_cell_that_follows_its_papers_protocol(tiny, tmp_path, monkeypatch):
    covered = set()
    concealed = ("concealed-table2", "concealed-table3", "concealed-table4")
    for name in (*concealed, "cllac-tables", "complementary-classic", "positive-unlabelled"):
        few_labels = {"tasks.0.labelled": 50} if name == "positive-unlabelled" else {}
        manifest, _ = drive(name, tmp_path / name, stop_after=0, data_dir=tiny, assignments=few_labels)
        tasks = {task.name: task for task in manifest.tasks}
        for task in manifest.tasks:
            monkeypatch.setitem(literature().datasets, task.data, task.dataset)
        for cell in manifest.cells:
            if cell.task == "fashion-mnist_complementary":  # we have no published numbers for it
                continue
            assert published(tasks[cell.task], "accuracy")
            expected = ["labelled 50 (3000)"] if few_labels else []
            expected += ["unbiased true (false)"] if cell.method == "clf-unbiased" else []
            assert departures(manifest, tasks[cell.task], cell, "oracle") == expected
            for metric in ("accuracy", "hidden_recall"):
                if published_name(cell) in published(tasks[cell.task], metric):
                    covered.add((cell.task, published_name(cell), metric))
    with (configs_folder() / "published.csv").open(newline="") as file:
        assert len(covered) == sum(row["dataset"] not in ("clds", "cldd") for row in csv.DictReader(file))


@pytest.mark.parametrize("name", FILES)
def test_no_full_campaign_scores_a_rival_after_it_has_overfitted(name, tmp_path):
    rule = resolved(name, data_dir=tmp_path, download=False).select
    curves = {"estimated_accuracy": [0.5, 0.9, 0.6], "validation_nll": [2, 1, 3], "accuracy": [0.9, 0.8, 0.5]}
    assert selected(Record(key="k", spec={}, status="ok", curves=curves), rule, [])["epoch"] == 2


def accuracies(out, manifest):
    """Each cell's one repeat, read from its confusion matrix at the chosen epoch."""
    found, stored = {}, records(out)
    for cell in manifest.cells:
        record = stored[cell.repeats[0].key]
        matrix = np.array(record["confusion"][choose_epoch(record["curves"], manifest.select) - 1])
        found[cell.task, cell.method] = matrix.trace() / matrix.sum()
    return found


@pytest.mark.system
@pytest.mark.parametrize("name", sorted(set(FILES) - {"fashion"}))
def test_it_runs_in_miniature_and_gives_all_that_it_lists(name, tiny, tmp_path):
    cuts = {"repeats": 1, "model": "linear", "search": {"lr": [0.3]}, "train.epochs": 2, "train.precision": "fp32"}
    if name.endswith("bound"):
        cuts |= {"tasks.0.limit": {"each": [80, 160]}, "train.epochs": 10}
    if name.startswith(("headline", "theta", "leaderboard")):
        cuts |= {"tasks.*.model": "linear", "tasks.*.train.epochs": 2}
    if name == "positive-unlabelled":
        cuts |= {"tasks.0.labelled": 50}
    if name == "neighbours":
        cuts |= {"tasks": FILES[name]["tasks"][:6], "methods.1.train.epochs": 3}
    if name == "leaderboard":  # one task of each setting
        cuts = {"tasks": [FILES[name]["tasks"][i] for i in (0, 1, 5, 7)]} | cuts
    manifest, _ = drive(name, tmp_path, data_dir=tiny, assignments=cuts)
    assert manifest.complete()
    findings = gather(Folder(tmp_path), manifest, View())
    figures = [figure for figure in contents.figures(findings) if not figure.task]
    tables = {table.name: table for table in contents.tables(findings)}
    made = {*tables, *(figure.name for figure in figures)}
    assert {"accuracy", *map(output_name, manifest.report or ())} <= made
    measured = accuracies(tmp_path, manifest)
    shown = [
        entry.values["mean"]
        for block in tables["accuracy"].blocks
        for row, line in zip(block.rows, block.entries, strict=True)
        for column, entry in zip(block.columns, line, strict=True)
        if entry.values and "average" not in (row.label, column.label)
    ]
    assert sorted(shown) == sorted(measured.values())
    figures = [figure for figure in figures if figure.name != "overall"]  # ranks cover only the methods of every task
    assert not figures or {row["method"] for figure in figures for row in figure.rows} == set(manifest.methods)
    for figure in figures:
        for row in figure.rows:
            if row["metric"] == "accuracy" and "epoch" not in row and row.get("mu", 1) == 1:
                assert row["mean"] == pytest.approx(measured[row["task"], row["method"]])
        assert all(series.y and np.isfinite(series.y).all() for plot in figure.panels for series in plot.series)
        pixels = np.asarray(Image.open(io.BytesIO(draw(figure)["png"])).convert("RGB")).astype(int)
        assert (np.ptp(pixels, axis=2) > 60).sum() > 100, "no coloured line was drawn"
