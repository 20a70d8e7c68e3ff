"""Moves a graph's kernels onto the int8 grid, so that its outputs change as little as they can.

Rounding each weight to the nearest step moves scores by several hundredths. Here the weights are rounded in
turn, and those still left make up for each error (GPTQ; Frantar et al., ICLR 2023).
"""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import torch
from onnx.helper import get_node_attr_value
from onnx.numpy_helper import from_array, to_array
from torch import Tensor
from torch.nn.functional import unfold

from haustra.runtime.model import as_input
from haustra.runtime.session import open_session
from haustra.threads import cores

STEPS = 64  # From zero to a kernel's largest weight, as onnxruntime has it under `reduce_range`.
DAMPING = 0.01


def round_kernels(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], pictures: Sequence[np.ndarray]
) -> None:
    """`nodes` are convolutions of `model`, which is changed in place."""
    kernels = {each.name: each for each in model.graph.initializer}
    moments = [torch.zeros(())] * len(nodes)
    for inputs in values(model, [node.input[0] for node in nodes], pictures):
        moments = [
            total + _moments(node, each) for total, node, each in zip(moments, nodes, inputs, strict=True)
        ]
    for node, moment in zip(nodes, moments, strict=True):
        kernel = kernels[node.input[1]]
        weights = torch.tensor(to_array(kernel)).reshape(len(moment), -1, moment.shape[1])
        kernel.CopyFrom(from_array(rounded(weights, moment).numpy().reshape(kernel.dims), kernel.name))


def values(
    model: onnx.ModelProto, names: list[str], pictures: Sequence[np.ndarray]
) -> Iterator[list[np.ndarray]]:
    """The graph's inner values of these names, for each picture."""
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(names))
    session = open_session(opened.SerializeToString(), "CPUExecutionProvider", cores())
    return (session.run(names, {"picture": as_input(picture)}) for picture in pictures)


def _moments(node: onnx.NodeProto, features: np.ndarray) -> Tensor:
    """(groups, n, n): the summed products of the n values that a kernel sees at once."""
    size, pads, strides, groups = (
        get_node_attr_value(node, name) for name in ("kernel_shape", "pads", "strides", "group")
    )
    seen = unfold(torch.from_numpy(features), size, padding=pads[:2], stride=strides)[0].unflatten(
        0, (groups, -1)
    )
    return seen @ seen.mT


def rounded(weights: Tensor, moments: Tensor) -> Tensor:
    """`weights` is (groups, kernels, n). A kernel's largest weight stays, since it sets the grid."""
    largest = weights.abs().amax(dim=2, keepdim=True)
    is_largest, step = weights.abs() == largest, (largest / STEPS).clamp(min=1e-30)
    damping = DAMPING * moments.diagonal(dim1=1, dim2=2).mean(dim=1) + 1e-12
    damped = moments.double() + damping[:, None, None] * torch.eye(weights.shape[2])
    spread = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True).float()
    left, steps = weights / step, (weights / step).round()
    for n in range(weights.shape[2]):
        steps[..., n] = steps[..., n].where(is_largest[..., n], left[..., n].round().clamp(-STEPS, STEPS))
        error = (left[..., n] - steps[..., n]) / spread[:, n, n, None]
        left[..., n:] -= error[..., None] * spread[:, None, n, n:]
    return steps * step
