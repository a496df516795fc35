"""`--shard`, and `veilbench merge`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import veilbench
from campaigns import COMPLEMENTARY, CONCEALED, EARLIER_RULES, drive, records, resolved, rows, small, written
from tracking.stores import assert_mirrors
from veilbench import CampaignError
from veilbench.analysis.report import write_report
from veilbench.campaign.shards import sharded
from veilbench.cli.main import app
from veilbench.inference.cards import write_cards
from veilbench.store.folder import Folder
from veilbench.store.merging import Merger
from veilbench.store.sameness import RunFolder, difference

PLUGIN = """\
from veilbench import Method, register

@register("mine")
class Mine(Method):
    settings = ("concealed",)

    def objective(self, scores, batch):
        return 1.0 * (batch.weights * scores.log_softmax(1)).sum(1).mean()
"""
METRICS = """\
import numpy as np
from veilbench import Metric, register

@register("mistakes")
class Mistakes(Metric):
    def from_confusion(self, matrix):
        return matrix.sum() - matrix.trace()

@register("spread")
class Spread(Metric):
    def from_scores(self, scores, y):
        return np.std(scores)
"""
TWO = [CONCEALED, CONCEALED | {"concealed": 1}]


def study(folder, plugin=PLUGIN, metrics=METRICS, **keys):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(plugin)
    (folder / "measures.py").write_text(metrics)
    return written(
        folder,
        small(**{"plugins": ["mine.py", "measures.py"], "tasks": TWO, "methods": ["likelihood", "mine"], **keys}),
    )


def trained(file, out, shard=None, **options):
    manifest, _ = drive(file, out, shard=shard, **options)
    manifest = manifest.model_copy(update={"command": ["--shard", "I/N"] if shard else []})
    Folder(out).save_manifest(manifest)
    write_cards(Folder(out), resolved(file), manifest)
    return out


def contents(folder, pattern="**/*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def numbers(out):
    timing = ("started", "seconds", "cpu_seconds", "peak_memory")
    return {key: {k: v for k, v in record.items() if k not in timing} for key, record in records(out).items()}


def merged(out, *folders):
    """The records and `campaign.json` alone, without the seconds that MLflow takes."""
    merger = Merger([RunFolder(Folder(path), Folder(path).manifest()) for path in folders])
    merger.warn_of_disagreements()
    merger.copy_to(Folder(out))
    Folder(out).save_manifest(merger.manifest)
    return merger.manifest


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """To read, never to write."""
    folder = tmp_path_factory.mktemp("halves")
    file = study(folder)
    return [trained(file, folder / str(i), (i, 2)) for i in range(2)]


@pytest.mark.system
def test_shards_merged_equal_the_unsharded_run(tmp_path):
    """With a race, estimations of θ, plugins' metrics and kept models. Tasks of different shards share trials."""
    estimated = COMPLEMENTARY | {"theta": "bbe", "limit": 200}
    file = study(
        tmp_path,
        tasks=[CONCEALED, CONCEALED | {"label": "again"}, estimated, estimated | {"theta_scale": 0.9}],
        methods=["likelihood", "mine", "nrpr"],
        repeats={"looks": [2, 3]},
        statistics={"alpha": 0.5},
        keep_models="first",
        report=[{"table": "mistakes", "metric": "mistakes"}, {"table": "spread", "metric": "spread"}],
    )
    whole = trained(file, tmp_path / "whole")
    shards = [trained(file, tmp_path / str(i), (i, 2)) for i in (1, 0)]
    before = list(map(contents, shards))
    (tmp_path / "mine.py").unlink()
    out = veilbench.merge(shards, tmp_path / "merged")

    manifest = Folder(whole).manifest()
    assert {len(cell.repeats) for cell in manifest.cells} == {2, 3} and manifest.tasks[3].thetas
    write_report(Folder(whole), manifest)
    assert numbers(out) == numbers(whole) and len(records(out)) < sum(len(records(shard)) for shard in shards)
    assert rows(out) == rows(whole) and {row["status"] for row in rows(out)} == {"ok"}
    for pattern in ("campaign.json", "comparisons.csv", "tables/*", "models/*"):
        assert contents(out, pattern) == contents(whole, pattern) != {}, pattern
    assert veilbench.load_model(out, task="again", method="likelihood").classes == tuple(manifest.tasks[1].classes)
    assert_mirrors(out)
    assert list(map(contents, shards)) == before


