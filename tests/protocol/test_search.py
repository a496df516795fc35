"""Searches over several repeats, on made-up scores, and what a method is allowed for the luck of its search."""

import random

import pytest

import veilbench
from campaigns import ONCE, drive, records, small
from fabricate import tabulate
from veilbench.campaign.reading import opened
from veilbench.protocol.agenda import Agenda
from veilbench.protocol.ledger import Ledger
from veilbench.protocol.snapshot import snapshot
from veilbench.store.folder import Folder
from veilbench.store.record import Record
from veilbench.training.job import Outcome


def played(out, scores, **keys):
    """Run a campaign whose trials score `scores(method, lr, repeat)`: the estimate and the accuracy, or None."""
    asked = []
    with opened(small(**{"search": {}, "repeats": 5} | keys)) as campaign:
        agenda = Agenda(campaign, Ledger(Folder(out), writable=True))
        for work in iter(agenda.take, None):
            (job,) = work.jobs
            spec = job.spec
            asked.append((spec.train.lr, spec.repeat))
            found = scores(spec.method.name, spec.train.lr, spec.repeat)
            curves = {"risk": [1], "estimated_accuracy": [found[0]], "accuracy": [found[1]]} if found else {}
            status = "ok" if found else "diverged"
            record = Record(key=spec.key, spec=spec.identity(), status=status, curves=curves, items={"validation": 9})
            agenda.finish(job, Outcome(record))
        assert all(agenda.to_do(state) == 0 for state in agenda.states)
        manifest = snapshot(agenda, [])
    Folder(out).save_manifest(manifest)
    return manifest, asked


def chosen(manifest):
    (rate,) = {repeat.hyperparameters["lr"] for repeat in manifest.cells[0].repeats}
    return rate


def lucky_start(method, lr, repeat):
    truth = {1e-3: 0.90, 3e-3: 0.93, 1e-2: 0.89}.get(lr, 0.5)
    return truth + (0.04 if (lr, repeat) == (1e-3, 0) else 0), truth


def test_one_lucky_repeat_does_not_decide(tmp_path):
    assert chosen(played(tmp_path, lucky_start, search=ONCE)[0]) == 1e-3
    manifest, asked = played(tmp_path, lucky_start)
    assert chosen(manifest) == 3e-3
    assert asked == [(3e-4, 0), (3e-3, 1), (3e-3, 2), (3e-3, 3), (3e-3, 4)]  # the rest are on record
    cell = manifest.cells[0]
    assert [len(search.candidates) for search in cell.searches] == [4, 2, 2]
    assert [search.winner for search in cell.searches] == [repeat.key for repeat in cell.repeats[:3]]


@pytest.mark.parametrize(
    ("listed", "best", "found"),
    [([1e-3, 3e-3], 3e-2, 3e-2), ([1e-3, 3e-3], 1e-4, 1e-4), ([0.2, 0.5], 1, 1), ([1e-3, 3e-3], 100, 0.1)],
)
def test_it_goes_past_the_end_that_wins_by_three_steps_at_most(tmp_path, listed, best, found):
    def scores(method, lr, repeat):
        return min(lr / best, best / lr), 0.5

    manifest, asked = played(tmp_path, scores, search={"lr": listed})
    assert chosen(manifest) == found and len({lr for lr, _ in asked}) <= 5
    assert chosen(played(tmp_path, scores, search={"lr": listed, "extend": False})[0]) in listed


def test_a_tie_or_a_single_learning_rate_extends_nothing(tmp_path):
    assert {lr for lr, _ in played(tmp_path / "a", lambda *_: (0.5, 0.5))[1]} == {1e-3, 3e-3, 1e-2}
    assert played(tmp_path / "b", lucky_start, search={"lr": [1e-2]})[1] == [(1e-2, repeat) for repeat in range(5)]


def test_a_candidate_that_diverges_in_a_later_repeat_loses(tmp_path):
    def scores(method, lr, repeat):
        return None if (lr, repeat) == (3e-3, 2) else lucky_start(method, lr, repeat)

    manifest, _ = played(tmp_path, scores)
    assert chosen(manifest) == 1e-3 and manifest.complete()


def test_a_plan_counts_the_trials_of_a_search_that_stays_in_its_list(tmp_path):
    planned = veilbench.plan(small(search={}, repeats=5), tmp_path)
    _, asked = played(tmp_path, lambda method, lr, repeat: (float(lr == 3e-3), 0.5))
    assert planned.to_do == len(asked) == 3 + 2 + 2 + 1 + 1 and planned.cells[0].may_extend


@pytest.mark.parametrize("repeats", [8, {"looks": [4, 8]}])
@pytest.mark.parametrize(("runner_up", "bold"), [(0.935, True), (0.92, False)])
def test_a_method_is_ruled_out_only_if_its_other_finalist_would_be_too(tmp_path, repeats, runner_up, bold):
    def scores(method, lr, repeat):
        noise = random.Random(f"{method}{lr}{repeat}").gauss(0, 0.0005)
        if method == "clf":
            return float(lr == 3e-3), 0.93 + noise
        return {3e-3: 0.93, 1e-2: 0.929}.get(lr, 0), {3e-3: 0.915, 1e-2: runner_up}.get(lr, 0.99) + noise

    manifest, _ = played(tmp_path, scores, methods=["likelihood", "clf"], repeats=repeats)
    ours = veilbench.load_results(tmp_path).comparisons.query("metric == 'accuracy' and method == 'likelihood'")
    assert ours["mean"].item() == pytest.approx(0.915, abs=0.001) and ours["bold"].item() == bold
    assert len(manifest.cells[0].repeats) == (8 if bold or repeats == 8 else 4)
    tabulate(tmp_path)
    assert ("another finalist of its" in (tmp_path / "tables/accuracy.md").read_text()) == bold


def test_stopped_and_resumed_in_any_order_it_ends_with_the_same_choices(tmp_path):
    campaign = small(methods=["likelihood", "mpu"], search={"lr": [1e-3, 3e-3]}, repeats=4)
    whole, jobs = drive(campaign, tmp_path / "whole")
    assert max(job.spec.train.lr for job in jobs) > 3e-3
    rng = random.Random(0)
    while veilbench.plan(campaign, tmp_path / "cut").to_do:
        cut, _ = drive(campaign, tmp_path / "cut", rng=rng, stop_after=5)
    assert cut.cells == whole.cells and records(tmp_path / "cut").keys() == records(tmp_path / "whole").keys()


def test_per_repeat_and_several_choosing_repeats_exclude_each_other(tmp_path):
    with pytest.raises(veilbench.CampaignError, match="each repeat chooses its own winner"):
        veilbench.plan(small(search={"per_repeat": True, "repeats": 3}), tmp_path)
