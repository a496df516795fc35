"""What `doctor` makes of a GPU. The facts are written out here, as nvidia-smi and torch word them."""

import platform

import pytest
import torch

from veilbench.cluster.diagnosis import LOGICAL, Gpu, Stepped, gpu_fault
from veilbench.cluster.gpu_step import step
from veilbench.cluster.machine import examine, parse_gpus

TABLE = """0, GPU-aa, Tesla V100, 535.104.05, 7.0, 16000, 16384, Default
1, GPU-bb, NVIDIA H100, 535.104.05, 9.0, [N/A], [N/A], Default
"""
TOO_OLD = "RuntimeError: The NVIDIA driver on your system is too old (found version {}). Please update"
BUILDS = {"12.6": [50, 60, 70, 75, 80, 86, 90], "13.0": [75, 80, 86, 90, 100, 120]}


def fault(driver, capability, fp32="RuntimeError: no", bf16="", cuda="13.0", **facts):
    errors = {"fp32": fp32, "bf16": bf16}
    stepped = Stepped(torch="2.14.1+x", torchvision="0.29.1+x", cuda=cuda, builds=BUILDS, errors=errors, **facts)
    return gpu_fault(Gpu(id="0", driver=driver, capability=capability, step=stepped), "/env/python")


@pytest.mark.parametrize(
    ("facts", "cause", "mend"),
    [
        (("535.104.05", 80), "driver 535.104.05 is too old", "--python /env/python --torch-backend=cu126"),
        (("580.65", 70), "no kernels for compute capability 7.0", "torch==2.14.1 torchvision==0.29.1"),
        (("470.1", 80), "driver 470.1 is too old", "driver 525 or later"),
        (("", None, TOO_OLD.format(11040)), "its driver is too old", "driver 525 or later"),
        (("", None, TOO_OLD.format(12020)), "its driver is too old", "--torch-backend=cu126"),
        (("570.1", 120), "driver 570.1 is too old", "driver 580 or later"),
        (("580.65", 120, "no kernel image", "", "12.6"), "capability 12.0", "--torch-backend=cu130"),
        (("580.65", 37), "no kernels", "No build of torch"),
        (("580.65", 89, "not compiled", "", None), "built without CUDA", "--torch-backend=cu126"),
        (("580.65", 89, "out of memory (CUDA)"), "too little free memory", "nvidia-smi"),
        (("", None), "counted by Ray", "resources.gpus=0"),
    ],
)
def test_a_fault_names_its_cause_and_what_mends_it(facts, cause, mend):
    assert cause in fault(*facts) and mend in fault(*facts)


def test_bf16_must_work_only_on_a_card_that_has_it():
    assert fault("580.65", 75, "", "no engine") is None
    assert "fails a training step in bf16: no engine" in fault("580.65", 80, "", "no engine", native_bf16=True)


def test_only_the_visible_cards_are_read_from_nvidia_smi():
    first, second = parse_gpus(TABLE, None)
    assert (first.capability, first.driver, first.free_bytes, second.free_bytes) == (
        70,
        "535.104.05",
        16000 << 20,
        None,
    )
    assert [(gpu.id, gpu.name) for gpu in parse_gpus(TABLE, "GPU-bb")] == [("GPU-bb", "NVIDIA H100")]
    assert parse_gpus(TABLE, "") == parse_gpus("NVIDIA-SMI has failed", "0") == []


def test_an_apple_chip_is_no_gpu(monkeypatch):
    monkeypatch.setenv(LOGICAL, "1")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert len(examine(1, "gpus").gpus) == 1
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert examine(1, "gpus").gpus == []


def test_the_step_passes_on_a_cpu_and_fails_on_a_device_that_is_not_there():
    with torch.random.fork_rng(devices=[]):
        assert step(torch.device("cpu")).errors == {"fp32": "", "bf16": ""}
        assert all(step(torch.device("cuda", 99)).errors.values())


@pytest.mark.system
def test_the_step_runs_no_script_from_a_ray_jobs_folder(tmp_path, monkeypatch):
    (copy := tmp_path / "runtime_resources/working_dir_files/job").mkdir(parents=True)
    (copy / "profile.py").write_text("raise SystemExit('the script ran')")
    monkeypatch.syspath_prepend(copy)
    assert examine(0, "all").faults == []
