"""Drawn scenes that are not the colon, for learning which frames to blank.

Overlapping shapes of all sizes (the "dead leaves" model) have the edges and statistics of photographs. They
stand in for rooms and faces, of which no unit should have to collect pictures.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import cv2
import numpy as np
import torch
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from haustra.simulation.camera import TILE_MM, Camera, Gaze, Polyp
from haustra.training.ivy.augment import flipped, like_video
from haustra.training.ivy.samples import Sample, packed
from haustra.video.field import disc

BLANKED_SHARE = 0.004  # Of the colon pictures, spoilt ones included.
Gist = Callable[[np.ndarray], np.ndarray]

SKIN_TONES = np.array([[240, 200, 175], [224, 172, 140], [190, 135, 100], [140, 90, 62], [85, 55, 40]])


def other_scene(size: int, random: np.random.Generator) -> np.ndarray:
    greys = random.uniform(10, 245, (4, 1)) + random.normal(0, 10, (4, 3))
    skins = SKIN_TONES[random.integers(len(SKIN_TONES), size=random.integers(6))]
    palette = np.vstack([greys, skins, random.uniform(0, 255, (random.integers(4), 3))])
    rgb = np.full((size, size, 3), palette[random.integers(len(palette))].clip(0, 255), np.uint8)
    for radius in np.sort(size * 0.02 * 25 ** random.random(random.integers(8, 90)) ** 2)[::-1]:
        colour = (palette[random.integers(len(palette))] * random.uniform(0.7, 1.15)).clip(0, 255).tolist()
        shape = (random.uniform(0, size, 2), radius * random.uniform(0.1, 2, 2), random.uniform(0, 180))
        kind = random.random()
        if kind < 0.55:
            cv2.ellipse(rgb, shape, colour, -1, cv2.LINE_AA)
        elif kind < 0.93:
            cv2.fillConvexPoly(rgb, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
        else:
            word = "".join(map(chr, random.integers(48, 123, 10)))
            cv2.putText(rgb, word, shape[0].astype(int), cv2.FONT_HERSHEY_SIMPLEX, size / 500, colour)
        if random.random() < 0.05:  # What lies behind is out of focus.
            rgb = cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.5, 3))
    shading = sum(
        cv2.resize(random.normal(0, random.uniform(0, 0.12), (cells, cells)), (size, size), None, 0, 0, 2)
        for cells in (4, 12, 40)
    )
    return (rgb * np.exp(shading)[..., None]).clip(0, 255).astype(np.uint8)


class SceneProbe(nn.Module):
    """Positive for a gist that is not the colon's.

    It adds two signs, since each alone lets people through: how like a drawn scene the gist is, by logistic
    regression, and how far it lies from the colon's, by Mahalanobis distance.
    """

    def __init__(self, colon: Tensor, others: Tensor) -> None:
        super().__init__()
        seen, unseen = colon[::2], colon[1::2]  # A distance looks too short on the gists that defined it.
        self.mean, self.spread = seen.mean(dim=0), torch.cat([colon, others]).std(dim=0) + 1e-3
        scaled = (torch.cat([seen, others]) - self.mean) / self.spread
        is_other = np.arange(len(scaled)) >= len(seen)
        self.direction = torch.tensor(LogisticRegression(C=0.005).fit(scaled, is_other).coef_.T).float()
        precision = LedoitWolf().fit(scaled[: len(seen)].double()).precision_
        self.whitening = torch.linalg.cholesky(torch.from_numpy(precision)).float()
        self.weights = 1 / self._signs(unseen).std(dim=0)[:, None]
        self.limit = (self._signs(unseen) @ self.weights).quantile(1 - BLANKED_SHARE)

    def spare(self, colon: Tensor) -> None:
        """Raise the limit if it would blank too many of these, which come from other patients."""
        self.limit += self(colon).quantile(1 - BLANKED_SHARE).clamp(min=0)

    def _signs(self, gists: Tensor) -> Tensor:
        scaled = (gists - self.mean) / self.spread
        distance = (scaled @ self.whitening).square().sum(dim=1, keepdim=True)
        return torch.cat([scaled @ self.direction, distance.log()], dim=1)

    def forward(self, gists: Tensor) -> Tensor:
        return self._signs(gists) @ self.weights - self.limit


def fit_scene_probe(gist: Gist, colon: Sequence[Sample], size: int, count: int, seed: int) -> SceneProbe:
    """From `count` pictures of the colon, and half as many drawn scenes."""
    random = np.random.default_rng(seed)
    field = cv2.resize(disc(64)[6:-6, 6:-6], (size, size))[..., None]
    others = (Sample(packed(other_scene(size, random) * (field if n % 3 else 1))) for n in range(count // 2))
    real = (colon[index] for index in random.integers(len(colon), size=count - count // 20))
    inside = _gists(gist, chain(real, _drawn_colons(count // 20, random)), size, random)
    return SceneProbe(inside[random.permutation(count)], _gists(gist, others, size, random))


def _drawn_colons(count: int, random: np.random.Generator) -> Iterator[Sample]:
    """A phantom's or a simulator's smooth walls are no secret either."""
    camera = Camera(TILE_MM, [Polyp(TILE_MM / 2, 0.0)], seed=int(random.integers(1, 2**31)))
    for _ in range(count):
        yield Sample(
            packed(cv2.resize(camera.render(Gaze(*random.uniform(0, [TILE_MM, 7, 0.6]))), (320, 320)))
        )


def _gists(gist: Gist, samples: Iterator[Sample], size: int, random: np.random.Generator) -> Tensor:
    """Half of the pictures are spoilt as video spoils them, so that blur alone tells nothing."""
    gists = []
    for number, sample in enumerate(samples):
        rgb = (like_video if number % 2 else flipped)(sample, size, random).rgb
        gists.append(gist(_torn(rgb, random) if number % 8 == 0 else rgb))
    return torch.from_numpy(np.stack(gists))


def _torn(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Fast motion on an older processor: colours taken in turn, combed fields, and a late exposure."""
    side = len(rgb)
    fringe, comb = np.rint(random.normal(0, side / 60, (2, 2))).astype(int)
    rgb = np.dstack([np.roll(rgb[..., colour], (colour - 1) * fringe, axis=(0, 1)) for colour in range(3)])
    field = (0.5 + 0.5 * np.cos(np.arange(side) * random.uniform(0.6, np.pi)))[:, None, None]
    combed = field * rgb + (1 - field) * np.roll(rgb, 2 * comb, axis=(0, 1))
    gain = np.exp(random.uniform(-0.2, 0.9)) * np.array([1, 1, random.uniform(0.6, 1)])
    return (combed * gain).clip(random.integers(40), 255).astype(np.uint8)
