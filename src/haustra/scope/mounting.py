"""Sensors as they were mounted: some face away from the tip."""

from dataclasses import replace

import numpy as np

from haustra.progress import log
from haustra.scope.recording import Recording


def facing_the_tip(recording: Recording) -> Recording:
    """Turn round each sensor that mostly points away from its neighbour in front, or at the one behind."""
    forward_mm = recording.position_mm[:, :-1] - recording.position_mm[:, 1:]
    agreement = np.zeros(len(recording.sensors))
    agreement[:-1] += np.nansum(np.vecdot(recording.direction[:, :-1], forward_mm), axis=0)
    agreement[1:] += np.nansum(np.vecdot(recording.direction[:, 1:], forward_mm), axis=0)
    for index in np.flatnonzero(agreement < 0):
        log.info("Sensor %s faces away from the tip, so its direction is reversed.", recording.sensors[index])
    return replace(recording, direction=recording.direction * np.where(agreement < 0, -1, 1)[:, None])
