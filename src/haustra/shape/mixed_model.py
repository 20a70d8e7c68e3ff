"""Robust linear regression of markers, in which each run has an offset and a drift of its own.

Frames of one run share that run's errors, so a thousand frames from seven runs are not a thousand samples.
Generalised least squares counts them for what they are worth. Reweighting then makes the loss grow like a
distance, not its square, both for a run that lies apart and for a frame with a depth outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ROUNDS = 3  # Of reweighting; more change the fit by hundredths of a millimetre.


@dataclass(frozen=True)
class RunRows:
    features: np.ndarray
    """(rows, features), the same for all markers."""
    targets_mm: np.ndarray
    """(markers, rows, 3)"""
    own: np.ndarray
    """(rows, effects): shapes that the run's own error can take, in units of the noise of one row."""


@dataclass(frozen=True)
class Evidence:
    """What one run says of the weights: its part of the normal equations of each marker."""

    precision: np.ndarray
    """(markers, weights, weights)"""
    pull: np.ndarray
    """(markers, weights, 3)"""


def solve(evidence: Evidence, prior_spread: np.ndarray, prior_mean: np.ndarray | float = 0.0) -> np.ndarray:
    """(markers, weights, 3), given each weight's prior standard deviation in units of the noise."""
    stiffness = prior_spread**-2.0
    return np.linalg.solve(
        evidence.precision + np.diag(stiffness), evidence.pull + stiffness[:, None] * prior_mean
    )


def total(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(np.sum([part.precision for part in parts], 0), np.sum([part.pull for part in parts], 0))


def robust_evidence(runs: Sequence[RunRows], views: np.ndarray, prior_spread: np.ndarray) -> list[Evidence]:
    """Each run's evidence. `views` is (markers, features, weights): what each marker sees of the features."""
    run_weights = np.ones((len(runs), len(views)))
    row_weights = [np.ones(run.targets_mm.shape[:2]) for run in runs]
    for left in reversed(range(ROUNDS)):
        parts = [
            _evidence(run, views, rows, whole)
            for run, rows, whole in zip(runs, row_weights, run_weights, strict=True)
        ]
        if not left:
            break
        weights = views @ solve(total(parts), prior_spread)
        apart_mm, jitter_mm = [], []
        for run, rows in zip(runs, row_weights, strict=True):
            error_mm = run.targets_mm - run.features @ weights
            own_mm = _own_part(run, rows, error_mm)
            apart_mm.append(np.sqrt(np.vecdot(own_mm, own_mm).mean(axis=1)))
            jitter_mm.append(np.linalg.norm(error_mm - own_mm, axis=2))
        run_weights = _distance_weights(np.array(apart_mm).T).T
        row_weights = [_distance_weights(distance_mm) for distance_mm in jitter_mm]
    return parts


def _distance_weights(distance_mm: np.ndarray) -> np.ndarray:
    """Weights for (markers, n) errors: even up to the median error, then falling as its inverse."""
    weights = 1 / np.hypot(distance_mm, np.median(distance_mm) + 1e-6)
    return weights / weights.mean(axis=1, keepdims=True)


def _own_part(run: RunRows, row_weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How much of (markers, rows, n) values the run's own effects would take up."""
    weighted = run.own.T * row_weights[:, None]
    return run.own @ np.linalg.solve(weighted @ run.own + np.eye(run.own.shape[1]), weighted @ values)


def _evidence(run: RunRows, views: np.ndarray, row_weights: np.ndarray, run_weights: np.ndarray) -> Evidence:
    seen = run.features @ views
    shared = (seen - _own_part(run, row_weights, seen)) * (row_weights * run_weights[:, None])[..., None]
    return Evidence(shared.mT @ seen, shared.mT @ run.targets_mm)
