"""How far the dense network's scores and boxes lie from a teacher's."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from haustra.training.ivy.losses.dense import BOX_WEIGHT, CORE, LEAST_WEIGHT, cell_weight, overlaps

CELL_PX = 8


def taught_loss(xyxy: Tensor, logits: Tensor, their_xyxy: Tensor, their_scores: Tensor) -> Tensor:
    """Boxes are (batch, cells, 4) in pixels; the others are (batch, cells)."""
    core = CORE * (their_xyxy[..., 2:] - their_xyxy[..., :2]) / CELL_PX
    on_polyp = cell_weight((torch.pi / 4 * core[..., 0] * core[..., 1]).clamp(min=2))
    weight = torch.lerp(torch.ones_like(on_polyp), on_polyp, (2 * their_scores).clamp(max=1))
    # A milder focus than the labels' loss has: the teacher's doubts are worth learning too.
    weight = weight * (logits.detach().sigmoid() - their_scores).abs()
    scoring = binary_cross_entropy_with_logits(logits, their_scores, weight, reduction="sum")
    sure = 2 * on_polyp * their_scores.square()  # A polyp's usual score is 0.7.
    _, giou = overlaps(xyxy.flatten(0, 1), their_xyxy.flatten(0, 1))
    boxing = (sure.flatten() * (1 - giou)).sum()
    return (scoring + BOX_WEIGHT * boxing) / sure.sum().clamp(min=LEAST_WEIGHT * len(xyxy))
