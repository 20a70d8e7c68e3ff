"""Leave one recording out at a time (SEN paper, sections 3.5 and 4)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtrit

from haustra.errors import HaustraError
from haustra.progress import progress
from haustra.scope.recording import Recording
from haustra.shape.estimator import ShapeEstimate, TrainingSet
from haustra.shape.estimators.mean import MeanShape
from haustra.shape.estimators.ridge import Ridge
from haustra.shape.methods import Fit

BASELINES = (MeanShape.method, Ridge.method)


def _mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The mean of what is not NaN; NaN, without a warning, where there is nothing."""
    return np.ma.filled(np.ma.masked_invalid(values).mean(axis), np.nan)


def _plain(values: np.ndarray | float) -> Any:
    """For JSON: rounded, with null for NaN."""
    return np.where(np.isnan(values), np.array(None), np.round(values, 4)).tolist()


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate_shape` measured, by leaving each recording out in turn."""

    recordings: tuple[Recording, ...]
    estimates: Mapping[str, Sequence[ShapeEstimate]]
    """For each method, each recording's estimate by a model that was trained on the others."""
    first_frame: int = 0
    """Earlier frames are not scored: the paper's tau."""

    @property
    def method(self) -> str:
        return next(iter(self.estimates))

    def errors_mm(self, method: str) -> list[np.ndarray]:
        """Each run's (scored frames, markers) distances from the truth; NaN where a marker was not seen."""
        return [
            np.linalg.norm(estimate.markers_mm - run.required_markers(), axis=2)[self.first_frame :]
            for run, estimate in zip(self.recordings, self.estimates[method], strict=True)
        ]

    def by_run_mm(self, method: str) -> np.ndarray:
        """Equation 1, for each run."""
        return np.array([_mean(error_mm) for error_mm in self.errors_mm(method)])

    def by_marker_mm(self, method: str) -> np.ndarray:
        return _mean(np.array([_mean(error_mm, 0) for error_mm in self.errors_mm(method)]), 0)

    def by_frame_mm(self, method: str) -> list[np.ndarray]:
        """Fig. 4a, for each run."""
        return [_mean(error_mm, 1) for error_mm in self.errors_mm(method)]

    def mean_mm(self, method: str | None = None) -> float:
        """The mean over runs, each counting the same."""
        return float(self.by_run_mm(method or self.method).mean())

    def coverage(self, method: str) -> float:
        """The fraction of true markers inside their stated 90% ball; NaN for a method that states none."""
        radius_mm = np.concatenate([one.radius_mm[self.first_frame :] for one in self.estimates[method]])
        return float(_mean(np.heaviside(radius_mm - np.concatenate(self.errors_mm(method)), 1)))

    def following(self, method: str) -> float:
        """The correlation of estimated with true movement within a run; 0 for a constant estimate."""
        pairs = [
            (estimate.markers_mm[self.first_frame :], run.required_markers()[self.first_frame :])
            for run, estimate in zip(self.recordings, self.estimates[method], strict=True)
        ]
        guess_mm, true_mm = (
            np.nan_to_num(np.concatenate([markers - _mean(markers, 0) for markers in side])).ravel()
            for side in zip(*pairs, strict=True)
        )
        return float(guess_mm @ true_mm / max(np.linalg.norm(guess_mm) * np.linalg.norm(true_mm), 1.0))

    def difference(self, method: str, baseline: str) -> dict[str, Any]:
        """The method's error less the baseline's, paired by run, with Student's 95% interval."""
        by_run_mm = self.by_run_mm(method) - self.by_run_mm(baseline)
        margin_mm = stdtrit(len(by_run_mm) - 1, 0.975) * by_run_mm.std(ddof=1) / np.sqrt(len(by_run_mm))
        return {
            "mean_mm": _plain(by_run_mm.mean()),
            "interval_mm": _plain(by_run_mm.mean() + np.array([-margin_mm, margin_mm])),
            "runs_better": int((by_run_mm < 0).sum()),
            "by_run_mm": _plain(by_run_mm),
        }

    def to_json(self) -> dict[str, Any]:
        methods = {
            method: {
                "mean_mm": _plain(self.mean_mm(method)),
                "coverage": _plain(self.coverage(method)),
                "following": _plain(self.following(method)),
                "by_run_mm": _plain(self.by_run_mm(method)),
                "by_marker_mm": _plain(self.by_marker_mm(method)),
                "difference_from": {
                    baseline: self.difference(method, baseline)
                    for baseline in BASELINES
                    if baseline in self.estimates and baseline != method
                },
            }
            for method in self.estimates
        }
        return {
            "method": self.method,
            "mean_mm": methods[self.method]["mean_mm"],
            "no_sensor_mm": methods[MeanShape.method]["mean_mm"],
            "first_frame": self.first_frame,
            "runs": [run.name for run in self.recordings],
            "methods": methods,
        }


def _check(recordings: Sequence[Recording], first_frame: int) -> None:
    if len(recordings) < 2:
        raise HaustraError("Leaving one recording out needs at least two. Give more recordings.")
    for run in recordings:
        if np.isnan(run.required_markers()[first_frame:]).all():
            raise HaustraError(f"{run.name}: it has no markers after frame {first_frame}. Leave it out.")
    TrainingSet.of(recordings)
    for one, other in combinations(recordings, 2):
        first, second = one.position_mm[: len(other)], other.position_mm[: len(one)]
        if first.shape == second.shape and np.allclose(first, second, rtol=0, atol=1e-4, equal_nan=True):
            raise HaustraError(
                f"{one.name} and {other.name} hold the same poses, so one would be tested on what was "
                "trained on. Leave one of them out."
            )


def leave_one_out(
    recordings: Sequence[Recording], fits: Mapping[str, Fit], seed: int = 0, first_frame: int = 0
) -> Evaluation:
    _check(recordings, first_frame)
    estimates: dict[str, list[ShapeEstimate]] = {method: [] for method in fits}
    with progress("Leaving each recording out", len(recordings)) as advance:
        for index, run in enumerate(recordings):
            training = TrainingSet.of([*recordings[:index], *recordings[index + 1 :]])
            for method, fit in fits.items():
                estimates[method].append(fit(training, seed).predict(replace(run, markers_mm=None)))
            advance(1)
    return Evaluation(tuple(recordings), estimates, first_frame)
