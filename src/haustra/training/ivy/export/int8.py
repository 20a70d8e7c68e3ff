"""Two ways to round a graph to int8: one suits convolutions, and the other a transformer."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array
from onnxruntime import quantization

from haustra.runtime.model import as_input
from haustra.training.ivy.export.gptq import round_kernels, values
from haustra.training.ivy.export.graph import quiet
from haustra.training.ivy.networks.base import PIXEL_MEAN, PIXEL_SPREAD, PRETRAINED_PART

QUANTISED = ["Conv", "Relu", "Add", "Resize", "GlobalAveragePool"]
# The last layers: 256 levels are too few for scores and box edges.
KEPT_IN_FLOAT = ("/score/", "/reach/")
# With a weight's full 8 bits, sums overflow on processors that have AVX2 only.
WEIGHTS = {"per_channel": True, "reduce_range": True}


def quantize_products(graph: Path, pictures: Sequence[np.ndarray], path: Path) -> None:
    """Each product's input is scaled as it comes, since a transformer's ranges vary too much to be fixed."""
    with quiet():
        quantization.quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"], **WEIGHTS)


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, pictures: Sequence[np.ndarray]) -> None:
        self._left = iter(pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"picture": as_input(picture)} for picture in self._left), None)


def quantize_convolutions(graph: Path, pictures: Sequence[np.ndarray], path: Path) -> None:
    """The ranges are fixed, from `pictures`.

    The backbone has rare, huge values, so it gets a picture's mean range. That would clip the later layers,
    whose largest values are the polyps, so they get the widest.
    """
    model = onnx.load(graph)
    in_float = [node.name for node in model.graph.node if node.name.startswith(KEPT_IN_FLOAT)]
    convolutions = [node for node in model.graph.node if node.op_type == "Conv" and node.name not in in_float]
    round_kernels(model, convolutions, pictures)
    onnx.save(model, path)
    with quiet():
        quantization.quantize_static(
            path,
            path,
            _Pictures(pictures),
            op_types_to_quantize=QUANTISED,
            nodes_to_exclude=in_float,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.MinMax,
            extra_options={"CalibMovingAverage": True, "TensorQuantOverrides": _widest(model, pictures)},
            **WEIGHTS,
        )
    model = onnx.load(path)
    _feed_bytes(model.graph)
    onnx.save(model, path)


def _widest(model: onnx.ModelProto, pictures: Sequence[np.ndarray]) -> dict[str, list[dict[str, np.float32]]]:
    """The range of what each layer after the backbone gives."""
    names = [
        node.output[0]
        for node in model.graph.node
        if node.op_type in QUANTISED and not node.name.startswith((f"/{PRETRAINED_PART}/", *KEPT_IN_FLOAT))
    ]
    ends = np.array(
        [[(each.min(), each.max()) for each in seen] for seen in values(model, names, pictures)], np.float32
    )
    lows, highs = ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)
    return {name: [{"rmin": low, "rmax": high}] for name, low, high in zip(names, lows, highs, strict=True)}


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
