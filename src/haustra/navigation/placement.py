"""Tracker to CT: from landmarks, and through a reference sensor that moves with the patient."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from haustra.geometry.pairs import read_pairs, register_pairs
from haustra.geometry.points import FARTHEST_MM, POSITION, numbers
from haustra.geometry.registration import Registration, rigid_fits
from haustra.geometry.transforms import is_rigid, rigid, transform_directions, transform_points
from haustra.scope.recording import Poses, Recording
from haustra.storage.files import StrPath

REGISTRATION_FILE = "registration.csv"
TWIST = 1e-4  # A tracker writes qz = 0 for a sensor with five degrees of freedom. Rounding stays below this.
SPIN_COSINE, SPIN_RAD_PER_S = (
    0.88,
    4.0,
)  # From one frame to the next, about a still axis. No patient turns so.
MOST_SPINS = 2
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

    It follows the reference sensor. If there is none, it follows an inserted shaft whenever all of it moves
    sideways. A reference with five degrees of freedom gives all but the turn about its axis, which is then
    left to the shaft.
    """

    def __init__(self) -> None:
        self.seen_s: float | None = None
        """When a reference sensor with six degrees of freedom last worked."""
        self.five_dof = False
        """Whether the reference sensor does not know its turn about its own axis."""
        self.rolling = False
        """Whether the patient is moving, in a way that no reference sensor shows."""
        self.start_from_now = np.eye(4)
        self._first: np.ndarray | None = None
        self._last, self._last_s = np.full((4, 4), np.nan), 0.0
        self._twists, self._spins = False, 0
        self._earlier: Poses | None = None

    def __call__(self, poses: Poses, inserted: bool = False) -> Poses:
        reference = poses.tracker_from_reference
        if reference is not None and not is_rigid(reference, FARTHEST_MM):
            reference = None
        if reference is not None:
            self.five_dof = self._lacks_twist(reference, poses.time_s)
            if self._first is None or (self.seen_s is None and not self.five_dof):
                self._first = self.start_from_now @ reference
            self.seen_s = None if self.five_dof else poses.time_s
        if not inserted or self.seen_s is not None:
            self._earlier, self.rolling = None, False
        elif poses.working.sum() > 2:
            self._follow_shaft(poses)
        elif poses.working.any():  # The shaft may slide far meanwhile, and round a bend that looks sideways.
            self._earlier = None
        if reference is not None and self._first is not None:
            self._follow_reference(reference, self._first)
        return moved(poses, self.start_from_now)

    def _lacks_twist(self, reference: np.ndarray, time_s: float) -> bool:
        """Such a sensor has a quaternion with qz = 0, or else a turn about its axis that keeps jumping."""
        if reference[:3, 0] @ self._last[:3, 0] < SPIN_COSINE:
            x_rad, _, z_rad = np.arccos((reference * self._last)[:3, :3].sum(axis=0).clip(-1, 1))
            self._spins += bool(x_rad > max(SPIN_RAD_PER_S * (time_s - self._last_s), 5 * z_rad))
            if self._spins > MOST_SPINS and not self.five_dof:
                self.start_from_now = np.eye(4)  # The turns that it followed so far were not real.
        self._last, self._last_s = reference, time_s
        self._twists = self._twists or bool(abs(reference[0, 1] - reference[1, 0]) > TWIST)
        return self._spins > MOST_SPINS or not (self._twists or (reference[:3, :3] == np.eye(3)).all())

    def _follow_reference(self, reference: np.ndarray, first: np.ndarray) -> None:
        if not self.five_dof:
            self.start_from_now = first @ np.linalg.inv(reference)
            return
        found = self.start_from_now @ reference
        turn = Rotation.align_vectors(first[:3, 2], found[:3, 2])[0].as_matrix()
        self.start_from_now = rigid(turn, first[:3, 3] - turn @ found[:3, 3]) @ self.start_from_now

    def _follow_shaft(self, poses: Poses) -> None:
        earlier = (
            self._earlier if self._earlier and len(self._earlier.direction) == len(poses.direction) else poses
        )
        both = earlier.working & poses.working
        if both.sum() < 3 or earlier is poses:
            self._earlier = poses
        elif poses.time_s - earlier.time_s >= ROLL_WINDOW_S:
            along = earlier.direction[both] + poses.direction[both]
            now_mm, then_mm = poses.position_mm[both], earlier.position_mm[both]
            sideways_mm = np.linalg.norm(np.cross(now_mm - then_mm, along / 2), axis=1)
            self.rolling, self._earlier = bool(np.sort(sideways_mm)[(len(along) - 1) // 4] > ROLL_MM), poses
            if self.rolling:
                then_from_now = rigid_fits(now_mm, then_mm[None], np.ones((1, len(now_mm))))[0]
                self.start_from_now = self.start_from_now @ then_from_now


def with_the_patient_still(recording: Recording) -> Recording:
    """The sensors and the markers as if the reference sensor, if there is one, had never moved."""
    if recording.tracker_from_reference is None:
        return recording
    patient, still = PatientFrame(), deepcopy(recording)
    for frame, poses in enumerate(map(patient, recording)):
        still.position_mm[frame], still.direction[frame] = poses.position_mm, poses.direction
        if still.markers_mm is not None:
            still.markers_mm[frame] = transform_points(patient.start_from_now, still.markers_mm[frame])
    return replace(still, tracker_from_reference=None)
