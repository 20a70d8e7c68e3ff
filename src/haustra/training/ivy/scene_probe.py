"""The judge of scenes, which tells from a network's gist which frames to blank."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import cv2
import numpy as np
import torch
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from haustra.training.ivy.augment import flipped, like_video
from haustra.training.ivy.samples import Sample, packed
from haustra.training.ivy.scenes import drawn_colons, other_scene
from haustra.video.field import disc

BLANKED_SHARE = 0.004  # Of the colon pictures, spoilt ones included.
Gist = Callable[[np.ndarray], np.ndarray]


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
    inside = _gists(gist, chain(real, drawn_colons(count // 20, random)), size, random)
    return SceneProbe(inside[random.permutation(count)], _gists(gist, others, size, random))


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
