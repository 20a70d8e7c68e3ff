"""What the training loop asks of a network."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

# ImageNet's. One pair for all colours is several times as fast as three.
PIXEL_MEAN, PIXEL_SPREAD = 114, 57.6
PRETRAINED_PART = "backbone"  # The attribute under which every network holds it.


@dataclass(frozen=True)
class GroundTruth:
    xyxy: Tensor
    """(boxes, 4), in pixels."""
    classes: Tensor
    hints: Tensor | None = None

    def to(self, device: torch.device) -> "GroundTruth":
        hints = None if self.hints is None else self.hints.to(device)
        return GroundTruth(self.xyxy.to(device), self.classes.to(device), hints)


class Network(nn.Module):
    """Pictures are (batch, height, width, 3) RGB bytes."""

    def forward(self, pictures: Tensor, targets: Sequence[GroundTruth]) -> tuple[Tensor, Tensor]:
        """The detection loss of the first `len(targets)` pictures, and TCR's feature map of the rest."""
        raise NotImplementedError

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes (batch, n, 4) as fractions of the picture, and scores (batch, n, classes)."""
        raise NotImplementedError

    def kept(self) -> "Network":
        """Without the parts that only training needs."""
        return self

    def with_classes(self, state: dict[str, Tensor], sources: list[int]) -> dict[str, Tensor]:
        """Another such network's `state`, in which class `i` is a copy of its class `sources[i]`."""
        raise NotImplementedError


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 where the hardware has it; elsewhere it would be emulated, and slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def imagenet_backbone(name: str, pretrained: bool | Path, **options: Any) -> Any:
    """A timm model, with random weights, the hub's, or a local file's."""
    source = {"file": str(pretrained)} if isinstance(pretrained, Path) else None
    return timm.create_model(name, pretrained=bool(pretrained), pretrained_cfg_overlay=source, **options)


def normalised(pictures: Tensor) -> Tensor:
    return ((pictures.float() - PIXEL_MEAN) / PIXEL_SPREAD).permute(0, 3, 1, 2)
