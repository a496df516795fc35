import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

import veilbench
from campaigns import COMPLEMENTARY, resolved, small, written
from surveys import photos, places
from veilbench import CampaignError, Dataset, Split
from veilbench.core.seeds import Streams
from veilbench.data.dataset import AbsentError
from veilbench.data.hub import model_folder
from veilbench.models import backbone
from veilbench.models.pretrained import Pretrained
from veilbench.training.job import Job
from veilbench.training.loop import fresh_network
from veilbench.training.trainer import Trainer
from veilbench.workflow.fetching import fetch

timm = pytest.importorskip("timm", reason="needs veilbench[pretrained]")
MEAN, SD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]
X = np.random.default_rng(0).integers(0, 256, (9, 3, 32, 32), np.uint8)


def dataset(x=X):
    return Dataset(Split(x[:6], np.arange(6) % 3), Split(x[6:], np.arange(3)), tuple("abc"))


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    """A tiny network, saved in the folder `net` as timm lays it out."""
    monkeypatch.setattr("veilbench.data.cache.cache_folder", lambda: tmp_path / "cache")
    torch.manual_seed(0)
    network = timm.create_model("test_resnet").eval()
    (tmp_path / "net").mkdir()
    save_file(network.state_dict(), tmp_path / "net" / "model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": {"input_size": [3, 32, 32], "mean": MEAN, "std": SD}}
    (tmp_path / "net" / "config.json").write_text(json.dumps(config))
    return network


