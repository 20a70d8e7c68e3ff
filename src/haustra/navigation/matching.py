"""Registration from the scope's own curve, by matching it to the curves that the simulations took.

Iterative closest point with whole curves in place of points, over the frames seen so far.
"""

from collections import deque
from collections.abc import Mapping

import numpy as np

from haustra.geometry.curves import Curve
from haustra.geometry.registration import rigid_fits
from haustra.geometry.transforms import transform_points

MATCHED_MM = np.arange(0.0, 1201.0, 75.0)
"""Behind the tip."""
CHANCE_MM = 60.0  # How far, on each axis, an unrelated curve's point would lie.
KEY_FRAMES = 16
KEY_EVERY_MM = 50.0  # Of the tip's travel.
SURE_FRAMES = 3  # One curve alone can fit somewhere by chance.
SURE_SCORE = 20.0  # For one frame: the log odds of about seven well-matched points.


class CurveMatcher:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._curves_mm = arrays["curves_mm"]
        variance_mm2 = arrays["curve_variance_mm2"]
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
        self.sure = bool(np.count_nonzero(scores > SURE_SCORE) >= SURE_FRAMES)
        return best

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
        best = scores.argmax(axis=1)
        weights = (self._weights[best] * seen).reshape(1, -1)
        refined = rigid_fits(frames_mm.reshape(-1, 3), self._curves_mm[best].reshape(1, -1, 3), weights)[0]
        return refined, scores.max(axis=1).clip(0)
