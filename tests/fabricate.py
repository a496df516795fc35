"""Synthetic output folders, for testing what reads them without training anything.

    folder, manifest = fabricate(tmp_path, [task("a"), task("b", "complementary")], [method("clf", 0.9)])

A method's `scores` are its test accuracies at the epoch that `estimate` selects. Give one number, about which the
repeats scatter, or a list with one item for each repeat: a number, "diverged", "failed" or "pending". A dict holds
either for each task.
"""

import hashlib
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np

from veilbench.analysis.report import write_report
from veilbench.store.folder import Folder
from veilbench.store.manifest import Candidate, CellEntry, Manifest, RepeatEntry, SearchEntry, TaskEntry
from veilbench.store.record import Record

ITEMS = 1000
"""Test items of each class."""
REASONS = {"diverged": "the objective was not finite in epoch 2", "failed": "RuntimeError: boom"}
ENVIRONMENT = {
    "veilbench": "0.1.0",
    "commit": "0123456789ab",
    "python": "3.11.2",
    "torch": "2.14.1",
    "numpy": "2.3.0",
    "device": "cpu",
    "hardware": "Test CPU",
    "precision": "fp32",
    "threads": "1",
}
_KEYS = {
    "concealed": ({"concealed": [0], "shown": 1, "priors": False}, ["concealed"]),
    "complementary": (
        {"known": [1, 2, 3], "augmented": [0], "unlabelled": 0.5, "theta": "known", "theta_scale": 1.0},
        ["known", "augmented"],
    ),
}


def task(name, setting="concealed", *, dataset="digits", labelled=False, survey=False, classes=None, **keys):
    defaults, written = _KEYS[setting]
    every = {**defaults, "limit": None, "model": "mlp", **keys}
    classes = classes or ["1", "2", "3", "0"]
    return TaskEntry(
        name=name,
        labelled=labelled,
        dataset=dataset,
        setting=setting,
        keys=every,
        written=[*([] if survey else written), *keys],
        classes=classes,
        known=list(range(1, len(classes))),
        hidden=[] if every.get("augmented") == [] else [0],
        true_labels=not survey,
        true_theta=every.get("theta") == "known" and bool(every["augmented"]),
        data=_key(dataset),
    )


@dataclass(frozen=True)
class method:
    label: str
    scores: object = 0.9
    settings: tuple = ("concealed", "complementary")
    ceiling: bool = False
    predicts_hidden: bool = True
    joint_scores: bool = True
    overrides: tuple = ()
    notes: tuple = ()
    winner: int = 1
    """The index of the rate that wins the search."""
    lost: dict = field(default_factory=dict)
    """The status of each other rate that does not finish, by its index."""
    environment: dict = field(default_factory=dict)
    citation: str = ""


