"""One step's pictures. They depend on the seed and the step alone, so a resumed run sees the same ones."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from haustra.training.ivy.data.augment import Augmented, flipped, moved, photometric, tiled
from haustra.training.ivy.data.distractors import with_distractors
from haustra.training.ivy.data.instruments import insert
from haustra.training.ivy.data.mixup import mixup_det
from haustra.training.ivy.data.samples import Sample, TrainingSamples, resized
from haustra.training.ivy.networks.base import GroundTruth
from haustra.training.ivy.recipes import Recipe

EARLY_FRACTION = 0.7
INVISIBLE_WEIGHT = 0.5 / 255  # A frame with less weight changes no pixel.
INSTRUMENT_FRACTION = 0.2


@dataclass(frozen=True)
class Batch:
    pictures: torch.Tensor
    """Those with a target, then the triplets' frames: all the first ones, the middle ones, the last ones."""
    targets: list[GroundTruth]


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
        size = recipe.early_size_px if step < EARLY_FRACTION * self.steps else recipe.size_px
        labelled = [self._mixed(self._tiled(still, size, random), random) for still in self._stills(step)]
        if data.clear_frames and recipe.clear_per_step:
            odds = hardness + hardness.mean() + 1e-6  # Half of the draws go by hardness.
            chosen = random.choice(len(odds), self._share(recipe.clear_per_step), p=odds / odds.sum())
            labelled += [self.shown(data.clear_frames[index], size, random) for index in chosen]
        pictures = [picture.rgb for picture in labelled]
        if data.triplets and recipe.gamma:
            chosen = random.integers(len(data.triplets), size=self._share(recipe.triplets_per_step))
            frames = [data.triplets[index][place] for place in range(3) for index in chosen]
            pictures += [resized(frame, size) for frame in frames]
        return Batch(torch.from_numpy(np.stack(pictures)), list(map(_target, labelled)))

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

    def _tiled(self, still: Sample, size: int, random: np.random.Generator) -> Augmented:
        """Now and then with three others, which makes their polyps small."""
        if random.random() >= self.recipe.mosaic_fraction:
            return self.shown(still, size, random)
        four = [still, *(self.data.stills[index] for index in random.integers(len(self.data.stills), size=3))]
        return tiled([self.shown(each, size // 2, random) for each in four])

    def _mixed(self, still: Augmented, random: np.random.Generator) -> Augmented:
        frames = self.data.clear_frames
        weight = self.recipe.mixup.draw(random) if self.recipe.mixup and frames else 0.0
        if weight < INVISIBLE_WEIGHT:
            return still
        frame = self.shown(frames[int(random.integers(len(frames)))], len(still.rgb), random)
        hints = (
            None
            if still.hints is None or frame.hints is None
            else mixup_det(still.hints, frame.hints, weight)
        )
        return replace(still, rgb=mixup_det(still.rgb, frame.rgb, weight), hints=hints)


def _target(picture: Augmented) -> GroundTruth:
    hints = None if picture.hints is None else torch.from_numpy(picture.hints)
    return GroundTruth(torch.from_numpy(picture.xyxy).float(), torch.from_numpy(picture.classes), hints)
