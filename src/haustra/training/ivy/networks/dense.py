"""What our two networks share: one anchor-free level, in which every cell gives a box and its scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from haustra.training.ivy.losses.dense import dense_loss
from haustra.training.ivy.networks.base import GroundTruth, Network, normalised
from haustra.training.ivy.networks.layers import WIDTH, separable

TYPICAL_REACH_PX = 32  # From a polyp's centre to its box's edge.


@dataclass(frozen=True)
class Maps:
    cells: Tensor
    """The features that the boxes come from."""
    top: Tensor
    """The deepest ones."""
    inner: tuple[Tensor, ...] = ()
    """Those that a teacher's features are predicted from: some at stride 16, then one at stride 32."""


class DenseDetector(Network):
    def __init__(self, classes: int, stride_px: int) -> None:
        super().__init__()
        self.stride_px = stride_px
        self.head = separable(3)
        self.score = nn.Conv2d(WIDTH, classes, 1)
        self.reach = nn.Conv2d(WIDTH, 4, 1)
        for layer, bias in ((self.score, -math.log(99)), (self.reach, 0.0)):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.get_parameter("bias"), bias)

    def features(self, pictures: Tensor) -> Maps:
        """From normalised pictures."""
        raise NotImplementedError

    def _cells(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's centre (n, 2), box (batch, n, 4) and logits (batch, n, classes), in pixels."""
        features = self.head(features)
        with torch.autocast(features.device.type, enabled=False):
            features = features.float()
            logits, reach = (layer(features).flatten(2).transpose(1, 2) for layer in (self.score, self.reach))
        rows, columns = (torch.arange(side, device=features.device) + 0.5 for side in features.shape[2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2).flatten(0, 1)
        centres = centres * self.stride_px
        outwards = torch.tensor([-1.0, -1, 1, 1], device=features.device) * TYPICAL_REACH_PX
        return centres, centres.repeat(1, 2) + reach.clamp(max=4).exp() * outwards, logits

    def loss(self, maps: Maps, targets: Sequence[GroundTruth]) -> Tensor:
        return dense_loss(*self._cells(maps.cells[: len(targets)]), targets)

    def forward(self, pictures: Tensor, targets: Sequence[GroundTruth]) -> tuple[Tensor, Tensor]:
        maps = self.features(normalised(pictures))
        return self.loss(maps, targets), maps.top[len(targets) :]

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.features(normalised(pictures))
        _, xyxy, logits = self._cells(maps.cells)
        return xyxy / pictures.shape[1], logits.sigmoid()

    def with_classes(self, state: dict[str, Tensor], sources: list[int]) -> dict[str, Tensor]:
        return state | {name: state[name][sources] for name in ("score.weight", "score.bias")}
