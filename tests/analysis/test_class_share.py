import pytest

from campaigns import COMPLEMENTARY, drive, rows, small
from fabricate import tabulate
from veilbench.store.folder import Folder


def test_an_estimated_theta_stands_unscaled_beside_the_true_one(tmp_path):
    tasks = [COMPLEMENTARY, {**COMPLEMENTARY, "theta": "bbe", "theta_scale": 2}]
    manifest, _ = drive(small(tasks=tasks, search={"lr": [0.01]}), tmp_path)
    tabulate(tmp_path)
    estimates = [Folder(tmp_path).record(key).theta for key in manifest.tasks[1].thetas.values()]
    true, estimated = rows(tmp_path, "tables/class_share.csv")
    assert float(true["θ mean"]) == pytest.approx(0.75, abs=0.01) and "not an estimate" in true["notes"]
    assert [float(estimated[f"θ {end}"]) for end in ("low", "high")] == pytest.approx(sorted(estimates))
    assert (estimated["θ n"], estimated["notes"]) == ("2", "")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "was estimated from the weak labels. Before any scaling, θ" in page and f"{min(estimates):.3f}" in page
