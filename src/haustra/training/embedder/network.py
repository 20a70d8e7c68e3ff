"""The first blocks of DINOv2-small, tuned so that two views of one polyp get alike embeddings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from haustra.progress import progress
from haustra.runtime.embedder import SIDE_PX
from haustra.runtime.session import open_session
from haustra.training.embedder.views import Views
from haustra.training.ivy.data.samples import Sample
from haustra.training.ivy.export.graph import trace
from haustra.training.ivy.export.int8 import quantize_products
from haustra.training.ivy.networks.base import imagenet_backbone, mixed_precision, normalised
from haustra.training.ivy.networks.large import BACKBONE

BLOCKS = 4  # Of 12. The later ones say what kind of thing it is, and all polyps are of one kind.
DIMENSIONS = 512
STEPS, GROUPS_A_STEP = 1200, 4
TEMPERATURE = 0.1
BACKBONE_RATE, HEAD_RATE = 1e-4, 1e-3
TUNED_FRACTION = 0.6  # The rest is the weights before tuning, which know more kinds of change than our views.
WHITENING_GROUPS, WHITENING_VIEWS = 300, 3
OFFSET_GROUPS = 40
PATIENT_WEIGHT = 4  # Of the differences between groups, against those between views.
SHRINKAGE = 0.1  # Of the mean variance, added to each: real views differ in more ways than ours.


class Embedder(nn.Module):
    """From (batch, side, side, 3) RGB bytes to embeddings of unit length."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = imagenet_backbone(BACKBONE, True, img_size=SIDE_PX, num_classes=0)
        self.backbone.blocks = self.backbone.blocks[:BLOCKS]
        for block in self.backbone.blocks:
            block.attn.fused_attn = False  # On a CPU, the fused kernel is slow in bfloat16.
        place = torch.linspace(-1, 1, self.backbone.patch_embed.grid_size[0])
        self.centre_weights = (-(place[:, None] ** 2 + place**2) / 0.7).flatten().softmax(dim=0)
        self.offset = torch.zeros(DIMENSIONS)

    def features(self, images: Tensor) -> Tensor:
        """After every second block: the class token, and a mean of the patches that favours the middle."""
        tokens, parts = self.backbone._pos_embed(self.backbone.patch_embed(normalised(images))), []
        for number, block in enumerate(self.backbone.blocks):
            tokens = block(tokens)
            if number % 2:
                normed = self.backbone.norm(tokens.float())
                parts += [normed[:, 0], (self.centre_weights[:, None] * normed[:, 1:]).sum(dim=1)]
        return torch.cat([normalize(part) for part in parts], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return normalize(normalize((self.features(images) - self.mean) @ self.projection) - self.offset)

    def tune(self, views: Views, steps: int) -> None:
        """Each view must pick out its polyp's other view: SimCLR's loss, through a head that is not kept."""
        before = [weights.detach().clone() for weights in self.parameters()]
        width = BLOCKS * self.backbone.embed_dim
        head = nn.Sequential(
            nn.BatchNorm1d(width, affine=False),
            nn.Linear(width, DIMENSIONS),
            nn.BatchNorm1d(DIMENSIONS, affine=False),
        )
        optimizer = torch.optim.AdamW([{"params": part.parameters()} for part in (self, head)], fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, [BACKBONE_RATE, HEAD_RATE], steps, pct_start=0.1
        )
        with progress("Tuning the embedder", steps) as advance:
            for _ in range(steps):
                pairs = np.concatenate([views.group(2) for _ in range(GROUPS_A_STEP)])
                embeddings = normalize(head(self._features_of(pairs).flatten(0, 1)))
                logits = (embeddings @ embeddings.T / TEMPERATURE).fill_diagonal_(-torch.inf)
                optimizer.zero_grad()
                cross_entropy(logits, torch.arange(len(logits)) ^ 1).backward()
                nn.utils.clip_grad_norm_([*self.parameters(), *head.parameters()], 1)
                optimizer.step()
                schedule.step()
                advance(1)
        for weights, untuned in zip(self.parameters(), before, strict=True):
            weights.data = untuned.lerp(weights.data, TUNED_FRACTION)

    @torch.no_grad()
    def fit_projection(self, views: Views, groups: int) -> None:
        """Linear discriminant analysis. What differs between views, or between patients, counts less."""
        features = torch.stack([self._features_of(views.group(WHITENING_VIEWS)) for _ in range(groups)])
        polyps, patients = features.mean(dim=2), features.mean(dim=(1, 2))
        within = (features - polyps[:, :, None]).flatten(0, 2).T.cov()
        variances, axes = torch.linalg.eigh(within + PATIENT_WEIGHT * patients.T.cov())
        whitening = axes / (variances + SHRINKAGE * within.diag().mean()).sqrt()
        _, telling = torch.linalg.eigh(((polyps - patients[:, None]) @ whitening).flatten(0, 1).T.cov())
        self.mean, self.projection = patients.mean(dim=0), whitening @ telling[:, -DIMENSIONS:]

    def _features_of(self, polyps: np.ndarray) -> Tensor:
        """(polyps, views, features)."""
        with mixed_precision(torch.device("cpu")):
            return self.features(torch.from_numpy(polyps).flatten(0, 1)).unflatten(0, polyps.shape[:2])


def write_embedder(stills: Sequence[Sample], path: Path) -> None:
    torch.manual_seed(0)
    views, embedder = Views(stills, np.random.default_rng(0)), Embedder()
    embedder.tune(views, STEPS)
    embedder.fit_projection(views, WHITENING_GROUPS)
    export(embedder, np.concatenate([views.group(1)[:, 0] for _ in range(OFFSET_GROUPS)]), path)


def export(embedder: Embedder, examples: np.ndarray, path: Path) -> None:
    """Rounding to int8 moves all embeddings one way, which makes all more alike. `examples` measure that."""
    images = torch.from_numpy(examples)

    def write() -> None:
        trace(embedder, images[:1], path, "image", ["embedding"])
        quantize_products(path, (), path)

    write()
    session = open_session(path, "CPUExecutionProvider", 1)
    rounded = np.concatenate([session.run(None, {"image": rgb[None]})[0] for rgb in examples])
    with torch.no_grad():
        embedder.offset += (torch.from_numpy(rounded) - embedder(images)).mean(dim=0)
    write()
