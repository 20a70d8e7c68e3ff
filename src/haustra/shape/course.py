"""The features of our own estimator: how far in the scope is, how it moves, and how it strays.

The scope is watched at stations, which are fixed depths from the anus. They do not belong to any one
sensor, so the features keep their meaning whichever sensors work.
"""

from dataclasses import dataclass

import numpy as np

from haustra.errors import HaustraError
from haustra.scope.curve import inside, scope_curve
from haustra.scope.recording import Poses
from haustra.shape.estimator import TrainingSet
from haustra.shape.layout import STEPS, Layout
from haustra.shape.lost_sensors import example_scopes, with_stand_ins

STATIONS = 24  # About 30 mm apart in the phantom: finer than a shaft bends.
KNOTS = 20
SPEED_OVER_S = np.array([0.5, 2.0, 8.0])  # Friction drags the wall along, and it creeps back.
BRISK_MM_S = 25.0  # Faster sliding drags no harder.
WITHDRAWN_MM = np.array([15.0, 50.0, 150.0])  # The first pull takes up slack.
MOST_ROWS = 120  # Of each run. Closer frames repeat one another.

DEPTH = slice(0, KNOTS)
MOTION = slice(KNOTS, KNOTS + len(SPEED_OVER_S) + len(WITHDRAWN_MM))
STRAY = slice(MOTION.stop, MOTION.stop + 3 * STATIONS)
CHANGE = slice(STRAY.stop, STRAY.stop + 3 * STATIONS)
"""The parts of a feature vector. `STRAY` is from the usual course; `CHANGE` is from the first such stray."""


def bumps(fraction: np.ndarray | float, count: int = KNOTS) -> np.ndarray:
    """(..., count) overlapping Gaussians of unit norm, spread evenly over fractions from 0 to 1."""
    away = np.subtract.outer(np.minimum(fraction, 1.0) * (count - 1), np.arange(count))
    heights = np.exp(-0.5 * away * away)
    return heights / np.sqrt(np.vecdot(heights, heights))[..., None]


def sampled_frames(frames: int) -> np.ndarray:
    return np.unique(np.linspace(0, frames - 1, MOST_ROWS).round().astype(int))


def at_stations(
    poses: Poses, layout: Layout, station_mm: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The insertion length, the scope's (stations, 3) points, and which stations its sensors span."""
    curve = scope_curve(poses.position_mm, poses.direction, layout.anus, STEPS)
    if curve is None:
        return None
    used = inside(poses.position_mm, layout.anus)
    if len(used):
        # The shaft's own lengths are steadier than the spline's, and hold without the tip.
        tail_mm = curve.length_mm - curve.arc_mm[(len(used) - 1) * STEPS]
        length_mm = layout.offset_mm[used[-1]] + tail_mm
    else:
        assert layout.anus is not None
        first = poses.working.argmax()
        length_mm = layout.offset_mm[first] - np.linalg.norm(
            poses.position_mm[first] - layout.anus.position_mm
        )
    arc_mm = curve.length_mm - station_mm
    return max(float(length_mm), 0.0), curve.at(arc_mm), arc_mm >= 0


@dataclass(frozen=True)
class UsualCourse:
    """Where the training runs' scope lay at each station, as a function of the insertion length."""

    station_mm: np.ndarray
    """(stations,) depths from the anus. The last is the deepest insertion."""
    course_mm: np.ndarray
    """(knots, stations * 3) weights of `bumps`, about `centre_mm`."""
    centre_mm: np.ndarray
    """(stations, 3)"""
    examples: np.ndarray
    """From `example_scopes`."""

    @classmethod
    def of(cls, training: TrainingSet) -> "UsualCourse":
        def observe(station_mm: np.ndarray) -> list[np.ndarray]:
            frames = (poses for run in training.recordings for poses in run.frames(sampled_frames(len(run))))
            seen = [found for poses in frames if (found := at_stations(poses, training.layout, station_mm))]
            if len(seen) < 2:
                raise HaustraError(
                    "Training needs at least two frames with a working sensor. Add recordings."
                )
            return [np.array(values) for values in zip(*seen, strict=True)]

        station_mm = np.linspace(0, max(observe(np.zeros(1))[0].max(), 1.0), STATIONS)
        length_mm, points_mm, spanned = observe(station_mm)
        weight = spanned.T[..., None] + 1e-6
        points_mm = points_mm.swapaxes(0, 1)
        centre_mm = (weight * points_mm).sum(axis=1) / weight.sum(axis=1)
        basis = bumps(length_mm / station_mm[-1])
        weighted = (weight * basis).mT
        course_mm = np.linalg.solve(
            weighted @ basis + np.eye(KNOTS), weighted @ (points_mm - centre_mm[:, None])
        )
        return cls(
            station_mm, course_mm.swapaxes(0, 1).reshape(KNOTS, -1), centre_mm, example_scopes(training)
        )


class CourseFeatures:
    """Follows one procedure, a frame at a time."""

    def __init__(self, layout: Layout, usual: UsualCourse) -> None:
        self._layout, self._usual = layout, usual
        self._first_stray_mm = np.zeros((STATIONS, 3))
        self._unseen = np.ones(STATIONS, dtype=bool)
        self._trailing_mm = np.zeros(len(SPEED_OVER_S))
        self._time_s = -np.inf
        self._deepest_mm = 0.0
        self.depth_fraction = 0.0
        """The last insertion length, as a fraction of the deepest in training."""

    def __call__(self, poses: Poses) -> np.ndarray | None:
        """The frame's features, or None if no sensor works."""
        usual = self._usual
        seen = at_stations(
            with_stand_ins(poses, self._layout, usual.examples), self._layout, usual.station_mm
        )
        if seen is None:
            return None
        length_mm, points_mm, spanned = seen
        self.depth_fraction = length_mm / usual.station_mm[-1]
        depth = bumps(self.depth_fraction)

        lag_mm = (self._trailing_mm - length_mm) * np.exp((self._time_s - poses.time_s) / SPEED_OVER_S)
        self._trailing_mm, self._time_s = length_mm + lag_mm, poses.time_s
        self._deepest_mm = max(self._deepest_mm, length_mm)
        speed = np.tanh(lag_mm / (SPEED_OVER_S * BRISK_MM_S))
        withdrawn = np.exp((length_mm - self._deepest_mm) / WITHDRAWN_MM)

        stray_mm = (points_mm - usual.centre_mm - (depth @ usual.course_mm).reshape(-1, 3)) * spanned[:, None]
        np.copyto(self._first_stray_mm, stray_mm, where=self._unseen[:, None])
        self._unseen &= ~spanned
        change_mm = stray_mm - self._first_stray_mm * spanned[:, None]
        return np.concatenate([depth, speed, withdrawn, stray_mm.ravel(), change_mm.ravel()])
