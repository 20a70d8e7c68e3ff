"""The default network's loss: quality focal loss on every cell, and GIoU on those near a polyp's centre."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from haustra.training.ivy.networks.base import GroundTruth

CORE = 0.5  # Cells within this fraction of a box's half-axes answer for it.
SMALLEST_CORE_PX = 7.0  # Holds at least one centre on a grid of 8 px.
BOX_WEIGHT = 2.0
LEAST_WEIGHT = 4.0  # Of a picture, so that a batch with few polyps is not blown up.


def dense_loss(centres: Tensor, xyxy: Tensor, logits: Tensor, targets: Sequence[GroundTruth]) -> Tensor:
    """`centres` is (cells, 2), `xyxy` (batch, cells, 4) and `logits` (batch, cells, classes)."""
    # Far-away boxes fill each picture's row, and give those with no polyp something to be far from.
    padded = np.full((len(targets), 1 + max(len(target.xyxy) for target in targets), 5), -1e4, np.float32)
    for row, target in zip(padded, targets, strict=True):
        row[: len(target.xyxy)] = np.column_stack([target.xyxy, target.classes])
    truth, classes = torch.from_numpy(padded).to(xyxy.device).split(4, dim=2)

    middle, half = (truth[..., :2] + truth[..., 2:]) / 2, (truth[..., 2:] - truth[..., :2]) / 2
    offsets = (centres[None, :, None] - middle[:, None]) / (CORE * half).clamp(min=SMALLEST_CORE_PX)[:, None]
    distance, owner = offsets.square().sum(dim=3).min(dim=2)
    picture, cell = torch.nonzero(distance <= 1, as_tuple=True)
    owner = owner[picture, cell]

    cells_of_box = torch.zeros_like(truth[..., 0]).index_put((picture, owner), xyxy.new_ones(1), True)
    weight = cell_weight(cells_of_box[picture, owner])
    total = weight.sum().clamp(min=LEAST_WEIGHT * len(targets))

    iou, giou = overlaps(xyxy[picture, cell], truth[picture, owner])
    quality, weights = torch.zeros_like(logits), torch.ones_like(logits)
    quality[picture, cell, classes[picture, owner, 0].long()] = iou.detach()
    weights[picture, cell] = weight[:, None]
    focal = binary_cross_entropy_with_logits(logits, quality, weights, reduction="none")
    focal = focal * (logits.sigmoid() - quality).square()
    return (focal.sum() + BOX_WEIGHT * (weight * (1 - giou)).sum()) / total


def cell_weight(cells_of_box: Tensor) -> Tensor:
    """A large polyp has a hundred cells and a small one has two. The root keeps the small one heard."""
    return (16 / cells_of_box).sqrt()


def overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of paired boxes."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = _area((low[:, 2:] - high[:, :2]).clamp(min=0))
    union = _area(first[:, 2:] - first[:, :2]) + _area(second[:, 2:] - second[:, :2]) - shared
    enclosing = _area(high[:, 2:] - low[:, :2])
    return shared / union, shared / union - (enclosing - union) / enclosing


def _area(sides: Tensor) -> Tensor:
    """Not `prod`, whose gradient waits for the GPU to look for zeros."""
    return sides[:, 0] * sides[:, 1]
