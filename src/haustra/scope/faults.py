"""Poses that are no measurement, and sensors that face backwards. Files and live links pass here alike."""

from dataclasses import replace

import numpy as np

from haustra.geometry.points import FARTHEST_MM
from haustra.geometry.transforms import is_rigid
from haustra.progress import log
from haustra.scope.recording import Poses, Recording

FROZEN_AFTER_S = 1.0  # A working sensor's noise changes its last digits many times a second.
FROZEN_AFTER_MM = 1.0  # Nor does it stay the same to the last digit while the shaft moves this far.
BACKWARDS_MM = 20.0  # Neighbours are at least this far apart, so less is no evidence of facing backwards.


class FaultFilter:
    """Makes impossible and frozen poses missing, and turns round sensors that face away from the tip.

    Call it with each frame's `Poses` in order: it uses the present and the past alone.
    A pose that repeats briefly stays, since software often polls faster than the tracker measures.

    Args:
        sensors: How many each frame has.
    """

    def __init__(self, sensors: int) -> None:
        self._last = np.full((sensors, 6), np.nan)
        self._still_s = np.zeros(sensors)
        self._shaft_moved_mm = np.zeros(sensors)
        self._time_s = 0.0
        self._facing_mm = np.zeros(sensors)

    def __call__(self, poses: Poses) -> Poses:
        pose = np.concatenate([poses.position_mm, poses.direction], axis=1)
        lengths = np.hypot.reduce(pose[:, 3:], axis=1)
        pose[~((np.abs(pose).max(axis=1) < FARTHEST_MM) & (lengths > 1e-9))] = np.nan
        same = (pose == self._last).all(axis=1)
        self._still_s = same * (self._still_s + (poses.time_s - self._time_s))
        self._shaft_moved_mm *= same
        last, self._last, self._time_s = self._last, pose.copy(), poses.time_s
        if same.any():
            self._shaft_moved_mm += same * np.fmax.reduce(np.abs(pose - last)[:, :3], axis=None, initial=0.0)
            pose[(self._still_s > FROZEN_AFTER_S) | (self._shaft_moved_mm > FROZEN_AFTER_MM)] = np.nan
        direction = pose[:, 3:] / lengths[:, None]
        reference = poses.tracker_from_reference
        if reference is not None and not is_rigid(reference, FARTHEST_MM):
            reference = np.full((4, 4), np.nan)
        return Poses(poses.time_s, pose[:, :3], self._facing_the_tip(pose[:, :3], direction), reference)

    def _facing_the_tip(self, position_mm: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """A sensor faces backwards if it has mostly pointed away from its neighbour in front."""
        before_mm, forward_mm = self._facing_mm, position_mm[:-1] - position_mm[1:]
        along_mm = np.zeros((2, len(direction)))
        np.vecdot(direction[:-1], forward_mm, out=along_mm[0, :-1])
        np.vecdot(direction[1:], forward_mm, out=along_mm[1, 1:])
        along_mm[np.isnan(along_mm)] = 0
        self._facing_mm = before_mm + along_mm[0] + along_mm[1]
        if not (backwards := self._facing_mm < -BACKWARDS_MM).any():
            return direction
        for index in (backwards & (before_mm >= -BACKWARDS_MM)).nonzero()[0]:
            log.info("Sensor %d from the tip faces backwards, so its direction is turned round.", index + 1)
        return np.where(backwards[:, None], -direction, direction)


def without_faults(recording: Recording) -> Recording:
    """The recording through a `FaultFilter`, and with impossible markers missing."""
    position_mm, direction = np.empty_like(recording.position_mm), np.empty_like(recording.direction)
    reference = None if recording.tracker_from_reference is None else np.empty((len(recording), 4, 4))
    for frame, poses in enumerate(map(FaultFilter(len(recording.sensors)), recording)):
        position_mm[frame], direction[frame] = poses.position_mm, poses.direction
        if reference is not None:
            reference[frame] = poses.tracker_from_reference
    markers_mm = recording.markers_mm
    if markers_mm is not None:
        markers_mm = np.where(
            (np.abs(markers_mm) < FARTHEST_MM).all(axis=2, keepdims=True), markers_mm, np.nan
        )
    return replace(
        recording,
        position_mm=position_mm,
        direction=direction,
        markers_mm=markers_mm,
        tracker_from_reference=reference,
    )
