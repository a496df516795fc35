"""Every built-in method learns with 50 known classes, or says in a note why it cannot and is tried with 10 too.

`veilbench check` trains each with four, in every setting.
"""

import re
from functools import cache

import numpy as np
import pytest
import torch

from samples import BUILT_IN, Form, case_id
from veilbench.core.needs import settings_of
from veilbench.data.dataset import Dataset, Split
from veilbench.models.networks import Linear
from veilbench.training.job import Job
from veilbench.training.spec import Train, TrialSpec
from veilbench.training.trainer import Trainer

TRAINER = Trainer(torch.device("cpu"))
SIZES = {
    "concealed": {10: (600, 4), 50: (300, 3)},
    "complementary": {10: (2400, 2), 50: (1200, 2)},
}
"""Items a class, and epochs. A complementary label says less as the classes grow, so that setting needs more items."""
SELF_TAUGHT = ("pllac", "pocr", "plcr", "likelihood-views", "proden", "pop", "cvir", "dist-pu")
"""They learn from their own confidences, which takes more epochs."""
WEAKER_WITH_MANY = ("cl-ga", "pico", "cavl", "lws", "ure-nn")


def cases():
    """Each method on each of its settings, with a hidden class. A closed-set method needs its gate for that."""
    for known in (10, 50):
        for form in (Form("concealed", known, max(1, known // 5)), Form("complementary", known)):
            for name, cls in BUILT_IN.items():
                if form.name in settings_of(cls) and (known == 50 or name in WEAKER_WITH_MANY):
                    gate = {"gate": True} if not cls().predicts_hidden(form.context) else {}
                    options = gate | ({"queue": 64} if name == "pico" else {})
                    slow = form == Form("complementary", 50) and name in (*SELF_TAUGHT, "pico", "likelihood-neighbours")
                    yield pytest.param(name, options, form, marks=[pytest.mark.system] if slow else [])


def cannot_learn(name, form):
    """Listed here too, so that a note about a failed run excuses nothing."""
    return form.name == "complementary" and (name in ("eulac", "urea") or (name in ("cl-ga", "pico") and form.K == 50))


@cache
def corners(classes, items):
    """Each class is a tight cluster on an axis of its own."""
    rng = np.random.default_rng(0)

    def split(each):
        y = np.arange(classes * each) % classes
        return Split((np.eye(classes)[y] + rng.normal(0, 0.02, (len(y), classes))).astype(np.float32), y)

    return Dataset(split(items), split(20), tuple(map(str, range(classes))))


@pytest.mark.parametrize(("name", "options", "form"), list(cases()), ids=case_id)
def test_learns_or_says_why_not(name, options, form):
    items, epochs = SIZES[form.name][form.K]
    data = corners(form.K + 1, items)
    setting, classes = form.setting().bind(data.classes, None)
    # A linear first stage needs the linear network's rate.
    train = Train(lr=2e-2, epochs=epochs * (3 if name in SELF_TAUGHT else 1), precision="fp32")
    if name in ("pocr", "plcr", "proden", "pop") and form == Form("complementary", 50):
        train = train.model_copy(update={"batch_size": 2048, "lr": 5e-2, "epochs": 20})
    method = BUILT_IN[name](**options, **({"stage1_lr": train.lr} if name == "compu" else {}))
    spec = TrialSpec(data.digest, setting, classes, None, 0.02, Linear(), train, method, "", 0, 0)
    record = TRAINER.run([Job(spec)], data)[0].record
    assert record.status == "ok", record.traceback or record.reason
    accuracy = record.curves["accuracy"][-1]
    if cannot_learn(name, form):
        assert "chance" in record.notes[0]
        assert accuracy < (3 if name == "pico" else 1.5) / form.K
    elif name == "naive":
        assert "call those hidden" in record.notes[0] and accuracy < 0.5
    elif name in ("cavl", "lws") and (form.L or form.K == 50):
        assert ("never predict" if form.L else "chance") in record.notes[0]
        assert accuracy > 0.8 or not form.L
    elif name == "ure-nn" and form.K == 50:
        assert "stall" in record.notes[0]
        assert 0.4 < accuracy < 0.8
    else:
        assert [note for note in record.notes if not re.search("no augmentation|as likelihood does", note)] == []
        assert accuracy > 0.8
        assert record.curves["hidden_recall"][-1] > 0.8
