"""Temporal coherence regularisation, TCR (Ivy-Net, section 2.2)."""

from torch import Tensor
from torch.nn.functional import cosine_similarity


def temporal_coherence(before: Tensor, now: Tensor, after: Tensor) -> Tensor:
    """L_reg: the cosine distance of a frame's features from the mean of its neighbours'.

    Each argument is a feature map, (batch, channels, height, width).
    """
    return 1 - cosine_similarity(now, (before + after) / 2, dim=1).mean()
