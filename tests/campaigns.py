"""Small campaigns, and ways to run and read them."""

import csv
import json
import subprocess
import sys

import torch
import yaml

from fabricate import tabulate
from veilbench.campaign.reading import opened
from veilbench.campaign.shards import sharded
from veilbench.inference.cards import write_cards
from veilbench.protocol.agenda import Agenda
from veilbench.protocol.ledger import Ledger
from veilbench.protocol.snapshot import snapshot
from veilbench.store.folder import Folder
from veilbench.training.job import Job
from veilbench.training.trainer import Trainer

CONCEALED = {"dataset": "digits", "setting": "concealed", "concealed": 0, "shown": 5}
COMPLEMENTARY = {"dataset": "digits", "setting": "complementary", "known": [1, 2, 3], "augmented": [5]}
ONCE = {"repeats": 1, "extend": False}
"""The `search` keys under which each listed candidate trains once, so that tests can count the trials."""
EARLIER_RULES = ["select=estimate", "statistics.correction=holm", "search.repeats=1", "search.extend=false"]
"""The keys that the changelog gives for the rules of releases 0.1 and 0.2."""
COMMAND = [sys.executable, "-m", "veilbench"]


def small(**keys):
    """A campaign whose trials take a few hundredths of a second."""
    return {
        "name": "small",
        "tasks": [CONCEALED],
        "methods": ["likelihood"],
        "model": "linear",
        "train": {"epochs": 3, "precision": "fp32"},
        "search": {"lr": [1e-3, 3e-2], **ONCE},
        "repeats": 2,
        **keys,
    }


def written(folder, campaign):
    path = folder / "campaign.yaml"
    path.write_text(yaml.safe_dump(campaign, sort_keys=False))
    return path


def resolved(campaign, **options):
    with opened(campaign, **options) as result:
        return result


def trained(campaign, chosen=None, repeat=0, cell=0, keep=None):
    """One trial's outcome, in this process."""
    with opened(campaign) as result:
        cell = result.cells[cell]
        job = Job(result.trial(cell, chosen or {"lr": 0.03}, repeat, None), keep=keep)
        return Trainer(torch.device("cpu")).run([job], cell.data)[0]


def drive(campaign, out, *, rng=None, stop_after=None, shard=None, **options):
    """Work through the agenda in this process, in Tune's place: in order, or in the random order that `rng` gives.

    Returns the manifest, and the jobs that were trained.
    """
    with opened(campaign, **options) as result:
        result = sharded(result, *shard) if shard else result
        agenda = Agenda(result, Ledger(Folder(out), writable=True))
        trainer, datasets, taken, jobs = Trainer(torch.device("cpu")), result.datasets(), [], []
        while not agenda.is_done() and len(jobs) != stop_after:
            taken += iter(agenda.take, None)
            work = taken.pop(rng.randrange(len(taken)) if rng else 0)
            for job, outcome in zip(work.jobs, trainer.run(work.jobs, datasets[work.jobs[0].spec.data]), strict=True):
                agenda.finish(job, outcome)
                jobs.append(job)
        manifest = snapshot(agenda, [])
    Folder(out).save_manifest(manifest)
    return manifest, jobs


def finished(campaign, out):
    """`veilbench.run` in this process: records, kept models and tables, but no Ray, figures or MLflow."""
    manifest, _ = drive(campaign, out)
    with opened(campaign) as result:
        write_cards(Folder(out), result, manifest)
    tabulate(out)
    return out


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def rows(out, name="results.csv", without=("seconds", "cpu_seconds", "peak_memory")):
    with (out / name).open(newline="", encoding="utf-8-sig") as file:
        return [{key: value for key, value in row.items() if key not in without} for row in csv.DictReader(file)]


def records(out):
    return {path.stem: json.loads(path.read_text()) for path in out.glob("trials/*.json")}
