"""From a trained network to the one model file."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from haustra.runtime.model import WEIGHTS_KEY, ModelInfo, as_input
from haustra.runtime.session import INFO_KEY, open_session
from haustra.threads import cores
from haustra.training.ivy.networks.base import Network
from haustra.training.ivy.networks.weights import weights_as_text

OPSET = 17


class _Deployed(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.predict(picture[..., :3])


@contextmanager
def quiet() -> Iterator[None]:
    """The converters advise their own developers, at length."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def trace(module: nn.Module, example: Tensor, path: Path, source: str, outputs: list[str]) -> None:
    # The tracing exporter, because the newer one cannot follow Faster R-CNN's varying number of boxes.
    with quiet():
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
    trace(_Deployed(network), torch.from_numpy(as_input(example)), path, "picture", ["xyxy", "scores"])


def runner(graph: Path) -> Callable[[np.ndarray], list[np.ndarray]]:
    """From a picture to such a graph's boxes and scores."""
    session = open_session(graph.read_bytes(), "CPUExecutionProvider", cores())
    return lambda rgb: [output[0] for output in session.run(None, {"picture": as_input(rgb)})]


def describe(path: Path, info: ModelInfo, network: Network | None) -> None:
    """Put the description into the graph's file, and the trainable weights if there is a network."""
    model = onnx.load(path)
    weights = {WEIGHTS_KEY: weights_as_text(network)} if network else {}
    onnx.helper.set_model_props(model, {INFO_KEY: info.to_json()} | weights)
    onnx.save(model, path)
