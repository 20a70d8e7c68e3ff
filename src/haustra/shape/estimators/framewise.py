"""What the estimators that regress on the paper's features share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from haustra.errors import HaustraError
from haustra.scope.recording import Poses
from haustra.shape.estimator import ShapeEstimate, Stream, TrainingSet
from haustra.shape.features import paper_features
from haustra.shape.layout import Layout


@dataclass(frozen=True)
class FeatureTable:
    """A row for each training frame in which a sensor works, in order of time within each run."""

    features: np.ndarray
    """(rows, features), from `paper_features`."""
    displacement_mm: np.ndarray
    """(rows, 3 * markers), from the mean shape."""
    run: np.ndarray

    @classmethod
    def of(cls, training: TrainingSet) -> "FeatureTable":
        features, displacements, runs = [], [], []
        for run, recording in enumerate(training.recordings):
            for poses, markers_mm in zip(recording, recording.required_markers(), strict=True):
                if scope := training.layout.shape(poses):
                    features.append(paper_features(scope))
                    displacements.append((markers_mm - training.mean_mm).ravel())
                    runs.append(run)
        if len(runs) < 2:
            raise HaustraError("Training needs at least two frames with a working sensor. Add recordings.")
        return cls(np.array(features), np.array(displacements), np.array(runs))

    def standardisation(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's centre and scale. One that is constant, but for rounding, keeps its scale."""
        spread = self.features.std(axis=0)
        return self.features.mean(axis=0), np.where(spread > 1e-4, spread, 1.0)


def feature_stream(
    layout: Layout, mean_mm: np.ndarray, displace: Callable[[np.ndarray], np.ndarray]
) -> Stream:
    """Estimates from a function of the features. While no sensor works, the last estimate stands."""
    estimate = ShapeEstimate.without_radius(mean_mm)

    def step(poses: Poses) -> ShapeEstimate:
        nonlocal estimate
        if scope := layout.shape(poses):
            estimate = ShapeEstimate.without_radius(mean_mm.ravel() + displace(paper_features(scope)))
        return estimate

    return step
