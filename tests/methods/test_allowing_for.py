"""`[allowing_for]` in the glossary names just those methods whose numbers depend on what they are told."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from samples import BUILT_IN, Form, biased, variants
from veilbench.analysis.prose.glossary import glossary
from veilbench.analysis.words import spelled
from veilbench.checking.stepping import assess
from veilbench.checking.values import calibrated, random_scores, with_state
from veilbench.core import hooks
from veilbench.core.needs import settings_of
from veilbench.core.seeds import Streams
from veilbench.data.dataset import Split
from veilbench.settings.labelling import label
from veilbench.settings.setting import prepared

FORMS = {"concealed": Form("concealed", 4, 2), "complementary": Form("complementary", 4)}
TOLD = [
    ("labels", "concealed", {"denial": 0.1}),
    ("labels", "concealed", {"reticence": 0.2}),
    ("labels", "complementary", {"noise": 0.2, "transition": biased(4)}),
    ("labels", "complementary", {"transition": biased(4)}),
    ("shares", "concealed", {"imbalance": 5}),
    ("shares", "complementary", {"imbalance": 5}),
]


def labels(form, assume):
    """The same records, whatever is assumed of them."""
    setting, classes = prepared(form.setting(assume=assume), list("abcde"))
    items = Split(np.zeros((60, 1), np.float32), np.arange(60) % 5)
    labelling = label(items, setting, classes, Streams(0, 0), limit=None, validation=0.1)
    return replace(
        labelling.batch(setting, labelling.train, training=True),
        theta=0.8,
        index=torch.arange(len(labelling.train.item)),
    )


def numbers(method, batch):
    scores = random_scores(batch)
    torch.default_generator.manual_seed(0)
    value = assess(method, scores, with_state(method, batch))[0].minimise.item()
    return [value, *hooks.predict(method, scores, calibrated(method, batch)).tolist()]


@pytest.mark.parametrize(("what", "setting", "assume"), TOLD, ids=[f"{case[1]}-{min(case[2])}" for case in TOLD])
def test_the_lists_are_right(what, setting, assume):
    untold, told = labels(FORMS[setting], {}), labels(FORMS[setting], assume)
    assert torch.equal(told.answer, untold.answer)
    for name, cls in BUILT_IN.items():
        for options in variants(cls) if setting in settings_of(cls) and not cls.needs_true_labels else ():
            method = cls(**options)
            forms = {name, *(f"{name} {key}={spelled(value)}" for key, value in method.options().items())}
            listed = not forms.isdisjoint(glossary().allowing_for[what])
            assert (numbers(method, told) != numbers(method, untold)) == listed, (name, options)
