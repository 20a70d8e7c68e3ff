"""Registration from the scope's own curve, by matching it to the curves that the model knows.

Iterative closest point with whole curves in place of points, over the frames seen so far.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from haustra.geometry.curves import Curve
from haustra.geometry.registration import rigid_fits
from haustra.geometry.transforms import transform_points

MATCHED_MM = np.arange(0.0, 1201.0, 75.0)
"""Behind the tip."""
CHANCE_MM = 60.0  # How far, on each axis, an unrelated curve's point would lie.
KEY_FRAMES = 16
KEY_EVERY_MM = 50.0  # Of the tip's travel.
SURE_FRAMES = 3  # One curve alone can fit somewhere by chance, unless it scores twice what is asked.
SURE_SCORE = 20.0  # For one frame: the log odds of about seven well-matched points.
BLENDING = 4.0  # In log odds. Like curves are averaged, so that no one run's quirk sets the fit.
REGISTERED_MM = 15.0  # Poses that a fit moves by less are in the CT's coordinates already.
RECORDED_MM = 7.0  # On each axis, between like frames of two real runs.


class KnownCurves(NamedTuple):
    """Courses that a scope takes in one colon."""

    curves_mm: np.ndarray
    """(curves, points, 3) at `MATCHED_MM`."""
    curve_variance_mm2: np.ndarray
    """(curves, points) on each axis; infinite outside the body."""

    @classmethod
    def of(cls, scopes: Sequence[Curve], spread_mm: float = RECORDED_MM) -> "KnownCurves":
        is_inside = np.array([scope.length_mm >= MATCHED_MM for scope in scopes])
        curves_mm = np.array([scope.at(MATCHED_MM) for scope in scopes])
        return cls(curves_mm, np.where(is_inside, spread_mm**2, np.inf))

    def joined(self, other: "KnownCurves") -> "KnownCurves":
        return KnownCurves(*map(np.concatenate, zip(self, other, strict=True)))


class CurveMatcher:
    def __init__(self, known: KnownCurves) -> None:
        self._curves_mm, variance_mm2 = known
        self._weights = 1 / variance_mm2  # Zero outside the body, where the shaft may lie anyhow.
        self._odds = (
            np.log(CHANCE_MM**2 / np.where(np.isfinite(variance_mm2), variance_mm2, CHANCE_MM**2)) * 1.5
        )
        self._frames: deque[np.ndarray] = deque(maxlen=KEY_FRAMES)
        self.sure = False
        """Whether enough of the scope has been inside to fix the registration."""

    def forget(self) -> None:
        self._frames.clear()
        self.sure = False

    def is_new(self, tip_mm: np.ndarray) -> bool:
        return not self._frames or bool(np.linalg.norm(tip_mm - self._frames[-1][0]) > KEY_EVERY_MM)

    def register(self, scope: Curve, ct_from_patient: np.ndarray | None) -> np.ndarray:
        """Add a frame, and return the registration so far, refined; or a fresh one that is far better."""
        self._frames.append(
            np.where(MATCHED_MM[:, None] <= scope.length_mm + 1, scope.at(MATCHED_MM), np.nan)
        )
        frames_mm = np.array(self._frames)
        seen, frames_mm = ~np.isnan(frames_mm[..., 0]), np.nan_to_num(frames_mm)
        fresh = rigid_fits(frames_mm[-1], self._curves_mm, self._weights * seen[-1])
        left_mm = frames_mm[-1] @ fresh[:, :3, :3].mT + fresh[:, None, :3, 3] - self._curves_mm
        scores = (self._odds - self._weights * np.vecdot(left_mm, left_mm) / 2) @ seen[-1]
        best, scores = self._refined(fresh[scores.argmax()], frames_mm, seen)
        if ct_from_patient is not None:
            kept, kept_scores = self._refined(ct_from_patient, frames_mm, seen)
            if kept_scores.sum() > scores.sum() - SURE_SCORE:
                best, scores = kept, kept_scores
        self.sure = bool(
            np.count_nonzero(scores > SURE_SCORE) >= SURE_FRAMES or scores.max() > 2 * SURE_SCORE
        )
        shift_mm = transform_points(best, frames_mm[seen]) - frames_mm[seen]
        return np.eye(4) if np.vecdot(shift_mm, shift_mm).mean() < REGISTERED_MM**2 else best

    def _refined(
        self, start: np.ndarray, frames_mm: np.ndarray, seen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One round of matching and fitting, and each frame's log odds against chance."""
        points_mm = transform_points(start, frames_mm) * seen[..., None]
        pulls_mm = (self._weights[..., None] * self._curves_mm).reshape(len(self._weights), -1)
        scores = (
            seen @ (self._odds - self._weights * np.vecdot(self._curves_mm, self._curves_mm) / 2).T
            - np.vecdot(points_mm, points_mm) @ self._weights.T / 2
            + points_mm.reshape(len(seen), -1) @ pulls_mm.T
        )
        shares = softmax(scores / BLENDING, axis=1)
        weights = (shares @ self._weights).reshape(1, -1)
        matched_mm = (shares @ pulls_mm).reshape(1, -1, 3) / (weights[..., None] + 1e-300)
        refined = rigid_fits(frames_mm.reshape(-1, 3), matched_mm, weights * seen.ravel())[0]
        return refined, scores.max(axis=1).clip(0)
