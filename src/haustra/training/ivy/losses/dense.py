"""The default network's loss: quality focal loss on every cell, and GIoU on those near a polyp's centre."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from haustra.training.ivy.networks.base import GroundTruth

CORE = 0.5  # Cells within this fraction of a box's half-axes answer for it.
SMALLEST_CORE_PX = 7.0  # Holds at least one centre on a grid of 8 px.
BOX_WEIGHT = 2.0


def dense_loss(centres: Tensor, xyxy: Tensor, logits: Tensor, targets: Sequence[GroundTruth]) -> Tensor:
    """`centres` is (cells, 2), `xyxy` (batch, cells, 4) and `logits` (batch, cells, classes)."""
    # A far-away box in every picture gives those with no polyp something to be padded from.
    nowhere = xyxy.new_full((1, 4), -1e4)
    truth = pad_sequence([torch.cat([t.xyxy, nowhere]) for t in targets], True, padding_value=-1e4)
    classes = pad_sequence([torch.cat([t.classes, t.classes.new_zeros(1)]) for t in targets], True)

    middle, half = (truth[..., :2] + truth[..., 2:]) / 2, (truth[..., 2:] - truth[..., :2]) / 2
    offsets = (centres[None, :, None] - middle[:, None]) / (CORE * half).clamp(min=SMALLEST_CORE_PX)[:, None]
    distance, owner = offsets.square().sum(dim=3).min(dim=2)
    picture, cell = torch.nonzero(distance <= 1, as_tuple=True)
    owner = owner[picture, cell]

    # A large polyp has a hundred cells and a small one has two. The root keeps the small one heard.
    cells_of_box = torch.zeros_like(truth[..., 0]).index_put((picture, owner), xyxy.new_ones(1), True)
    weight = (16 / cells_of_box[picture, owner]).sqrt()
    total = weight.sum().clamp(min=4.0 * len(targets))

    iou, giou = _overlaps(xyxy[picture, cell], truth[picture, owner])
    quality, weights = torch.zeros_like(logits), torch.ones_like(logits)
    quality[picture, cell, classes[picture, owner]] = iou.detach()
    weights[picture, cell] = weight[:, None]
    focal = binary_cross_entropy_with_logits(logits, quality, weights, reduction="none")
    focal = focal * (logits.sigmoid() - quality).square()
    return (focal.sum() + BOX_WEIGHT * (weight * (1 - giou)).sum()) / total


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of paired boxes."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(dim=1)
    union = (first[:, 2:] - first[:, :2]).prod(dim=1) + (second[:, 2:] - second[:, :2]).prod(dim=1) - shared
    enclosing = (high[:, 2:] - low[:, :2]).prod(dim=1)
    return shared / union, shared / union - (enclosing - union) / enclosing