def test_shards_are_disjoint_and_have_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    campaign = small(tasks=[CONCEALED | {"concealed": {"each": [0, 1, 2]}}])
    whole = [cell.task for cell in veilbench.plan(campaign).cells]
    plans = [veilbench.plan(campaign, shard=f"{i}/2") for i in range(2)]
    assert [[cell.task for cell in plan.cells] for plan in plans] == [[whole[0], whole[2]], [whole[1]]]
    assert [plan.out for plan in plans] == [tmp_path / f"runs/small-shard-{i}-of-2" for i in range(2)]


@pytest.mark.parametrize("shard", ["2/2", "0/0", "-1/2", "1", "a/b", "0/2/3", "", (0, 2)])
def test_a_bad_shard_is_explained(shard):
    with pytest.raises(CampaignError, match="I counts from 0"):
        veilbench.plan(small(), shard=shard)


def test_one_shard_does_not_write_over_another(halves):
    with pytest.raises(CampaignError, match="holds shard 0/2"):
        veilbench.run(halves[0].parent / "campaign.yaml", halves[0], shard="1/2")


def test_a_shard_with_no_task_ends_well_and_merges(tmp_path):
    file = study(tmp_path, report=[{"table": "t", "against": "mine"}, {"sweep": "s", "x": "concealed"}])
    result = CliRunner().invoke(app, ["run", str(file), "--shard", "2/3", "--out", str(tmp_path / "2")])
    assert result.exit_code == 0 and "more shards than tasks" in result.output and "warning" not in result.output
    manifest = merged(tmp_path / "out", tmp_path / "2", *(trained(file, tmp_path / str(i), (i, 3)) for i in (0, 1)))
    assert manifest.complete() and len(manifest.cells) == 4
    with pytest.raises(CampaignError, match="a shard with no task"):
        veilbench.report(tmp_path / "2")
    assert manifest.command == ["veilbench", "run", str(file)]


def test_a_shard_is_reported_without_the_methods_and_tasks_that_only_others_have(tmp_path):
    report = [{"table": "t", "against": "mine", "columns": "concealed"}, {"sweep": "s", "x": "concealed"}]
    report += [{"table": "u", "against": "mine"}]
    out = trained(study(tmp_path, tasks=[CONCEALED, COMPLEMENTARY], report=report), tmp_path / "1", (1, 2))
    written_report = write_report(Folder(out), Folder(out).manifest())
    assert written_report.complete and {row["method"] for row in written_report.results} == {"likelihood"}


def test_a_missing_shard_is_named(tmp_path, halves):
    with pytest.raises(CampaignError, match=r"shard 1/2 is missing.*concealed-1"):
        veilbench.merge([halves[0], halves[0]], tmp_path / "out")
    with pytest.raises(CampaignError, match=r"has no campaign\.json"):
        veilbench.merge([halves[0], tmp_path / "absent"], tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shard", [(1, 2), None])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "`seed`"),
        ({"repeats": 1}, "`repeats`"),
        ({"select": "last"}, "`select`"),
        ({"train": {"epochs": 1}}, "`train`"),
        ({"search": {"lr": [0.1]}}, "`search`"),
        ({"tasks": TWO[::-1]}, "`tasks`"),
        ({"plugin": PLUGIN.replace("1.0 *", "2.0 *")}, "code"),
    ],
)
def test_different_campaigns_are_refused_and_neither_is_changed(tmp_path, halves, shard, change, cause):
    other = trained(study(tmp_path, **change), tmp_path / "other", shard, stop_after=2)
    before = contents(halves[0]), contents(other)
    for folders, out in [([halves[0], other], tmp_path / "out"), ([halves[0], other], other)]:
        with pytest.raises(CampaignError, match=f"different campaigns: they differ in .*({cause})"):
            veilbench.merge(folders, out)
    assert (contents(halves[0]), contents(other)) == before and not (tmp_path / "out").exists()


