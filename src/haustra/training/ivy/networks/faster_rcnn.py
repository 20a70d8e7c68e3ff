"""The paper's network: Faster R-CNN on ResNet-50 and FPN, with frozen batch norm (Ivy-Net, section 3.2)."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import batch_norm, one_hot, pad
from torchvision.models import resnet50
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d

from haustra.training.ivy.networks.base import GroundTruth, Network, imagenet_backbone, normalised

BACKBONE = "resnet50.a1_in1k"
STRIDE_64 = "pool"  # torchvision's name for the top of the pyramid.
MOST_BOXES = 50


class _FrozenNorm(FrozenBatchNorm2d):
    def forward(self, features: Tensor) -> Tensor:
        """In one kernel, and in the features' own precision."""
        return batch_norm(features, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class PaperDetector(Network):
    def __init__(self, classes: int, pretrained: bool | Path) -> None:
        super().__init__()
        resnet = resnet50(norm_layer=_FrozenNorm)
        if pretrained:
            resnet.load_state_dict(imagenet_backbone(BACKBONE, pretrained).state_dict())
        for layer in (resnet.conv1, resnet.layer1):  # As in every Faster R-CNN baseline.
            layer.requires_grad_(False)
        levels = {f"layer{stage + 1}": str(stage) for stage in range(4)}
        whole = FasterRCNN(
            BackboneWithFPN(resnet, levels, [256, 512, 1024, 2048], 256),
            num_classes=classes + 1,
            rpn_post_nms_top_n_test=300,
            box_score_thresh=0.0,
            box_detections_per_img=MOST_BOXES,
        )
        self.backbone, self.rpn, self.roi_heads = whole.backbone, whole.rpn, whole.roi_heads
        self.classes = classes

    def _heads(
        self, images: Tensor, pyramid: dict[str, Tensor], targets: list[dict[str, Tensor]] | None = None
    ) -> tuple[list[dict[str, Tensor]], dict[str, Tensor]]:
        sizes = [(images.shape[2], images.shape[3])] * images.shape[0]
        proposals, proposal_losses = self.rpn(ImageList(images, sizes), pyramid, targets)
        found, losses = self.roi_heads(pyramid, proposals, sizes, targets)
        return found, losses | proposal_losses

    def forward(self, pictures: Tensor, targets: Sequence[GroundTruth]) -> tuple[Tensor, Tensor]:
        images, count = normalised(pictures), len(targets)
        stages = self.backbone.body(images)
        pyramid = self._pyramid({name: stage[:count] for name, stage in stages.items()})
        name, deepest = stages.popitem()  # The top of the pyramid needs no other.
        truth = [{"boxes": target.xyxy, "labels": target.classes + 1} for target in targets]
        with _box_precision(pictures.device):
            _, losses = self._heads(images[:count], pyramid, truth)
        return torch.stack(list(losses.values())).sum(), self._pyramid({name: deepest})[STRIDE_64][count:]

    def _pyramid(self, stages: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: level.float() for name, level in self.backbone.fpn(stages).items()}

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        images = normalised(pictures)
        pyramid = self._pyramid(self.backbone.body(images))
        with _box_precision(pictures.device):
            found, _ = self._heads(images, pyramid)

        def padded(rows: Tensor) -> Tensor:
            return pad(rows, (0, 0, 0, MOST_BOXES))[:MOST_BOXES]

        xyxy = [padded(each["boxes"] / pictures.shape[1]) for each in found]
        scores = [
            padded(one_hot(each["labels"] - 1, self.classes) * each["scores"][:, None]) for each in found
        ]
        return torch.stack(xyxy), torch.stack(scores)

    def with_classes(self, state: dict[str, Tensor], sources: list[int]) -> dict[str, Tensor]:
        rows = [0, *(source + 1 for source in sources)]  # The first is the background.
        return state | {
            name: value.unflatten(0, (-1, 4 if "bbox_pred" in name else 1))[rows].flatten(0, 1)
            for name, value in state.items()
            if name.startswith("roi_heads.box_predictor.")
        }


def _box_precision(device: torch.device) -> torch.autocast:
    """torchvision's box arithmetic follows its inputs' type, and bfloat16 cannot count pixels past 256."""
    return torch.autocast(device.type, enabled=False)
