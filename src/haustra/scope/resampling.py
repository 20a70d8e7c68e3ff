"""A recording's poses at other times."""

from dataclasses import replace

import numpy as np

from haustra.scope.recording import Recording

LONGEST_GAP_S = 0.5  # The scope can change course in a longer pause between frames.


def resample(recording: Recording, time_s: np.ndarray) -> Recording:
    """Poses interpolated at `time_s`; missing next to a missing pose, in a gap, and past the ends.

    Markers and the reference sensor are those of the nearest frame.
    """
    place = np.interp(time_s, recording.time_s, np.arange(len(recording)))
    before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
    fraction = (place - before)[:, None, None]
    position_mm, direction = (
        (1 - fraction) * values[before] + fraction * values[after]
        for values in (recording.position_mm, recording.direction)
    )
    direction /= np.linalg.norm(direction, axis=2, keepdims=True)
    unknown = recording.time_s[after] - recording.time_s[before] > LONGEST_GAP_S
    unknown |= (time_s < recording.time_s[0]) | (time_s > recording.time_s[-1])
    nearest = place.round().astype(int)
    markers, reference = recording.markers_mm, recording.tracker_from_reference
    return replace(
        recording,
        time_s=time_s,
        position_mm=position_mm,
        direction=direction,
        markers_mm=None if markers is None else markers[nearest],
        tracker_from_reference=None if reference is None else reference[nearest],
    ).without_poses(unknown[:, None])