def test_the_fingerprint_follows_a_metrics_code_but_no_path_or_resource(tmp_path):
    ours = resolved(study(tmp_path / "a"))
    assert resolved(study(tmp_path / "b", resources={"cpus": 2})).fingerprint == ours.fingerprint
    assert sharded(ours, 1, 2).fingerprint == ours.fingerprint != replace(ours, cells=ours.cells[:1]).fingerprint
    assert (
        resolved(study(tmp_path / "c", metrics=METRICS.replace("- matrix", "+ matrix"))).fingerprint != ours.fingerprint
    )


def test_an_out_that_holds_another_campaign_is_left_alone(tmp_path, halves):
    other = trained(study(tmp_path, seed=1), tmp_path / "other", stop_after=2)
    before = contents(other)
    with pytest.raises(CampaignError, match="Use another --out"):
        veilbench.merge(halves, other)
    assert contents(other) == before


def test_shards_that_were_extended_merge_into_their_earlier_merge(tmp_path, halves):
    merged(tmp_path / "out", *halves)
    file = study(tmp_path, repeats=3, report=[])
    longer = [trained(file, shutil.copytree(halves[i], tmp_path / str(i)), (i, 2)) for i in range(2)]
    result = CliRunner().invoke(app, ["merge", *map(str, longer), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0 and len(rows(tmp_path / "out")) == 12


def test_colleagues_unfinished_runs_complete_each_other(tmp_path):
    file = study(tmp_path, repeats=3)
    whole = trained(file, tmp_path / "whole")
    cell = Folder(whole).manifest().cells[0]
    for name, repeat in (("hers", 1), ("his", 2)):
        shutil.copytree(whole, tmp_path / name)
        (tmp_path / name / "trials" / f"{cell.repeats[repeat].key}.json").unlink()
        assert not drive(file, tmp_path / name, stop_after=0)[0].complete()
    assert merged(tmp_path / "out", tmp_path / "hers", tmp_path / "his") == Folder(whole).manifest()
    assert records(tmp_path / "out") == records(whole)


def test_a_folder_of_the_first_release_merges_with_a_new_run_and_not_with_another_campaign(tmp_path):
    released = Path(__file__).parents[1] / "released/format1-records"
    old, new = (shutil.copytree(released, tmp_path / name) for name in ("old", "new"))

    def differs(*changes):
        drive(new / "campaign.yaml", new, stop_after=0, assignments=[*EARLIER_RULES, *changes])
        return difference(*(RunFolder(Folder(path), Folder(path).manifest()) for path in (old, new)))

    assert "`train`" in differs("train.epochs=77")
    assert differs() is None
    assert merged(tmp_path / "out", old, new).record_keys() == Folder(old).manifest().record_keys()


def test_a_stopped_shard_leaves_its_repeats_pending_and_a_run_finishes_them(tmp_path, halves):
    file = study(tmp_path)
    assert not merged(tmp_path / "out", halves[0], trained(file, tmp_path / "1", (1, 2), stop_after=4)).complete()
    manifest, jobs = drive(file, tmp_path / "out")
    assert manifest.complete() and len(jobs) == 2


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_of_two_different_results_the_first_folders_is_kept_with_its_model_and_metrics(tmp_path, caplog, first):
    file = study(tmp_path, tasks=[CONCEALED], keep_models="all", select="last")
    ours = trained(file, tmp_path / "ours")
    theirs = shutil.copytree(ours, tmp_path / "theirs")
    key = Folder(ours).manifest().cells[0].repeats[1].key
    record = records(theirs)[key]
    record["curves"]["accuracy"][-1] += 0.01
    record["confusion"][-1][0][1] += 1
    (theirs / "trials" / f"{key}.json").write_text(json.dumps(record))
    Folder(theirs).weights_path(key, 3).write_bytes(b"other weights")
    trained(file, theirs)
    folders = sorted([ours, theirs], key=lambda path: path.name != first)
    assert Folder(ours).manifest() != Folder(theirs).manifest()
    assert merged(tmp_path / "out", *folders) == Folder(folders[0]).manifest()
    assert records(tmp_path / "out") == records(folders[0])
    assert contents(tmp_path / "out", "models/*.safetensors") == contents(folders[0], "models/*.safetensors")
    assert (
        f"1 trial(s) have different numbers in two folders, as after training on other hardware: {key}" in caplog.text
    )
