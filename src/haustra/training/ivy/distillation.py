"""Distillation: the small network also learns to predict what a large one sees in each part of a picture.

A box says little about an image, and nothing about stool, bubbles or folds. The teacher looks at each image
once, before training. Its features ("hints", as in FitNets) then move with the image, so no step waits.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from haustra.progress import progress
from haustra.runtime.model import Model
from haustra.training.ivy.data.samples import Sample, TrainingSamples, resized
from haustra.training.ivy.networks.base import GroundTruth, Network, mixed_precision, normalised
from haustra.training.ivy.networks.large import LargeDetector
from haustra.training.ivy.networks.small import SmallDetector
from haustra.training.ivy.networks.weights import inherit

DISTILLED_CHANNELS = 64
DISTILLATION_WEIGHT = 8.0
AXES_FROM_PICTURES = 600
PICTURES_AT_ONCE = 8


@torch.no_grad()
def with_hints(data: TrainingSamples, model: Model, device: torch.device) -> TrainingSamples:
    samples = [*data.stills, *data.clear_frames]
    teacher, size_px = LargeDetector(1, False), model.info.size_px
    inherit(teacher, model, model.info.class_names[:1]).to(device).eval()
    order = np.random.default_rng(0).permutation(len(samples))  # The axes come from a fair part.
    with progress("Asking the teacher", len(samples)) as advance:

        def features_of(indices: np.ndarray) -> Tensor:
            seen = []
            for few in _parts(indices, PICTURES_AT_ONCE):
                seen.append(_look(teacher, [samples[index] for index in few], size_px, device))
                advance(len(few))
            return torch.cat(seen)

        projection = None
        for part in _parts(order, AXES_FROM_PICTURES):
            features = features_of(part)
            projection = projection or Projection(features)
            for index, hints in zip(part, projection(features), strict=True):
                samples[index] = replace(samples[index], hints=hints)
    return replace(data, stills=samples[: len(data.stills)], clear_frames=samples[len(data.stills) :])


def _parts(indices: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(indices, range(size, len(indices), size))


def _look(teacher: LargeDetector, samples: Sequence[Sample], size_px: int, device: torch.device) -> Tensor:
    """The mean of two views, one upside down: a transformer's features also hold their place."""
    pictures = torch.from_numpy(np.stack([resized(sample, size_px) for sample in samples])).to(device)
    with mixed_precision(device):
        top = teacher.features(normalised(torch.cat([pictures, pictures.flip(1, 2)]))).top
    upright, turned = top.float().permute(0, 2, 3, 1).cpu().chunk(2)
    return (upright + turned.flip(1, 2)) / 2


class Projection:
    """Onto the features' principal axes. Half whitened, so that the first few do not drown the rest."""

    def __init__(self, features: Tensor) -> None:
        rows = features.flatten(0, -2)
        variances, axes = (part[..., -DISTILLED_CHANNELS:] for part in torch.linalg.eigh(rows.T.cov()))
        self.mean, self.axes = rows.mean(dim=0), axes / variances**0.25 / variances.sqrt().mean().sqrt()

    def __call__(self, features: Tensor) -> np.ndarray:
        return ((features - self.mean) @ self.axes).half().numpy()


class Student(Network):
    """A small network, with two more layers that predict the teacher's features in training."""

    def __init__(self, detector: SmallDetector) -> None:
        super().__init__()
        self.detector = detector
        middle, coarse = detector.inner_channels
        self.from_middle = nn.Conv2d(middle, DISTILLED_CHANNELS, 1)
        self.from_coarse = nn.Conv2d(coarse, 4 * DISTILLED_CHANNELS, 1)
        for layer in (self.from_middle, self.from_coarse):
            nn.init.normal_(layer.weight, std=0.002)

    def forward(self, pictures: Tensor, targets: Sequence[GroundTruth]) -> tuple[Tensor, Tensor]:
        maps, count = self.detector.features(normalised(pictures)), len(targets)
        *middle, coarse = maps.inner
        guess = self.from_middle(torch.cat(middle, dim=1)) + pixel_shuffle(self.from_coarse(coarse), 2)
        hints = torch.stack([target.hints for target in targets if target.hints is not None])
        error = (guess[:count].float().permute(0, 2, 3, 1) - hints).square() * hints.any(dim=3, keepdim=True)
        return self.detector.loss(maps, targets) + DISTILLATION_WEIGHT * error.mean(), maps.top[count:]

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        return self.detector.predict(pictures)

    def kept(self) -> Network:
        return self.detector
