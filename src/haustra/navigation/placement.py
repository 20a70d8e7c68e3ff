"""Tracker to CT: from landmarks, and through a reference sensor that moves with the patient."""

from pathlib import Path

import numpy as np

from haustra.geometry.pairs import read_pairs, register_pairs
from haustra.geometry.points import POSITION, numbers
from haustra.geometry.registration import Registration, rigid_fits
from haustra.geometry.transforms import transform_directions, transform_points
from haustra.scope.recording import Poses
from haustra.storage.files import StrPath

REGISTRATION_FILE = "registration.csv"
ROLL_WINDOW_S = 0.39
ROLL_MM = 4.0  # In that time, by three sensors in four. Pushing the scope moves only a loop sideways.


def register_landmarks(path: StrPath) -> Registration:
    """Register the tracker to the CT from points that were touched with a sensor and marked on the CT.

    Args:
        path: A table of `x_mm`, `y_mm`, `z_mm` in the tracker and `ct_x_mm`, `ct_y_mm`, `ct_z_mm` in LPS.

    Returns:
        The registration. Its `fixed_from_moving` is the `ct_from_tracker` that a `Navigator` takes.

    Raises:
        HaustraError: There are under three points, they lie on one line, or no rigid motion pairs them.
    """
    rows = read_pairs(Path(path))
    return register_pairs(numbers(rows, POSITION), rows, path)


def moved(poses: Poses, new_from_old: np.ndarray) -> Poses:
    position_mm = transform_points(new_from_old, poses.position_mm)
    return Poses(poses.time_s, position_mm, transform_directions(new_from_old, poses.direction))


class PatientFrame:
    """Gives poses as if the patient still lay as at first.

    It follows the reference sensor. If there is none, it follows an inserted shaft whenever all of
    it moves sideways.
    """

    def __init__(self) -> None:
        self.seen_s: float | None = None
        """When the reference sensor last worked."""
        self.rolling = False
        """Whether the patient is moving, with no reference sensor."""
        self._first = self._start_from_now = np.eye(4)
        self._earlier: Poses | None = None

    def __call__(self, poses: Poses, inserted: bool = False) -> Poses:
        reference = poses.tracker_from_reference
        if reference is not None and np.isfinite(reference).all() and abs(np.linalg.det(reference) - 1) < 0.1:
            if self.seen_s is None:
                self._first, self.rolling = self._start_from_now @ reference, False
            self.seen_s, self._start_from_now = poses.time_s, self._first @ np.linalg.inv(reference)
        elif not inserted:
            self._earlier, self.rolling = None, False
        elif self.seen_s is None and poses.working.sum() > 2:
            self._follow_shaft(poses)
        return moved(poses, self._start_from_now)

    def _follow_shaft(self, poses: Poses) -> None:
        earlier = self._earlier or poses
        both = earlier.working & poses.working
        if both.sum() < 3 or earlier is poses:
            self._earlier = poses
        elif poses.time_s - earlier.time_s >= ROLL_WINDOW_S:
            along = earlier.direction[both] + poses.direction[both]
            now_mm, then_mm = poses.position_mm[both], earlier.position_mm[both]
            sideways_mm = np.linalg.norm(np.cross(now_mm - then_mm, along / 2), axis=1)
            self.rolling, self._earlier = bool(np.quantile(sideways_mm, 0.25) > ROLL_MM), poses
            if self.rolling:
                then_from_now = rigid_fits(now_mm, then_mm[None], np.ones((1, len(now_mm))))[0]
                self._start_from_now = self._start_from_now @ then_from_now
