"""The estimators by name: fit one, or load one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from haustra.errors import HaustraError
from haustra.scope.recording import Recording
from haustra.shape.estimator import Estimator, TrainingSet, read_estimator
from haustra.shape.estimators.course import CourseRegression, fit_course
from haustra.shape.estimators.forest import Forest, fit_forest
from haustra.shape.estimators.mean import MeanShape, fit_mean
from haustra.shape.estimators.ridge import Ridge, fit_ridge
from haustra.shape.estimators.sen import Sen, SenWithoutRelative
from haustra.shape.training_range import with_training_range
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
    training = TrainingSet.of(recordings)
    return with_training_range(FITS[method](training, seed), training)


def load_estimator(path: StrPath) -> Estimator:
    """Open a model that `train_shape` wrote, of any method.

    Raises:
        HaustraError: The file is no shape model, or is damaged.
    """
    return read_estimator(Path(path), KINDS)
