"""Everything that differs between two ways of training. The loop, MixupDet and TCR are shared."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from haustra.errors import HaustraError
from haustra.training.ivy.data.mixup import Discrete, Mixup
from haustra.training.ivy.export.int8 import quantize_convolutions, quantize_products
from haustra.training.ivy.networks.base import Network
from haustra.training.ivy.networks.large import LargeDetector
from haustra.training.ivy.networks.small import SmallDetector

MIXUP = Discrete(c=0.5, p=0.2)  # The paper's best, and its γ (Table 1).
GAMMA = 0.01
TUNING_RATE = 0.25  # A higher one makes a model forget other hospitals.


@dataclass(frozen=True)
class Recipe:
    name: str
    network: Callable[[int, bool | Path], Network]
    """From the number of classes, and whether (or from which file) to load an ImageNet backbone."""
    size_px: int
    early_size_px: int
    """The first 70% of the steps see this size, which is faster if it is smaller."""
    like_video: bool
    """Whether pictures are moved, relit and blurred. Otherwise they are only flipped."""
    stills_per_step: int
    clear_per_step: int
    """Polyp-free frames shown as they are, the likeliest false alarms most often."""
    triplets_per_step: int
    epochs: int
    tuning_epochs: int
    optimiser: Callable[[list[dict[str, Any]]], torch.optim.Optimizer]
    """From groups of weights, each with its `weight_decay`."""
    weight_decay: Callable[[torch.nn.Parameter], float]
    learning_rate: float
    backbone_pace: float
    """The backbone's fraction of that rate. A slow one keeps more of its pretraining."""
    schedule: Callable[[float], float]
    """The fraction of the learning rate, from the fraction of the steps done."""
    average_over: float
    """The weights that are kept are a moving average over this fraction of the steps."""
    to_int8: Callable[[Path, Sequence[np.ndarray], Path], None] | None
    most_rounds: int = 12
    """A round starts by mining the clear frames, and ends with a point on the curves."""
    mixup: Mixup | None = None
    gamma: float = 0.0
    """TCR's weight."""
    distractors: bool = False
    mosaic_fraction: float = 0.0

    def for_tuning(self) -> "Recipe":
        """For going on from a trained model."""
        return replace(
            self,
            epochs=self.tuning_epochs,
            distractors=self.like_video,
            learning_rate=self.learning_rate * TUNING_RATE,
            early_size_px=self.size_px,
        )

    def steps_for(self, stills: int) -> int:
        return math.ceil(self.epochs * stills / self.stills_per_step)

    @property
    def stored_px(self) -> int:
        """Pictures are kept a little larger than they are shown, for zooming in."""
        return self.size_px * 5 // 4


DEFAULT = Recipe(
    name="default",
    network=SmallDetector,
    size_px=256,
    early_size_px=192,
    like_video=True,
    stills_per_step=16,
    clear_per_step=3,
    triplets_per_step=1,
    epochs=80,
    tuning_epochs=25,
    optimiser=lambda groups: torch.optim.AdamW(groups, fused=True),
    weight_decay=lambda weight: 0.05 * (weight.ndim > 1),
    learning_rate=1.5e-3,
    backbone_pace=0.1,
    schedule=lambda done: min(done / 0.03, 0.51 + 0.49 * math.cos(math.pi * done)),
    average_over=0.08,
    to_int8=quantize_convolutions,
    gamma=0.5,  # Chosen on validation, where MixupDet added nothing to it: see docs/results.md.
)

LARGE = replace(
    DEFAULT,
    name="large",
    network=LargeDetector,
    size_px=224,
    early_size_px=168,
    distractors=True,
    mosaic_fraction=0.15,
    stills_per_step=8,
    clear_per_step=2,
    epochs=8,
    tuning_epochs=8,
    learning_rate=7e-4,
    backbone_pace=0.06,
    to_int8=quantize_products,
    most_rounds=4,
    gamma=0.0,
)


def _paper_network(classes: int, pretrained: bool | Path) -> Network:
    from haustra.training.ivy.networks.faster_rcnn import PaperDetector

    return PaperDetector(classes, pretrained)


def _paper_schedule(done: float) -> float:
    """Tenfold drops after 16 and 22 of 26 epochs. The paper names no warm-up; we add the usual one."""
    return min(done / 0.06, 1.0) * 0.1 ** ((done >= 16 / 26) + (done >= 22 / 26))


PAPER = Recipe(
    name="paper",
    network=_paper_network,
    size_px=640,
    early_size_px=640,
    like_video=False,
    stills_per_step=8,
    clear_per_step=0,
    triplets_per_step=4,
    epochs=26,
    tuning_epochs=26,
    optimiser=lambda groups: torch.optim.SGD(groups, momentum=0.9),
    weight_decay=lambda weight: 1e-4,
    learning_rate=1e-2,
    backbone_pace=1.0,
    schedule=_paper_schedule,
    average_over=0.0,
    to_int8=None,
    mixup=MIXUP,
    gamma=GAMMA,
)


def recipe_named(name: str) -> Recipe:
    recipes = {recipe.name: recipe for recipe in (DEFAULT, LARGE, PAPER)}
    if name not in recipes:
        raise HaustraError(f"There is no recipe {name!r}. Choose from: {', '.join(recipes)}.")
    return recipes[name]
