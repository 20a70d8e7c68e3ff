"""The large network: the DINOv2-small vision transformer, with four cells to a patch."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from haustra.training.ivy.networks.base import imagenet_backbone
from haustra.training.ivy.networks.dense import DenseDetector, Maps
from haustra.training.ivy.networks.layers import WIDTH, pointwise, separable

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
PATCH_PX, PATCHES = 14, 16
FROZEN_BLOCKS = 4
TAPPED_BLOCKS = (3, 7, 11)


class LargeDetector(DenseDetector):
    def __init__(self, classes: int, pretrained: bool | Path) -> None:
        super().__init__(classes, stride_px=PATCH_PX // 2)
        self.backbone = imagenet_backbone(BACKBONE, pretrained, img_size=PATCH_PX * PATCHES)
        self.lateral = pointwise(len(TAPPED_BLOCKS) * self.backbone.embed_dim, 4 * WIDTH)
        self.merge = separable(5)
        self.backbone.requires_grad_(False).blocks[FROZEN_BLOCKS:].requires_grad_(True)
        for block in self.backbone.blocks:
            block.attn.fused_attn = False  # On a CPU, the fused kernel is slow in bfloat16.

    def features(self, pictures: Tensor) -> Maps:
        vit, maps = self.backbone, []
        patches = vit.patch_embed.proj(pictures)
        grid = patches.shape[2:]
        places = functional.interpolate(_as_map(vit.pos_embed, (PATCHES, PATCHES)), grid, mode="bilinear")
        whole = (vit.cls_token + vit.pos_embed[:, :1]).expand(len(pictures), -1, -1)
        tokens = torch.cat([whole, (patches + places).flatten(2).transpose(1, 2)], dim=1)
        for number, block in enumerate(vit.blocks):
            tokens = block(tokens)
            if number in TAPPED_BLOCKS:
                maps.append(_as_map(vit.norm(tokens), grid))
        cells = functional.pixel_shuffle(self.lateral(torch.cat(maps, dim=1)), 2)
        return Maps(self.merge(cells), maps[-1])


def _as_map(tokens: Tensor, grid: tuple[int, ...]) -> Tensor:
    """The first token stands for the whole picture, and is left out."""
    return tokens[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2)
