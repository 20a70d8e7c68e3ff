import numpy as np
import pytest
from toy_colon import toy_run

from haustra.errors import HaustraError
from haustra.shape.estimator import TrainingSet
from haustra.shape.estimators.framewise import FeatureTable
from haustra.shape.estimators.sen import Sen

torch = pytest.importorskip("torch")
from haustra.training.sen.fitting import fit_sen
from haustra.training.sen.network import RelationConvolution, ShapeEstimationNetwork


@pytest.mark.parametrize("side", [1, 3, 6])
def test_the_matrix_product_is_torchs_own_convolution(side):
    layer, pictures = RelationConvolution(3, 4, side), torch.randn(7, 6, side, side)
    expected = torch.nn.Conv2d.forward(layer, pictures).flatten(1)
    torch.testing.assert_close(layer(pictures.flatten(1).T).T, expected)


@pytest.mark.parametrize("relative", [True, False])
def test_numpy_runs_the_same_network_on_the_20_frames_before_the_present(relative):
    run = toy_run(0, frames=30)
    training = TrainingSet.of([run])
    table = FeatureTable.of(training)
    centre, scale = table.standardisation()
    network = ShapeEstimationNetwork(5, 8, relative).eval()
    arrays = {name: value.numpy() for name, value in network.state_dict().items()}
    arrays |= {"mean_mm": np.zeros((8, 3)), "centre": centre, "scale": scale, "scale_mm": np.ones(1)}
    expected = network(torch.tensor((table.features - centre) / scale).float(), torch.arange(5, 25)[:, None])
    found = Sen(training.layout, arrays).predict(run).markers_mm[25]
    np.testing.assert_allclose(found.ravel(), expected.detach()[0], atol=1e-6)


def test_a_seed_fixes_the_result():
    training = TrainingSet.of([toy_run(0, frames=30)])
    first, again, other = (fit_sen(training, seed, epochs=2).arrays["output.weight"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_recordings_shorter_than_the_window_are_refused():
    with pytest.raises(HaustraError, match="over 20 frames"):
        fit_sen(TrainingSet.of([toy_run(0, frames=15)]))
