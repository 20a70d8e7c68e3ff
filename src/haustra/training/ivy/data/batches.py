"""One step's pictures. They depend on the seed and the step alone, so a resumed run sees the same ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from haustra.training.ivy.data.augment import Augmented, flipped, moved, photometric, tiled
from haustra.training.ivy.data.distractors import with_distractors
from haustra.training.ivy.data.instruments import insert
from haustra.training.ivy.data.mixup import mixup_det
from haustra.training.ivy.data.samples import Sample, TrainingSamples, resized
from haustra.training.ivy.networks.base import GroundTruth
from haustra.training.ivy.recipes import Recipe

INVISIBLE_WEIGHT = 0.5 / 255  # A frame with less weight changes no pixel.
INSTRUMENT_FRACTION = 0.2
CLOSE_UP = (0.9, 2.5)  # The zoom of views that only a teacher labels.
VIDEO_FRACTION = 0.3  # Of those views.


class Batch(NamedTuple):
    pictures: torch.Tensor
    """Those with a target, those for a teacher to label, then the triplets' frames: all the first ones, the
    middle ones, the last ones."""
    targets: list[GroundTruth]
    triplets: int


@dataclass(frozen=True)
class Batches:
    data: TrainingSamples
    recipe: Recipe
    steps: int
    seed: int
    rank: int = 0
    processes: int = 1

    def draw(self, step: int, hardness: np.ndarray) -> Batch:
        """This process's share of a step. `hardness` is the highest score in each clear frame."""
        data, recipe = self.data, self.recipe
        random = np.random.default_rng([self.seed, step, self.rank])
        size = recipe.size_at(step, self.steps)
        labelled = [self._mixed(self._tiled(still, size, random), random) for still in self._stills(step)]
        if data.clear_frames and recipe.clear_per_step:
            odds = hardness + hardness.mean() + 1e-6  # Half of the draws go by hardness.
            chosen = random.choice(len(odds), self._share(recipe.clear_per_step), p=odds / odds.sum())
            labelled += [self.shown(data.clear_frames[index], size, random) for index in chosen]
        pictures = [picture.rgb for picture in labelled]
        pictures += [self._unlabelled(size, random) for _ in range(self._share(recipe.unlabelled_per_step))]
        triplets = self._share(recipe.triplets_per_step) if data.triplets and recipe.gamma else 0
        if triplets:
            chosen = random.integers(len(data.triplets), size=triplets)
            frames = [data.triplets[index][place] for place in range(3) for index in chosen]
            pictures += [resized(frame, size) for frame in frames]
        targets = [GroundTruth(picture.xyxy.astype(np.float32), picture.classes) for picture in labelled]
        return Batch(torch.from_numpy(np.stack(pictures)), targets, triplets)

    def shown(self, sample: Sample, size: int, random: np.random.Generator) -> Augmented:
        recipe, instruments = self.recipe, self.data.instruments
        picture = (moved if recipe.like_video else flipped)(sample, size, random)
        if recipe.distractors:
            picture = with_distractors(picture, random)
        if instruments and random.random() < INSTRUMENT_FRACTION:
            insert(picture, instruments[int(random.integers(len(instruments)))], random)
        return photometric(picture, random) if recipe.like_video else picture

    def _share(self, count: int) -> int:
        return -(-count // self.processes)

    def _stills(self, step: int) -> list[Sample]:
        """Every still once an epoch, in a new order each time."""
        stills, count = self.data.stills, self._share(self.recipe.stills_per_step)
        epochs, places = np.divmod(
            (step * self.processes + self.rank) * count + np.arange(count), len(stills)
        )
        orders = {e: np.random.default_rng([self.seed, e]).permutation(len(stills)) for e in set(epochs)}
        return [stills[orders[epoch][place]] for epoch, place in zip(epochs, places, strict=True)]

    def _any_still(self, random: np.random.Generator) -> Sample:
        return self.data.stills[int(random.integers(len(self.data.stills)))]

    def _tiled(self, still: Sample, size: int, random: np.random.Generator) -> Augmented:
        """Now and then with three others, which makes their polyps small."""
        if random.random() >= self.recipe.mosaic_fraction:
            return self.shown(still, size, random)
        four = [still, *(self._any_still(random) for _ in range(3))]
        return tiled([self.shown(each, size // 2, random) for each in four])

    def _mixed(self, still: Augmented, random: np.random.Generator) -> Augmented:
        frames = self.data.clear_frames
        weight = self.recipe.mixup.draw(random) if self.recipe.mixup and frames else 0.0
        if weight < INVISIBLE_WEIGHT:
            return still
        frame = self.shown(frames[int(random.integers(len(frames)))], len(still.rgb), random)
        return replace(still, rgb=mixup_det(still.rgb, frame.rgb, weight))

    def _unlabelled(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Any part of a still or a frame, half of the time blended with another: new to the teacher too."""
        views, triplets = [], self.data.triplets
        for _ in range(random.integers(1, 3)):
            sample = self._any_still(random)
            if triplets and random.random() < VIDEO_FRACTION:
                sample = triplets[int(random.integers(len(triplets)))][int(random.integers(3))]
            views.append(moved(Sample(sample.jpeg), size, random, CLOSE_UP))
        blend = mixup_det(views[0].rgb, views[-1].rgb, random.random())
        return photometric(replace(views[0], rgb=blend), random).rgb
