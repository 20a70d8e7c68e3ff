"""The estimators by name: fit one, or load one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from haustra.errors import HaustraError
from haustra.scope.recording import Recording
from haustra.shape.estimator import MODEL_FORMAT, Estimator, TrainingSet
from haustra.shape.estimators.mean import MeanShape, fit_mean
from haustra.shape.estimators.ridge import Ridge, fit_ridge
from haustra.shape.layout import Layout
from haustra.storage.files import StrPath

Fit = Callable[[TrainingSet, int], Estimator]
"""Takes the training set and a seed."""

DEFAULT_METHOD = "ridge"
FITS: dict[str, Fit] = {"ridge": fit_ridge, "mean": fit_mean}
"""The methods that train without torch."""
KINDS: dict[str, type[Estimator]] = {kind.method: kind for kind in (Ridge, MeanShape)}


def fit_estimator(recordings: Sequence[Recording], method: str = DEFAULT_METHOD, seed: int = 0) -> Estimator:
    if method not in FITS:
        raise HaustraError(f"There is no method {method!r}. Choose from: {', '.join(FITS)}.")
    return FITS[method](TrainingSet.of(recordings), seed)


def load_estimator(path: StrPath) -> Estimator:
    content, arrays = MODEL_FORMAT.read_arrays(Path(path))
    return KINDS[content["method"]](Layout.from_json(content), arrays, content["terms"])
