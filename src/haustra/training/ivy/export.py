"""From a trained network to the one model file."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array
from onnxruntime.quantization import CalibrationDataReader, CalibrationMethod, QuantType, quantize_static
from torch import Tensor, nn

from haustra.runtime.model import INFO_KEY, WEIGHTS_KEY, ModelInfo, as_input, open_session
from haustra.threads import cores
from haustra.training.ivy.network import PIXEL_MEAN, PIXEL_SPREAD, Network
from haustra.training.ivy.scene_probe import SceneProbe
from haustra.training.ivy.weights import weights_as_text

OPSET = 17
QUANTISED = ["Conv", "Relu", "Add", "Resize", "GlobalAveragePool"]
# The last layers: 256 levels are too few for scores and box edges.
KEPT_IN_FLOAT = ("/score/", "/reach/")


class _Deployed(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.network.predict(picture[..., :3])


@contextmanager
def _quiet() -> Iterator[None]:
    """The converters advise their own developers, at length."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _trace(module: nn.Module, example: Tensor, path: Path, source: str, outputs: list[str]) -> None:
    # The tracing exporter, because the newer one cannot follow Faster R-CNN's varying number of boxes.
    with _quiet():
        torch.onnx.export(
            module.cpu().eval(),
            (example,),
            path,
            opset_version=OPSET,
            dynamo=False,
            input_names=[source],
            output_names=outputs,
        )


def export_graph(network: Network, example: np.ndarray, path: Path) -> None:
    """A graph that ends in the gist, where a whole model has the scene probe."""
    _trace(
        _Deployed(network), torch.from_numpy(as_input(example)), path, "picture", ["xyxy", "scores", "gist"]
    )


def runner(graph: Path) -> Callable[[np.ndarray], list[np.ndarray]]:
    """From a picture to such a graph's boxes, scores and gist."""
    session = open_session(graph.read_bytes(), "CPUExecutionProvider", cores())
    return lambda rgb: [output[0] for output in session.run(None, {"picture": as_input(rgb)})]


def add_scene_probe(graph: Path, probe: SceneProbe) -> None:
    _trace(probe, probe.mean[None], part := graph.with_name("probe.onnx"), "gist", ["elsewhere"])
    model, tail = onnx.load(graph), onnx.load(part)
    tail = onnx.compose.add_prefix(tail, "probe", rename_inputs=False, rename_outputs=False)
    model.graph.node.extend(tail.graph.node)
    model.graph.initializer.extend(tail.graph.initializer)
    model.graph.output[-1].CopyFrom(tail.graph.output[0])
    onnx.save(model, graph)


class _Pictures(CalibrationDataReader):
    def __init__(self, pictures: Sequence[np.ndarray]) -> None:
        self._left = iter(pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"picture": as_input(picture)} for picture in self._left), None)


def quantise(graph: Path, pictures: Sequence[np.ndarray], path: Path) -> None:
    names = [node.name for node in onnx.load(graph).graph.node]
    with _quiet():
        quantize_static(
            graph,
            path,
            _Pictures(pictures),
            op_types_to_quantize=QUANTISED,
            nodes_to_exclude=[name for name in names if name.startswith(KEPT_IN_FLOAT)],
            per_channel=True,
            reduce_range=True,  # With 8-bit weights, sums overflow on processors that have AVX2 only.
            activation_type=QuantType.QUInt8,
            calibrate_method=CalibrationMethod.MinMax,
            extra_options={"CalibMovingAverage": True},
        )
    model = onnx.load(path)
    _feed_bytes(model.graph)
    onnx.save(model, path)


def _feed_bytes(graph: onnx.GraphProto) -> None:
    """Give the first convolution the picture's own bytes, and no weight for the fourth channel.

    The fast int8 kernel wants channels in fours; with three, this layer is three times as slow.
    """
    stem = next(node for node in graph.node if node.op_type == "Conv")
    makers = {output: node for node in graph.node for output in node.output}
    kernel = next(each for each in graph.initializer if each.name == makers[stem.input[1]].input[0])
    kernel.CopyFrom(from_array(np.pad(to_array(kernel), [(0, 0), (0, 1), (0, 0), (0, 0)]), kernel.name))
    constants = {
        "bytes_scale": np.float32(1 / PIXEL_SPREAD),
        "bytes_zero": np.uint8(PIXEL_MEAN),
    }
    graph.initializer.extend(from_array(np.asarray(value), name) for name, value in constants.items())
    old, name = [], stem.input[0]
    while name != "picture":
        old.append(makers[name])
        name = makers[name].input[0]
    for node in old:
        graph.node.remove(node)
    new = [
        make_node("Transpose", ["picture"], ["channels_first"], perm=[0, 3, 1, 2]),
        make_node("DequantizeLinear", ["channels_first", "bytes_scale", "bytes_zero"], [stem.input[0]]),
    ]
    for node in reversed(new):
        graph.node.insert(0, node)
    used = {name for node in graph.node for name in node.input}
    for unused in [each for each in graph.initializer if each.name not in used]:
        graph.initializer.remove(unused)


def describe(path: Path, info: ModelInfo, network: Network) -> None:
    """Put the description and the trainable weights into the graph's file."""
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {INFO_KEY: info.to_json(), WEIGHTS_KEY: weights_as_text(network)})
    onnx.save(model, path)
