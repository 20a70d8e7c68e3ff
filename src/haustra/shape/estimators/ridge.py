"""The linear baseline: ridge regression on the paper's features of the present frame."""

import numpy as np

from haustra.shape.estimator import Estimator, Stream, TrainingSet
from haustra.shape.estimators.framewise import FeatureTable, feature_stream
from haustra.shape.folds import inner_folds

PENALTIES = np.logspace(-4, 2, 13)  # For each row of standardised features.


class Ridge(Estimator):
    method = "ridge"

    def start(self) -> Stream:
        centre, weights = self.arrays["centre"], self.arrays["weights"]
        return feature_stream(self.layout, self.arrays["mean_mm"], lambda row: (row - centre) @ weights)


def _weights(features: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """(penalties, features, targets)"""
    power, axes = np.linalg.eigh(features.T @ features / len(features))
    along = axes.T @ (features.T @ targets) / len(features)
    return axes @ (along / (power[:, None] + penalties[:, None, None]))


def fit_ridge(training: TrainingSet, seed: int = 0) -> Ridge:
    """The penalty is chosen by leaving training runs out."""
    table = FeatureTable.of(training)
    centre, scale = table.standardisation()
    features, targets = (table.features - centre) / scale, table.displacement_mm
    error_mm = np.zeros(len(PENALTIES))
    for held in inner_folds(table.run):
        x_centre, y_centre = features[~held].mean(axis=0), targets[~held].mean(axis=0)
        for index, weights in enumerate(_weights(features[~held] - x_centre, targets[~held], PENALTIES)):
            left_mm = (features[held] - x_centre) @ weights + y_centre - targets[held]
            error_mm[index] += np.linalg.norm(left_mm.reshape(-1, 3), axis=1).sum()
    weights = _weights(features, targets, PENALTIES[[error_mm.argmin()]])[0] / scale[:, None]
    return Ridge(training.layout, {"mean_mm": training.mean_mm, "centre": centre, "weights": weights})
