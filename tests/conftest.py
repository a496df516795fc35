import gc
import logging
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from veilbench.cluster.connection import embedded
from veilbench.core.messages import log

os.environ.pop("RAY_ADDRESS", None)
# As in a worker. On tensors this small, more threads only wait for each other.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # torch, Ray and MLflow make millions of objects that never die


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the user's cache folder out of it, but for downloaded models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("VEILBENCH_DATA", raising=False)
        yield


@pytest.fixture(autouse=True)
def _plain_logging():
    """The command takes over the logger, which would hide later tests' messages from `caplog`."""
    yield
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def ray_cluster():
    """One embedded Ray for all tests. While it is up, `veilbench.run` uses it. Gives its address."""
    with embedded(num_cpus=2):
        import ray

        yield ray.get_runtime_context().gcs_address


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("VEILBENCH_TEST_DATA")
    if not folder:
        pytest.skip("needs real datasets: set VEILBENCH_TEST_DATA to a folder that has them")
    return Path(folder)
