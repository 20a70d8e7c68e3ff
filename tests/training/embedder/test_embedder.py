import numpy as np
import pytest
from footage import write_stills

torch = pytest.importorskip("torch")

from haustra.labels.read import read_labels
from haustra.runtime.session import open_session
from haustra.training.embedder import network, views
from haustra.training.ivy.data.samples import still_samples
from haustra.training.ivy.networks.base import imagenet_backbone


def test_the_written_file_embeds_each_view_as_the_network_does(tmp_path, monkeypatch):
    monkeypatch.setattr(views, "RENDERED_FRACTION", 0)
    monkeypatch.setattr(views, "RENDERED_COLONS", 0)
    monkeypatch.setattr(network, "GROUPS_A_STEP", 1)
    monkeypatch.setattr(
        network, "imagenet_backbone", lambda name, _, **options: imagenet_backbone(name, False, **options)
    )
    torch.manual_seed(0)
    stills = still_samples(read_labels(write_stills(tmp_path, 20)).images, ["flat", "stalked"], 160)
    drawn, embedder = views.Views(stills, np.random.default_rng(0)), network.Embedder()
    embedder.tune(drawn, 2)
    embedder.fit_projection(drawn, 3)
    images = drawn.group(1)[:, 0]
    with torch.no_grad():
        exact = embedder(torch.from_numpy(images)).numpy()
    network.export(embedder, images, tmp_path / "embedder.onnx")
    session = open_session(tmp_path / "embedder.onnx", "CPUExecutionProvider", 1)
    written = np.concatenate([session.run(None, {"image": rgb[None]})[0] for rgb in images])
    assert (written * exact).sum(axis=1).min() > 0.9
    assert np.linalg.norm((written - exact).mean(axis=0)) < 0.01
