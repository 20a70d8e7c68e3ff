"""The training loop, with exact resume, for any recipe, device and number of processes."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from haustra.detection.boxes import LOWEST_SCORE, Detections, distinct
from haustra.evaluation.matching import Matches
from haustra.progress import progress
from haustra.storage.files import replacing
from haustra.threads import map_ahead
from haustra.training.ivy.data.batches import Batch, Batches
from haustra.training.ivy.data.samples import Sample, resized
from haustra.training.ivy.losses.coherence import temporal_coherence
from haustra.training.ivy.networks.base import PRETRAINED_PART, Network, mixed_precision
from haustra.training.ivy.recipes import Recipe

LEAST_STEPS_PER_ROUND = 250
CHECKPOINT_EVERY_S = 30.0
LARGEST_GRADIENT = 10.0


@dataclass(frozen=True)
class CurvePoint:
    """One point on the training curves."""

    step: int
    detection_loss: float
    coherence_loss: float
    validation_ap50: float


def _groups(network: Network, recipe: Recipe) -> list[dict[str, Any]]:
    """The weights that learn, by their learning rate and decay."""
    groups = defaultdict(list)
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            pace = recipe.backbone_pace if PRETRAINED_PART in name.split(".") else 1.0
            groups[pace, recipe.weight_decay(weight)].append(weight)
    return [{"params": each, "pace": pace, "weight_decay": decay} for (pace, decay), each in groups.items()]


class Trainer:
    def __init__(self, network: Network, batches: Batches, device: torch.device, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.batches, self.recipe, self.device = batches, batches.recipe, device
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimiser = self.recipe.optimiser(_groups(network, self.recipe))
        self.step = 0
        self.hardness = np.zeros(len(batches.data.clear_frames))
        self.losses = torch.zeros(batches.steps, 2)
        self.curves: list[CurvePoint] = []
        self.waited_s = 0.0
        self._shared = DistributedDataParallel(network) if batches.processes > 1 else network
        self._averaged, self._live = (
            [value for value in module.state_dict().values() if value.is_floating_point()]
            for module in (self.average, self.network)
        )

    def run(self, validation: Sequence[Sample], on_round: Callable[[list[CurvePoint]], object]) -> None:
        """Train, going on from the checkpoint if it exists."""
        if self.checkpoint.exists():
            self._load()
        steps, saved_at = self.batches.steps, time.monotonic()
        rounds = int(np.clip(steps // LEAST_STEPS_PER_ROUND, 1, self.recipe.most_rounds))
        with progress("Training", steps, self.step) as advance:
            for start, end in pairwise(np.linspace(0, steps, rounds + 1).astype(int).tolist()):
                if self.step == start and self.recipe.clear_per_step:
                    found = self._detect(self.batches.data.clear_frames)
                    self.hardness = np.array([boxes.scores.max(initial=0.0) for boxes in found], float) ** 2
                for batch in self._drawn_ahead(end):
                    self._learn(batch)
                    if self.step == end:
                        losses = self.losses[start:end].mean(dim=0).tolist()
                        ap50 = self.validate(validation).average_precision() if validation else np.nan
                        self.curves.append(CurvePoint(end, losses[0], losses[1], ap50))
                        if not self.batches.rank:
                            on_round(self.curves)
                    if self.step == end or time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                        self._save()
                        saved_at = time.monotonic()
                    advance(1)

    def _drawn_ahead(self, end: int) -> Iterator[Batch]:
        draw = partial(self.batches.draw, hardness=self.hardness)
        asked_at = time.monotonic()
        for batch in map_ahead(draw, range(self.step, end), max(torch.get_num_threads() // 2, 1)):
            self.waited_s += time.monotonic() - asked_at
            yield batch
            asked_at = time.monotonic()

    def _learn(self, batch: Batch) -> None:
        recipe, steps = self.recipe, self.batches.steps
        torch.manual_seed(hash((self.batches.seed, self.step, self.batches.rank)))
        for group in self.optimiser.param_groups:
            group["lr"] = group["pace"] * recipe.learning_rate * recipe.schedule((self.step + 0.5) / steps)
        targets = [target.to(self.device) for target in batch.targets]
        with mixed_precision(self.device):
            detection, features = self._shared(batch.pictures.to(self.device), targets)
        coherence = temporal_coherence(*features.float().chunk(3)) if len(features) else detection * 0
        self.optimiser.zero_grad()
        (detection + recipe.gamma * coherence).backward()
        torch.nn.utils.clip_grad_norm_(self.weights, LARGEST_GRADIENT, foreach=True)
        self.optimiser.step()
        self.losses[self.step] = torch.stack([detection, coherence]).detach()
        self.step += 1
        span = max(min(recipe.average_over * steps, self.step / 4), 1)
        torch._foreach_lerp_(self._averaged, self._live, 1 / span)

    @torch.no_grad()
    def _detect(self, samples: Sequence[Sample]) -> list[Detections]:
        found, size, count = [], self.recipe.size_px, self.recipe.stills_per_step
        for start in range(0, len(samples), count):
            pictures = np.stack([resized(s, size) for s in samples[start : start + count]])
            with mixed_precision(self.device):
                xyxy, scores = self.average.predict(torch.from_numpy(pictures).to(self.device))
            pairs = zip(xyxy.float().cpu().numpy(), scores.float().cpu().numpy(), strict=True)
            found += [distinct(*pair, LOWEST_SCORE) for pair in pairs]
        return found

    def validate(self, samples: Sequence[Sample]) -> Matches:
        return Matches.of([sample.xyxy for sample in samples], self._detect(samples))

    def _save(self) -> None:
        if self.batches.rank:
            return
        state = {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "step": self.step,
            "alarm": torch.from_numpy(self.hardness),
            "losses": self.losses,
            "curves": [vars(point) for point in self.curves],
        }
        with replacing(self.checkpoint) as draft:
            torch.save(state, draft)

    def _load(self) -> None:
        state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.step, self.hardness, self.losses = state["step"], state["alarm"].numpy(), state["losses"]
        self.curves = [CurvePoint(**point) for point in state["curves"]]
