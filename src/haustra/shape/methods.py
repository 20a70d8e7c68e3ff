"""The estimators by name: fit one, or load one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.scope.recording import Poses, Recording
from haustra.shape.estimator import MODEL_FORMAT, Estimator, TrainingSet
from haustra.shape.estimators.course import CourseRegression, fit_course
from haustra.shape.estimators.forest import Forest, fit_forest
from haustra.shape.estimators.mean import MeanShape, fit_mean
from haustra.shape.estimators.ridge import Ridge, fit_ridge
from haustra.shape.estimators.sen import Sen, SenWithoutRelative
from haustra.shape.layout import Layout
from haustra.storage.files import StrPath

Fit = Callable[[TrainingSet, int], Estimator]
"""Takes the training set and a seed."""

DEFAULT_METHOD = CourseRegression.method
KINDS: dict[str, type[Estimator]] = {
    kind.method: kind for kind in (CourseRegression, Sen, SenWithoutRelative, Forest, Ridge, MeanShape)
}
FITS: dict[str, Fit] = {
    CourseRegression.method: fit_course,
    Forest.method: fit_forest,
    Ridge.method: fit_ridge,
    MeanShape.method: fit_mean,
}
"""The methods that train without torch. `haustra.workflows.shape` adds SEN."""


def fit_estimator(recordings: Sequence[Recording], method: str = DEFAULT_METHOD, seed: int = 0) -> Estimator:
    if method not in FITS:
        raise HaustraError(f"There is no method {method!r} that trains here. Choose from: {', '.join(FITS)}.")
    return FITS[method](TrainingSet.of(recordings), seed)


def load_estimator(path: StrPath) -> Estimator:
    """Any method's model file. It is tried on one frame, so that a damaged one fails here."""
    content, arrays = MODEL_FORMAT.read_arrays(Path(path))
    try:
        layout = Layout.from_json(content)
        estimator = KINDS[content["method"]](layout, arrays, content["terms"])
        straight = np.tile([0.0, 0.0, 1.0], (len(layout.sensors), 1))
        estimate = estimator.start()(Poses(0.0, -layout.offset_mm[:, None] * straight, straight))
        if estimate.markers_mm.shape == arrays["mean_mm"].shape and np.isfinite(estimate.markers_mm).all():
            return estimator
    except (LookupError, TypeError, ValueError):
        pass
    raise HaustraError(f"{path}: this model is damaged, or its method is unknown here. Train it again.")
