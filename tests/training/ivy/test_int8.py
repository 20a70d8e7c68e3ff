import numpy as np
import pytest
from footage import clear_view, polyp_view

torch = pytest.importorskip("torch")

from haustra.runtime.model import Model
from haustra.training.ivy.export.gptq import STEPS, rounded
from haustra.training.ivy.export.graph import export_graph, runner
from haustra.training.ivy.export.int8 import quantize_convolutions
from haustra.training.ivy.networks.small import SmallDetector
from haustra.training.ivy.networks.weights import inherit
from haustra.video.picture import scaled


@pytest.mark.parametrize("seed", range(3))
def test_weights_land_on_the_grid_with_less_error_than_the_nearest_steps_give(seed):
    torch.manual_seed(seed)
    weights, inputs = torch.randn(2, 5, 40), torch.randn(2, 40, 4) @ torch.randn(4, 300) + 3
    weights[0, 0] = 0
    ours, largest = rounded(weights, inputs @ inputs.mT), weights.abs().amax(dim=2, keepdim=True)
    step = (largest / STEPS).clamp(min=1e-9)
    torch.testing.assert_close(ours / step, (ours / step).round())
    torch.testing.assert_close(ours.abs().amax(dim=2, keepdim=True), largest)
    nearest = (weights / step).round() * step
    assert ((ours - weights) @ inputs).norm() < 0.6 * ((nearest - weights) @ inputs).norm()


def test_int8_keeps_a_polyps_score_although_most_pictures_show_none(tmp_path):
    views = [*(clear_view(step / 8) for step in range(12)), polyp_view()]
    pictures = [scaled(view, (128, 128)) for view in views]
    export_graph(inherit(SmallDetector(1, False), Model(), ["polyp"]), pictures[0], tmp_path / "float.onnx")
    quantize_convolutions(tmp_path / "float.onnx", pictures, tmp_path / "int8.onnx")
    exact, small = (runner(tmp_path / name)(pictures[-1])[1] for name in ("float.onnx", "int8.onnx"))
    assert exact.max() > 0.5
    assert np.abs(small - exact)[exact > 0.3].mean() < 0.02
