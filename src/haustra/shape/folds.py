"""Splits inside a training set, for choosing settings."""

import numpy as np

MOST_FOLDS = 8  # A fixed number keeps the cost of choosing linear in the data.


def inner_folds(run: np.ndarray) -> list[np.ndarray]:
    """For each fold, which rows it holds out: whole runs, or the two halves of the only one."""
    index = np.unique(run, return_inverse=True)[1]
    fold = index % MOST_FOLDS if index.any() else 2 * np.arange(len(run)) // len(run)
    return [fold == number for number in range(fold.max() + 1)]
