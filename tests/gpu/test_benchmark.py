"""`make bench-gpu`, on a machine that has little beside torch."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
ABSENT = "ray mlflow optuna pandas scipy sklearn matplotlib torchvision yaml psutil typer rich safetensors"


def bench_gpu(folder, arguments, start_up=""):
    (folder / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({ABSENT.split()}))\n{start_up}"
    )
    command = ["make", "-s", "bench-gpu", f"PYTHON={sys.executable}", f"ARGS={arguments}"]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=1800)


def assert_whole(ran):
    assert ran.returncode == 0, ran.stdout + ran.stderr
    for line in ("ok +compu, concealed", "ok +muon, resumed", "mlp: times the bare steps", "mlp: .* share of 1/1"):
        assert re.search(f"^{line}: ", ran.stdout, re.MULTILINE), ran.stdout


@pytest.mark.system
def test_it_runs_on_a_cpu(tmp_path):
    assert_whole(bench_gpu(tmp_path, "--device cpu --small --no-compile"))


@pytest.mark.system
def test_it_fails_where_the_numbers_differ(tmp_path):
    """Here, resuming loses the optimiser's state, and a pack trains at half its learning rates."""
    start_up = (
        "import torch\n"
        "torch.optim.Optimizer.load_state_dict = lambda self, state: None\n"
        "lerp = torch.lerp\n"
        "torch.lerp = lambda a, b, weight, **out: lerp(a, b, weight / 2, **out)\n"
    )
    ran = bench_gpu(tmp_path, "--device cpu --parts checks --no-compile", start_up)
    failed = re.findall("^FAILED (.*?):", ran.stdout, re.MULTILINE)
    assert ran.returncode and failed == [
        "packed",
        *(f"{name}, resumed" for name in ("adamw", "adam", "sgd", "adadelta", "muon")),
    ], ran.stdout


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_it_imports_little_beside_torch_and_does_not_fall_back_to_a_cpu(tmp_path):
    ran = bench_gpu(tmp_path, "")
    assert ran.returncode and not ran.stdout and "--device cpu" in ran.stderr


@pytest.mark.system
@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_a_gpu_gives_a_cpus_numbers(tmp_path):
    assert_whole(bench_gpu(tmp_path, "--small"))