@torch.no_grad()
def timms_features(network, x):
    x = (torch.tensor(x) / 255 - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(SD).view(3, 1, 1)
    return network.forward_head(network.forward_features(x), pre_logits=True).numpy()


@pytest.mark.parametrize(
    ("x", "pixels"), [(X, X), (X / np.float32(255), X), (X[:, :1], X[:, :1].repeat(3, 1))], ids=range(3)
)
def test_frozen_features_are_timm_s(network, tmp_path, x, pixels):
    data = Pretrained(id="net").prepare(dataset(x), places(tmp_path))
    np.testing.assert_allclose(np.vstack([data.train.x, data.test.x]), timms_features(network, pixels), atol=1e-4)


def test_features_are_computed_once_and_the_digest_follows_their_causes(network, tmp_path, monkeypatch):
    def digest(x=X, **options):
        return Pretrained(id="net", **options).prepare(dataset(x), places(tmp_path)).digest

    first = digest()
    with monkeypatch.context() as patch:
        patch.delattr(backbone.Backbone, "features")
        assert digest() == first
    others = [digest(X[::-1]), digest(size=48), digest(frozen=False)]
    save_file({name: 2 * value for name, value in network.state_dict().items()}, tmp_path / "net" / "model.safetensors")
    assert len({first, *others, digest()}) == 5


@pytest.mark.parametrize("frozen", [True, False])
def test_a_trial_s_key_follows_the_weights_and_not_their_folder(network, tmp_path, frozen):
    def key(name):
        task = {"dataset": {"images": str(tmp_path / "photos"), "size": 12}, "setting": "concealed", "concealed": "red"}
        model = {"name": "pretrained", "id": str(tmp_path / name), "frozen": frozen}
        campaign = resolved(small(tasks=[task], model=model))
        return campaign.trial(campaign.cells[0], {"lr": 0.03}, 0, None).key

    photos(tmp_path / "photos", each=20)
    first = key("net")
    moved = (tmp_path / "net").rename(tmp_path / "moved")
    assert key("moved") == first
    save_file({name: 2 * value for name, value in network.state_dict().items()}, moved / "model.safetensors")
    assert key("moved") != first


def test_only_the_items_of_a_limited_task_are_computed_and_a_stopped_run_goes_on(tmp_path, monkeypatch):
    computed, features = [], backbone.Backbone.features
    monkeypatch.setattr(backbone.Backbone, "features", lambda self, x: computed.append(len(x)) or features(self, x))
    file = written(tmp_path, small(tasks=[COMPLEMENTARY | {"limit": 100}], model={"name": "pretrained", "id": "net"}))
    assert veilbench.plan(file, tmp_path / "out").to_do and not computed

    def stop(images):
        raise KeyboardInterrupt

    (wanted,) = resolved(file).wanted_features()
    total = len(wanted.missing())
    with pytest.raises(KeyboardInterrupt):
        wanted.fill(on_done=stop)
    campaign = resolved(file)
    campaign.wanted_features()[0].fill()
    assert sum(computed) == total < 600
    for repeat in range(2):
        job = Job(campaign.trial(campaign.cells[0], {"lr": 0.03}, repeat, None))
        assert Trainer(torch.device("cpu")).run([job], campaign.cells[0].data)[0].record.status == "ok"


def test_a_vision_transformer_takes_another_size(tmp_path):
    network = timm.create_model("test_vit").eval()
    save_file(network.state_dict(), tmp_path / "net" / "model.safetensors")
    config = {"architecture": "test_vit", "pretrained_cfg": {"mean": MEAN, "std": SD}}
    (tmp_path / "net" / "config.json").write_text(json.dumps(config))
    data = Pretrained(id="net", size=32).prepare(dataset(), places(tmp_path))
    network.set_input_size(img_size=(32, 32))
    np.testing.assert_allclose(data.train.x, timms_features(network, X[:6]), atol=1e-4)


@pytest.mark.system
def test_dinov2s_features_are_those_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    x = X.repeat(7, 2).repeat(7, 3)
    data = Pretrained(id="facebook/dinov2-small").prepare(dataset(x), places(tmp_path))
    pixels = (torch.tensor(x[6:]) / 255 - torch.tensor([[[0.485]], [[0.456]], [[0.406]]])) / torch.tensor(
        [[[0.229]], [[0.224]], [[0.225]]]
    )
    theirs = transformers.AutoModel.from_pretrained(model_folder("facebook/dinov2-small", places(tmp_path)))
    np.testing.assert_allclose(data.test.x, theirs(pixels).pooler_output.detach(), atol=1e-3)


def test_fine_tuning_starts_from_the_weights_with_no_files(network, tmp_path):
    model = Pretrained(id="net", frozen=False)
    data = model.prepare(dataset(), places(tmp_path))
    shutil.rmtree(tmp_path / "net")
    fresh = fresh_network(model, data, 3, Streams(0, 0)).eval()
    np.testing.assert_allclose(fresh[0](torch.tensor(X).float()).detach(), timms_features(network, X), atol=1e-4)
    fresh(torch.tensor(X).float()).sum().backward()
    assert all(parameter.grad is not None for parameter in fresh.parameters())


def test_what_cannot_serve(tmp_path, monkeypatch):
    def prepare(x=X, name="net"):
        Pretrained(id=name).prepare(dataset(x), places(tmp_path, download=False))

    with pytest.raises(CampaignError, match="needs grey or RGB images"):
        prepare(X[:, 0, 0])
    with pytest.raises(CampaignError, match="not standardised ones"):
        prepare(X - np.float32(128))
    with pytest.raises(CampaignError, match="neither a folder nor"):
        prepare(name="./nte")
    with pytest.raises(AbsentError):
        prepare(name="timm/not-in-the-cache")
    (tmp_path / "net" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(CampaignError, match="not a whole timm or transformers network"):
        prepare()
    (tmp_path / "net" / "model.safetensors").rename(tmp_path / "net" / "pytorch_model.bin")
    with pytest.raises(CampaignError, match="Pickled weights"):
        prepare()
    (tmp_path / "net" / "pytorch_model.bin").rename(tmp_path / "net" / "model.safetensors")
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(CampaignError, match="needs timm"):
        prepare()


@pytest.mark.system
def test_kept_models_predict_without_the_network_s_folder(ray_cluster, tmp_path):
    photos(tmp_path / "photos" / "train", each=20)
    photos(tmp_path / "photos" / "test")
    model = {"name": "pretrained", "id": str(tmp_path / "net")}
    campaign = {
        "tasks": [
            {"dataset": {"images": str(tmp_path / "photos"), "size": 12}, "setting": "concealed", "concealed": "red"}
        ],
        "methods": ["likelihood", {"name": "likelihood", "label": "tuned", "model": {**model, "frozen": False}}],
        "model": model,
        "train": {"epochs": 5, "batch_size": 16},
        "search": {"lr": [1e-2]},
        "select": "last",
        "repeats": 1,
    }
    out = veilbench.run(campaign, out=tmp_path / "out")
    shutil.rmtree(tmp_path / "net")
    for row in pd.read_csv(out / "results.csv").itertuples():
        found = veilbench.load_model(out, row.method).predict(tmp_path / "photos" / "test")
        assert (found.prediction == found.id.str.split("/").str[0]).mean() == pytest.approx(row.accuracy)
        assert row.accuracy > 0.5


@pytest.mark.data
@pytest.mark.system
def test_likelihood_passes_85_percent_on_the_flowers(ray_cluster, data_dir, tmp_path):
    out = veilbench.run("flowers", out=tmp_path / "out", data_dir=data_dir, set={"methods": ["likelihood"]})
    accuracy = pd.read_csv(out / "results.csv").groupby("shown").accuracy
    assert accuracy.count().to_dict() == {1: 3, 2: 3}
    assert accuracy.mean().min() > 0.85


def test_fetch_leaves_the_features_for_the_run_to_compute(tmp_path):
    file = written(tmp_path, small(model={"name": "pretrained", "id": "net"}))
    assert fetch(file) == ["digits"]
    assert not (tmp_path / "cache").exists()
