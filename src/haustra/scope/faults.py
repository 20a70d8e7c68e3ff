"""Poses that a tracker sends but that are no measurement. Files and live links pass through here alike."""

from dataclasses import replace

import numpy as np

from haustra.scope.recording import Poses, Recording

FARTHEST_MM = 1e5  # No tracker reaches 100 m. NDI writes -3.697314E28 for a tool that it cannot see.
FROZEN_AFTER_S = 1.0  # A working sensor's noise changes its last digits many times a second.
FROZEN_AFTER_MM = 1.0  # Nor does it stay the same to the last digit while the shaft moves this far.


class FaultFilter:
    """Turns impossible and frozen poses into missing ones, from the present and the past alone.

    A pose that repeats briefly stays: software often polls faster than the tracker measures.
    """

    def __init__(self, sensors: int) -> None:
        self._last = np.full((sensors, 6), np.nan)
        self._still_s = np.zeros(sensors)
        self._shaft_moved_mm = np.zeros(sensors)
        self._time_s = 0.0

    def __call__(self, poses: Poses) -> Poses:
        pose = np.hstack([poses.position_mm, poses.direction])
        valid = (np.abs(pose) < FARTHEST_MM).all(axis=1) & poses.direction.any(axis=1)
        pose[~valid] = np.nan
        same = (pose == self._last).all(axis=1)
        step_mm = np.fmax.reduce(np.abs(pose - self._last)[:, :3], axis=None, initial=0.0)
        self._still_s = same * (self._still_s + poses.time_s - self._time_s)
        self._shaft_moved_mm = same * (self._shaft_moved_mm + step_mm)
        self._last, self._time_s = pose.copy(), poses.time_s
        pose[(self._still_s > FROZEN_AFTER_S) | (self._shaft_moved_mm > FROZEN_AFTER_MM)] = np.nan
        direction = pose[:, 3:] / np.linalg.norm(pose[:, 3:], axis=1, keepdims=True)
        return replace(poses, position_mm=pose[:, :3], direction=direction)


def without_faults(recording: Recording) -> Recording:
    """The recording with impossible points and frozen poses missing, and directions of unit length."""
    position_mm, direction = np.empty_like(recording.position_mm), np.empty_like(recording.direction)
    for frame, poses in enumerate(map(FaultFilter(len(recording.sensors)), recording)):
        position_mm[frame], direction[frame] = poses.position_mm, poses.direction
    markers_mm = recording.markers_mm
    if markers_mm is not None:
        markers_mm = np.where(
            (np.abs(markers_mm) < FARTHEST_MM).all(axis=2, keepdims=True), markers_mm, np.nan
        )
    return replace(recording, position_mm=position_mm, direction=direction, markers_mm=markers_mm)
