"""Averages and ranks over tasks, intervals over test items, and costs."""

import numpy as np
import pytest
from scipy import stats

import veilbench
from campaigns import CONCEALED, drive, records, rows, small
from fabricate import fabricate, method, tabulate, task
from veilbench.analysis import contents
from veilbench.analysis.figures.figure import Appearance, Ranking
from veilbench.analysis.figures.rankings import draw_ranking
from veilbench.analysis.report import write_report
from veilbench.analysis.results.findings import gather
from veilbench.analysis.results.view import View
from veilbench.analysis.statistics.friedman import friedman
from veilbench.analysis.statistics.intervals import crossed_interval
from veilbench.analysis.words import with_spread
from veilbench.store.by_item import MOST_BLOCKS, blocks_of, unpacked
from veilbench.store.outputs import RanksOutput, TableOutput
from veilbench.store.rules import Race, Statistics


@pytest.mark.parametrize("seed", range(5))
def test_friedmans_test_agrees_with_scipy_ties_and_all(seed):
    scores = np.random.default_rng(seed).integers(4, size=(9, 5)) + np.arange(5) // 2
    found = friedman([dict(enumerate(stats.rankdata(-each))) for each in scores], 0.05)
    assert (found.statistic, found.p_value) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))


def test_the_critical_difference_is_that_of_demsars_example():
    """Four methods on 14 datasets have CD = 1.25 (Demšar 2006, section 3.2.2)."""
    found = friedman([{"a": 1, "b": 2, "c": 3, "d": 4}] * 14, 0.05)
    assert found.critical_difference == pytest.approx(1.25, abs=0.005)
    assert found.alike == [(1, 2), (2, 3), (3, 4)]
    assert friedman([{"a": 1, "b": 2, "c": 3}] * 2, 0.05).alike == [(1, 3)]


def test_the_interval_agrees_with_a_bootstrap_of_repeats_and_items():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.02, 0.02, (40, 1)) + rng.normal(0, 0.1, 600) + rng.normal(0, 0.05, (40, 600))
    means = [differences[rng.integers(40, size=40)][:, rng.integers(600, size=600)].mean() for _ in range(3000)]
    low, high = np.quantile(means, [0.025, 0.975])
    assert crossed_interval(differences, np.ones(600)) == pytest.approx((low, high), abs=0.04 * (high - low))


def test_the_interval_covers_the_lead_on_unseen_items_where_seeds_alone_do_not():
    rng, ours, seeds_alone = np.random.default_rng(1), [], []
    for _ in range(400):
        chances = rng.beta(0.3, 0.1, (2, 1, 300))  # both methods have an accuracy of 75%, on different items
        differences = np.subtract(*(rng.random((2, 5, 300)) < chances).astype(float))
        low, high = crossed_interval(differences, np.ones(300))
        ours.append(low <= 0 <= high)
        seeds_alone.append(stats.ttest_1samp(differences.mean(1), 0).pvalue > 0.05)
    assert 0.93 < np.mean(ours) < 0.99 and np.mean(seeds_alone) < 0.7


def test_a_groups_items_share_a_block_and_the_order_follows_from_the_labels():
    groups, labels = np.arange(9000) // 3, np.arange(9000) % 2
    blocks = blocks_of(groups, [labels])
    assert (blocks.reshape(-1, 3).std(1) == 0).all() and np.bincount(blocks).tolist() == [9] * MOST_BLOCKS
    assert (blocks == blocks_of(groups, [labels])).all() and (blocks != blocks_of(groups, [1 - labels])).mean() > 0.9


