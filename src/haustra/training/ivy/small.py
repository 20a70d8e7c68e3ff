"""The default network: MobileNetV4, a thin feature pyramid, and one anchor-free level."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from haustra.training.ivy.dense_loss import dense_loss
from haustra.training.ivy.network import Network, Target, gist, imagenet_backbone, normalised

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
WIDTH = 64
STRIDE_PX = 8
TYPICAL_REACH_PX = 32  # From a polyp's centre to its box's edge.


class _Depthwise(nn.Conv2d):
    """Stays in float32 on a CPU, where its bfloat16 gradient is ten times as slow."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def _pointwise(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH))


def _separable(kernel: int) -> nn.Sequential:
    depthwise = nn.Conv2d(WIDTH, WIDTH, kernel, padding=kernel // 2, groups=WIDTH, bias=False)
    return nn.Sequential(depthwise, *_pointwise(WIDTH), nn.ReLU(inplace=True))


class SmallDetector(Network):
    def __init__(self, classes: int, pretrained: bool | Path) -> None:
        super().__init__()
        self.backbone = imagenet_backbone(BACKBONE, pretrained, features_only=True, out_indices=(2, 3, 4))
        self.lateral = nn.ModuleList(map(_pointwise, self.backbone.feature_info.channels()))
        self.context = nn.Conv2d(WIDTH, WIDTH, 1)
        self.merge = nn.ModuleList(
            [_separable(3), nn.Sequential(_separable(5), _separable(5)), _separable(5)]
        )
        self.head = _separable(3)
        self.score = nn.Conv2d(WIDTH, classes, 1)
        self.reach = nn.Conv2d(WIDTH, 4, 1)
        for layer, bias in ((self.score, -math.log(99)), (self.reach, 0.0)):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.get_parameter("bias"), bias)
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.__class__ = _Depthwise
        for module in self._stem():
            module.requires_grad_(False)

    def _stem(self) -> list[nn.Module]:
        """The layers up to stride 4. They are frozen: their gradients take a quarter of a step's time."""
        return [self.backbone.conv_stem, self.backbone.bn1, self.backbone.blocks[0]]

    def train(self, mode: bool = True) -> "SmallDetector":
        super().train(mode)
        for module in self._stem():
            module.eval()
        return self

    def _pyramid(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The features at stride 8, and at the top of the pyramid."""
        fine, middle, coarse = (lateral(level) for lateral, level in zip(self.lateral, maps, strict=True))
        top = self.merge[2](coarse + self.context(functional.adaptive_avg_pool2d(coarse, 1)))
        middle = self.merge[1](middle + functional.interpolate(top, scale_factor=2.0))
        return self.merge[0](fine + functional.interpolate(middle, scale_factor=2.0)), top

    def _cells(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's centre (n, 2), box (batch, n, 4) and logits (batch, n, classes), in pixels."""
        features = self.head(features)
        with torch.autocast(features.device.type, enabled=False):
            features = features.float()
            logits, reach = (layer(features).flatten(2).transpose(1, 2) for layer in (self.score, self.reach))
        rows, columns = (torch.arange(side, device=features.device) + 0.5 for side in features.shape[2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2).flatten(0, 1) * STRIDE_PX
        outwards = torch.tensor([-1.0, -1, 1, 1], device=features.device) * TYPICAL_REACH_PX
        return centres, centres.repeat(1, 2) + reach.clamp(max=4).exp() * outwards, logits

    def forward(self, pictures: Tensor, targets: Sequence[Target]) -> tuple[Tensor, Tensor]:
        features, top = self._pyramid(self.backbone(normalised(pictures)))
        return dense_loss(*self._cells(features[: len(targets)]), targets), top[len(targets) :]

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps = self.backbone(normalised(pictures))
        _, xyxy, logits = self._cells(self._pyramid(maps)[0])
        return xyxy / pictures.shape[1], logits.sigmoid(), gist(maps[:2])

    def with_classes(self, state: dict[str, Tensor], sources: list[int]) -> dict[str, Tensor]:
        return state | {name: state[name][sources] for name in ("score.weight", "score.bias")}
