"""The default network: MobileNetV4 and a thin feature pyramid."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from haustra.training.ivy.dense import WIDTH, DenseDetector, Maps, pointwise, separable, speed_up_depthwise
from haustra.training.ivy.network import gist, imagenet_backbone

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


class SmallDetector(DenseDetector):
    def __init__(self, classes: int, pretrained: bool | Path) -> None:
        super().__init__(classes, stride_px=8)
        self.backbone = imagenet_backbone(BACKBONE, pretrained, features_only=True, out_indices=(2, 3, 4))
        channels = self.backbone.feature_info.channels()
        self.inner_channels = channels[1] + WIDTH, channels[2]
        self.lateral = nn.ModuleList(map(pointwise, channels))
        self.context = nn.Conv2d(WIDTH, WIDTH, 1)
        self.merge = nn.ModuleList([separable(3), nn.Sequential(separable(5), separable(5)), separable(5)])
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
        top = self.merge[2](coarse + self.context(functional.adaptive_avg_pool2d(coarse, 1)))
        middle = self.merge[1](middle + functional.interpolate(top, scale_factor=2.0))
        cells = self.merge[0](fine + functional.interpolate(middle, scale_factor=2.0))
        return Maps(cells, top, gist(maps[:2]), (maps[1], middle, maps[2]))