def test_a_run_has_intervals_and_costs(tmp_path):
    report = [{"table": name, "metric": name} for name in ("cpu_seconds", "peak_memory")]
    methods = ["likelihood", {"name": "likelihood", "label": "long", "train": {"epochs": 40}}]
    manifest, _ = drive(small(methods=methods, repeats=3, search={"lr": [0.03]}, report=report), tmp_path)
    for record in records(tmp_path).values():
        for metric in ("accuracy", "hidden_recall"):
            sizes, *sums = unpacked(record["by_item"][metric])
            assert np.sum(sums, 1) / sizes.sum() == pytest.approx(record["curves"][metric])
    found = veilbench.load_results(tmp_path)
    row = found.comparisons.query("metric == 'accuracy' and method == 'likelihood'").iloc[0]
    assert row.test_low < row.difference < row.test_high < 0
    assert (row.test_low + row.test_high) / 2 == pytest.approx(row.difference)
    assert found.results.peak_memory.between(50, 20_000).all() and (found.results.cpu_seconds > 0).all()
    table = contents.tables(gather(found._findings.folder, manifest, View()))[0]
    means = found.results.groupby("method", sort=False).cpu_seconds.mean()
    assert [entry.values["mean"] for entry in table.blocks[0].entries[0]] == pytest.approx(means.tolist())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"report": [{"ranks": "r"}]}, "over several tasks"),
        ({"report": [{"curves": "c", "y": "seconds"}]}, "no metric 'seconds'"),
        ({"repeats": {"looks": [2, 4], "metric": "seconds"}}, "could not be resumed"),
    ],
)
def test_what_cannot_be_reported_is_refused(tmp_path, keys, message):
    with pytest.raises(veilbench.CampaignError, match=message):
        veilbench.plan(small(tasks=[CONCEALED], **keys), tmp_path)


LEVELS = {"a": 0.6, "b": 0.7, "c": 0.8, "d": 0.9, "e": 0.75}
LEADS = {"ours": [3, 3, 3, 3, 3], "near": [4, 1, 4, 1, 4], "far": [0, 0.5, 0, 0.5, 0]}


def five_tasks(path, **top):
    tasks = [task(name, shown=i) for i, name in enumerate("abcd", 1)] + [task("e", "complementary")]
    methods = [
        method(label, {name: [level + lead / 100] * 3 for (name, level), lead in zip(LEVELS.items(), leads)})  # noqa: B905
        for label, leads in LEADS.items()
    ]
    return fabricate(path, tasks, [*methods, method("clf", 0.5, ("concealed",))], repeats=3, **top)


@pytest.mark.parametrize("columns", ["task", "method"])
def test_the_average_is_tested_with_the_task_as_the_unit(tmp_path, columns):
    report = [TableOutput(table="all", columns=columns, average=True)]
    table = contents.tables(gather(*five_tasks(tmp_path, report=report, statistics=Statistics()), View()))[0]
    (block,) = table.blocks if columns == "method" else [table.blocks[0].transposed()]
    found = {column.label: entry for column, entry in zip(block.columns, block.entries[-1], strict=True)}
    assert block.rows[-1].label == "average" and found["clf"].text == "n/a"
    for label, leads in LEADS.items():
        p = stats.ttest_rel(LEADS["ours"], leads, alternative="greater").pvalue if label != "ours" else 1
        assert found[label].values["mean"] == pytest.approx(0.75 + np.mean(leads) / 100)
        assert found[label].bold == (2 * p >= 0.05) == (label != "far")


def test_ranks_are_drawn_for_all_tasks_and_for_each_setting_with_more_methods(tmp_path):
    write_report(*five_tasks(tmp_path, report=[RanksOutput(ranks="all")]))
    every, concealed = (rows(tmp_path, f"figures/{name}.csv") for name in ("all", "all-2"))
    assert {row["method"]: float(row["mean_rank"]) for row in every} == {"near": 1.4, "ours": 1.6, "far": 3}
    assert float(every[0]["p_value"]) == pytest.approx(stats.friedmanchisquare(*LEADS.values()).pvalue)
    assert [row["tasks"] for row in concealed] == ["4"] * 4 and (tmp_path / "figures/all.pdf").is_file()