def _key(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _confusion(accuracy, classes, predicts_hidden):
    recalls = [accuracy] * (classes - 1) + [accuracy**2 if predicts_hidden else 0]
    matrix = np.diag([round(ITEMS * recall) for recall in recalls])
    for i in range(classes):
        matrix[i, (i + 1) % (classes - 1)] += ITEMS - matrix[i].sum()
    return matrix.tolist()


def _record(entry, one, repeat, lr, score, epochs):
    """The estimate peaks at the last epoch but two, the likelihood one earlier, and test accuracy one later."""
    common = {
        "key": _key(entry.name, one.label, repeat, lr),
        "spec": {"method": {"name": one.label}, "train": {"lr": lr, "epochs": epochs}, "repeat": repeat},
        "started": 1.7e9,
        "seconds": 0.5,
    }
    if score in REASONS:
        trace = "Traceback (most recent call last):\nRuntimeError: boom" if score == "failed" else ""
        return Record(**common, status=score, reason=REASONS[score], traceback=trace)
    status, score = ("pruned", 0.3) if score == "pruned" else ("ok", score)
    after = np.arange(epochs) - (epochs - 3)
    factor = np.where(after <= 0, 1 - 0.4 * (after / epochs) ** 2, np.where(after == 1, 1.01, 0.97))
    accuracy = (score * factor).clip(max=1)
    curves = {"risk": np.linspace(1.5, 0.8 - score, epochs), "estimated_accuracy": score + 0.03 - 0.01 * abs(after)}
    if one.joint_scores:
        curves["validation_nll"] = 1.5 - score + 0.01 * abs(after + 1)
    confusion = []
    if entry.true_labels:
        curves["accuracy"] = accuracy
        confusion = [_confusion(value, len(entry.classes), one.predicts_hidden) for value in accuracy]
        if entry.hidden and one.predicts_hidden:
            curves["hidden_recall"] = accuracy**2
    else:
        curves |= {"holdout_accuracy": accuracy, "holdout_low": accuracy - 0.1, "holdout_high": accuracy + 0.05}
    return Record(
        **common,
        status=status,
        reason="below the median of earlier trials after epoch 2" if status == "pruned" else "",
        curves={name: curve.tolist() for name, curve in curves.items()},
        confusion=confusion,
        theta=0.75,
        items={"train": 900, "validation": 100, "test": ITEMS * len(entry.classes)},
        notes=list(one.notes),
        environment={**ENVIRONMENT, **one.environment},
    )


def _cell(folder, entry, one, repeats, rates, epochs):
    scores = one.scores[entry.name] if isinstance(one.scores, dict) else one.scores
    if isinstance(scores, str):
        scores = [scores] * repeats
    elif not isinstance(scores, list):
        noise = np.random.default_rng(int(_key(entry.name, one.label), 16)).normal(0, 0.005, repeats)
        scores = (scores + noise).clip(0, 1).round(4).tolist()

    def saved(repeat, lr, score):
        record = _record(entry, one, repeat, lr, score, epochs)
        path = folder.path / "trials" / f"{record.key}.json"
        path.write_text(record.model_dump_json())
        return record

    best = min(one.winner, len(rates) - 1)
    candidates, found = [], not isinstance(scores[0], str)
    for i, lr in enumerate(rates if scores[0] != "pending" else ()):
        score = one.lost.get(i, scores[0] * (1 - 0.03 * abs(i - best))) if found else scores[0]
        candidates.append(Candidate(key=saved(0, lr, score).key, hyperparameters={"lr": lr}))
    entries = []
    for repeat, score in enumerate(scores):
        if score == "pending" or not found:
            status = "pending" if score == "pending" else scores[0]
            reason = "" if status == "pending" else "no candidate of the search finished"
            entries.append(RepeatEntry(repeat=repeat, status=status, reason=reason))
        else:
            record = saved(repeat, rates[best], score)
            chosen = {"key": record.key, "hyperparameters": {"lr": rates[best]}, "reason": record.reason}
            entries.append(RepeatEntry(repeat=repeat, status=record.status, **chosen))
    return CellEntry(
        task=entry.name,
        method=one.label,
        name=one.label,
        options={},
        model={"name": "mlp", "hidden": 500},
        model_title="mlp",
        train={"optimizer": "adamw", "lr": 1e-3, "epochs": epochs, "batch_size": 256},
        search={
            "sampler": "grid",
            "trials": len(rates),
            "prune": False,
            "per_repeat": False,
            "space": {"lr": list(rates)},
        },
        overrides=list(one.overrides),
        ceiling=one.ceiling,
        predicts_hidden=one.predicts_hidden,
        joint_scores=one.joint_scores,
        citation=one.citation,
        uses_theta=one.label == "mpu",
        searches=[SearchEntry(repeat=0, candidates=candidates, winner=candidates[best].key if found else None)],
        repeats=entries,
    )


def fabricate(path, tasks=None, methods=None, *, repeats=5, rates=(1e-3, 3e-3, 1e-2), epochs=6, **top):
    """Write `campaign.json` and the records; `top` replaces fields of the manifest, such as `report` or `select`."""
    tasks = tasks or [task("digits-concealed")]
    methods = methods or [method("likelihood", 0.95), method("clf", 0.88)]
    folder = Folder(path)
    (folder.path / "trials").mkdir(parents=True, exist_ok=True)
    fields = {
        "name": "example",
        "command": ["veilbench", "run", "example.yaml"],
        "document": {"tasks": [{"dataset": entry.dataset} for entry in tasks], "methods": [m.label for m in methods]},
        "seed": 0,
        "repeats": repeats,
        "validation": 0.1,
        "select": "estimate",
        "report": None,
        "methods": [one.label for one in methods],
        "tasks": tasks,
        "cells": [
            _cell(folder, entry, one, repeats, rates, epochs)
            for entry in tasks
            for one in methods
            if entry.setting in one.settings
        ],
    }
    folder.save_manifest(Manifest(**{**fields, **top}))
    return folder, folder.manifest()


def tabulate(path, **options):
    """Write the folder's tables and page. Drawing its figures would take longer than most tests."""
    folder = Folder(path)
    with patch("veilbench.analysis.contents.figures", return_value=[]):
        return write_report(folder, folder.manifest(), **options)
