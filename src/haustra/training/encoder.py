"""Builds the image encoder: frozen DINOv2-small, with prototypes that are fitted without gradients."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import normalize

from haustra.runtime.encoder import SIDE_PX
from haustra.simulation.camera import TILE_MM, Camera, Gaze, SimulatedPolyp
from haustra.training.ivy.data.augment import flipped, moved, photometric
from haustra.training.ivy.data.samples import Sample, to_jpeg
from haustra.training.ivy.export.graph import trace
from haustra.training.ivy.export.int8 import quantize_products
from haustra.training.ivy.networks.base import imagenet_backbone, mixed_precision, normalised
from haustra.training.ivy.networks.large import BACKBONE
from haustra.video.picture import scaled

PROTOTYPES = 512
RENDERED_VIEWS = 200


class ImageEncoder(nn.Module):
    """From (batch, side, side, 3) RGB bytes to a novelty score."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = imagenet_backbone(BACKBONE, True, img_size=SIDE_PX, num_classes=0).eval()
        for block in self.backbone.blocks:
            block.attn.fused_attn = False  # On a CPU, the fused kernel is slow in bfloat16.

    def features(self, images: Tensor) -> Tensor:
        tokens = self.backbone.forward_features(normalised(images)).float()
        return normalize(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))

    def forward(self, images: Tensor) -> Tensor:
        return 1 - (self.features(images) @ self.prototypes).amax(dim=1)

    def fit_novelty(self, inside: Iterable[np.ndarray]) -> None:
        """Novelty is the cosine distance to the nearest prototype. It needs no example of another scene."""
        centres = KMeans(PROTOTYPES, random_state=0).fit(self._features_of(inside)).cluster_centers_
        self.prototypes = normalize(torch.from_numpy(centres).float()).T

    @torch.no_grad()
    def _features_of(self, images: Iterable[np.ndarray]) -> Tensor:
        stacked = torch.from_numpy(np.stack([scaled(rgb, (SIDE_PX, SIDE_PX)) for rgb in images]))
        with mixed_precision(torch.device("cpu")):
            return torch.cat([self.features(batch) for batch in stacked.split(32)])


def write_encoder(stills: Sequence[Sample], frames: Sequence[Sample], path: Path) -> None:
    """All are from inside the body."""
    random, encoder = np.random.default_rng(0), ImageEncoder()
    inside = chain(stills[::2], frames, frames, _rendered_colons(random))
    encoder.fit_novelty(
        photometric(moved(sample, 2 * SIDE_PX, random), random).rgb
        if random.random() < 0.5
        else flipped(sample, 2 * SIDE_PX, random).rgb
        for sample in inside
    )
    trace(encoder, torch.zeros(1, SIDE_PX, SIDE_PX, 3, dtype=torch.uint8), path, "image", ["novelty"])
    quantize_products(path, (), path)


def _rendered_colons(random: np.random.Generator) -> Iterator[Sample]:
    """A phantom's or a simulator's smooth walls are no secret either."""
    camera = Camera(
        TILE_MM, [SimulatedPolyp(TILE_MM * place, 9 * place) for place in (0.2, 0.5, 0.8)], seed=1
    )
    for _ in range(RENDERED_VIEWS):
        rgb = camera.render(Gaze(*random.uniform(0, [TILE_MM, 7, 0.6])))
        yield Sample(to_jpeg(cv2.resize(rgb, (320, 320))))