def test_the_diagram_has_room_for_the_longest_built_in_name():
    names = ["likelihood-neighbours", "likelihood"]
    test = friedman([dict(zip(names, (1, 2), strict=True))] * 3, 0.05)
    canvas = draw_ranking([Ranking("", test, dict.fromkeys(names, Appearance(0, upper_bound=False)))], 1, 0)
    assert "likelihood-neighbours (1.00)" in [text.get_text().strip() for text in canvas.axes[0].texts]


def test_the_spread_of_a_cost_has_two_digits():
    assert with_spread([3.85, 3.93, 4.013], is_share=False) == "3.931 ± 0.082"


def test_the_summary_counts_a_loss_wherever_the_answer_rules_a_method_out(tmp_path):
    steady, erratic = [0.90, 0.91, 0.89, 0.90], [0.99, 0.84, 0.99, 0.86]
    methods = [method("erratic", erratic), method("steady", steady), method("out", [0.88, 0.891, 0.87, 0.881])]
    made = fabricate(tmp_path, [task("a"), task("b", shown=2)], methods, repeats=4, statistics=Statistics())
    write_report(*made)
    losses = {row["method"]: row["against erratic, losses"] for row in rows(tmp_path, "tables/accuracy-summary.csv")}
    assert losses == {"erratic": "", "steady": "0", "out": "2"}


def test_a_race_says_why_its_winner_and_the_upper_bound_stopped(tmp_path):
    methods = [
        method("best", [0.90, 0.91, 0.92, 0.95, 0.96, 0.97]),
        method("out", [0.80, 0.811, 0.82]),
        method("top", [0.99] * 3, ceiling=True),
    ]
    made = fabricate(tmp_path, None, methods, repeats=10, race=Race(looks=(3, 6, 10)), statistics=Statistics())
    lines = dict(write_report(*made).verdicts[0].lines)
    assert "by 9.97 points over the 3 repeats that both have" in lines["Best"]
    assert "ended after 6 of at most 10" in lines["Repeats"] and "top got the first 3" in lines["Repeats"]


@pytest.mark.parametrize("scores", [[0.0, 0.47], [0.0, 0.0, 0.0, 0.0, 0.47]])
def test_a_repeat_at_nothing_failed_to_learn_even_if_the_mean_is_at_chance(tmp_path, scores):
    write_report(*fabricate(tmp_path, None, [method("a"), method("b", scores)], repeats=len(scores)))
    text = (tmp_path / "tables/accuracy.md").read_text()
    assert f"Failed to learn in {len(scores) - 1} of {len(scores)}" in text and "hard to rule out" not in text


def test_a_bias_and_an_estimated_prior_are_noted_in_every_format(tmp_path):
    drive(small(methods=["likelihood", "clf", "mpu"], search={"lr": [0.03]}), tmp_path)
    tabulate(tmp_path)
    for name in ("tables/accuracy.tex", "tables/accuracy.md", "tables/accuracy.csv", "report.html"):
        text = (tmp_path / name).read_text()
        assert "which is biased" in text and "where the true value is 0.90" in text
    notes = rows(tmp_path, "tables/accuracy.csv")[0]["notes"]
    assert "mpu: The class prior" in notes and "clf: The estimator" in notes and "likelihood:" not in notes


@pytest.mark.parametrize("correction", ["best", "holm"])
def test_a_method_that_lost_repeats_rules_nobody_out_of_the_average(tmp_path, correction):
    tasks = [task(f"t{i}", concealed=[i]) for i in range(4)]
    methods = [method("steady", [0.8, 0.81, 0.82]), method("flaky", [0.9, "failed", "failed"])]
    keys = {
        "report": [TableOutput(table="all", average=True)],
        "statistics": Statistics(correction=correction, alpha=0.2),
    }
    (block,) = contents.tables(gather(*fabricate(tmp_path, tasks, methods, repeats=3, **keys), View()))[0].blocks
    assert block.rows[-1].label == "average" and block.entries[-1][0].bold
