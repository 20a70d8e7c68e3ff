"""Splits by patient or recording."""

from collections.abc import Sequence

import numpy as np


def held_out(groups: Sequence[str], share: float, seed: int) -> np.ndarray:
    """Which items to hold out: whole groups, about `share` of the items, never all. An empty name is no group."""
    names = [group or f"\0{number}" for number, group in enumerate(groups)]
    _, group_of, sizes = np.unique(names, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    count = int(np.abs(np.cumsum(sizes[order]) - share * len(names)).argmin()) + 1 if names else 0
    return np.isin(group_of, order[: min(count, len(sizes) - 1)])
