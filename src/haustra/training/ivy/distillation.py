"""Distillation: the small network learns to answer as a large one does, on the very same pictures.

A box says little about an image, and nothing about stool, bubbles or folds. The teacher gives a score, a box
and features (as in FitNets) for every part of every view, also of those that nobody labelled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

from haustra.runtime.model import Model
from haustra.training.ivy.data.samples import Sample, resized
from haustra.training.ivy.losses.dense import dense_loss
from haustra.training.ivy.losses.taught import taught_loss
from haustra.training.ivy.networks.base import GroundTruth, Network, mixed_precision, normalised
from haustra.training.ivy.networks.large import LargeDetector
from haustra.training.ivy.networks.small import SmallDetector
from haustra.training.ivy.networks.weights import inherit
from haustra.training.ivy.recipes import recipe_named

DISTILLED_CHANNELS = 96
FEATURE_WEIGHT = 8.0
AXES_FROM_PICTURES = 400
PICTURES_AT_ONCE = 16


@dataclass(frozen=True)
class Lesson:
    """What the teacher saw. Each is a map: (pictures, channels, rows, columns)."""

    xyxy: Tensor
    """As fractions of the picture."""
    scores: Tensor
    """Of the likeliest class."""
    features: Tensor


Teacher = Callable[[Tensor], Lesson]
"""From normalised pictures of any size. As a function, it stays out of the student's checkpoint."""


@torch.no_grad()
def load_teacher(model: Model, samples: Sequence[Sample], device: torch.device) -> Teacher:
    """`samples` show which of its features vary most."""
    names, size_px = model.info.class_names, model.info.size_px
    network = recipe_named(model.info.recipe).network(len(names), False)
    assert isinstance(network, LargeDetector)
    inherit(network, model, names).to(device).eval()

    def features(few: np.ndarray) -> Tensor:
        pictures = torch.from_numpy(np.stack([resized(samples[index], size_px) for index in few]))
        with mixed_precision(device):
            return network.features(normalised(pictures.to(device))).top.float()

    chosen = np.random.default_rng(0).permutation(len(samples))[:AXES_FROM_PICTURES]
    parts = np.split(chosen, range(PICTURES_AT_ONCE, len(chosen), PICTURES_AT_ONCE))
    projection = Projection(torch.cat([features(few) for few in parts]))

    @torch.no_grad()
    def teach(pictures: Tensor) -> Lesson:
        maps = network.features(interpolate(pictures, size_px, mode="bilinear"))
        _, xyxy, logits = network.cells(maps.cells)
        grid = maps.cells.shape[2:]
        scores = logits.amax(dim=2).sigmoid().unflatten(1, grid)[:, None]
        return Lesson(xyxy.mT.unflatten(2, grid) / size_px, scores, projection(maps.top))

    return teach


class Projection:
    """Onto the features' principal axes. Half whitened, so that the first few do not drown the rest."""

    def __init__(self, features: Tensor) -> None:
        self.mean = features.mean(dim=0)  # For each place, since a transformer's features also hold that.
        columns = (features - self.mean).transpose(0, 1).flatten(1)
        variances, axes = (part[..., -DISTILLED_CHANNELS:] for part in torch.linalg.eigh(columns.cov()))
        variances = variances.clamp(min=1e-4 * variances.max())
        self.axes = axes / variances**0.25 / variances.sqrt().mean().sqrt()

    def __call__(self, features: Tensor) -> Tensor:
        return torch.einsum("bcyx,ck->bkyx", features - self.mean, self.axes).float()


class Student(Network):
    """A small network, with two more layers that predict the teacher's features in training."""

    def __init__(self, detector: SmallDetector, teacher: Teacher) -> None:
        super().__init__()
        self.detector, self.teacher = detector, teacher
        middle, coarse = detector.inner_channels
        self.from_middle = nn.Conv2d(middle, DISTILLED_CHANNELS, 1)
        self.from_coarse = nn.Conv2d(coarse, 4 * DISTILLED_CHANNELS, 1)
        for layer in (self.from_middle, self.from_coarse):
            nn.init.normal_(layer.weight, std=0.002)

    def forward(self, pictures: Tensor, targets: Sequence[GroundTruth]) -> tuple[Tensor, Tensor]:
        images, count = normalised(pictures), len(targets)
        lesson, maps = self.teacher(images), self.detector.features(images)
        *middle, coarse = maps.inner
        guess = self.from_middle(torch.cat(middle, dim=1)) + pixel_shuffle(self.from_coarse(coarse), 2)
        error = guess.float() - interpolate(lesson.features, guess.shape[2:], mode="bilinear")
        centres, xyxy, logits = self.detector.cells(maps.cells)
        # The nearest cell, since blending would flatten a small polyp's peak.
        their_xyxy, their_scores = (
            interpolate(each, maps.cells.shape[2:], mode="nearest-exact").flatten(2).mT
            for each in (lesson.xyxy * images.shape[2], lesson.scores)
        )
        loss = FEATURE_WEIGHT * error.square().mean()
        loss = loss + taught_loss(xyxy, logits.amax(dim=2), their_xyxy, their_scores[..., 0])
        return loss + dense_loss(centres, xyxy[:count], logits[:count], targets), maps.top[count:]

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        return self.detector.predict(pictures)

    def kept(self) -> Network:
        return self.detector
