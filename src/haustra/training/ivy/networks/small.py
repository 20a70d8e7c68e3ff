"""The default network: MobileNetV4 and a feature pyramid with attention."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from haustra.training.ivy.networks.base import imagenet_backbone
from haustra.training.ivy.networks.dense import DenseDetector, Maps
from haustra.training.ivy.networks.layers import (
    Attention,
    Bottleneck,
    pointwise,
    separable,
    speed_up_depthwise,
)

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
DEEP_WIDTH = 128  # At strides 16 and 32, where cells are few and width costs little.


class SmallDetector(DenseDetector):
    def __init__(self, classes: int, pretrained: bool | Path) -> None:
        super().__init__(classes, stride_px=8)
        self.backbone = imagenet_backbone(BACKBONE, pretrained, features_only=True, out_indices=(2, 3, 4))
        fine, middle, coarse = self.backbone.feature_info.channels()
        self.inner_channels = middle + DEEP_WIDTH, coarse
        self.lateral = nn.ModuleList(
            [pointwise(fine), pointwise(middle, DEEP_WIDTH), pointwise(coarse, DEEP_WIDTH)]
        )
        self.at_32 = _stage(Bottleneck, Attention, Bottleneck)
        self.at_16 = _stage(Bottleneck, Attention, Bottleneck, Bottleneck)
        self.narrow = pointwise(DEEP_WIDTH)
        self.at_8 = separable(3)
        speed_up_depthwise(self.backbone)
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

    def features(self, pictures: Tensor) -> Maps:
        maps = self.backbone(pictures)
        fine, middle, coarse = (lateral(level) for lateral, level in zip(self.lateral, maps, strict=True))
        top = self.at_32(coarse)
        middle = self.at_16(middle + functional.interpolate(top, scale_factor=2.0))
        cells = self.at_8(fine + functional.interpolate(self.narrow(middle), scale_factor=2.0))
        return Maps(cells, top, (maps[1], middle, maps[2]))


def _stage(*kinds: type[Bottleneck | Attention]) -> nn.Sequential:
    return nn.Sequential(*(kind(DEEP_WIDTH) for kind in kinds))
