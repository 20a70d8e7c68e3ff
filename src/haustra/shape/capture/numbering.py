"""Number the markers along the centerline (SEN paper, section 3.2), and keep the numbers through time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.shape.capture.spheres import Sphere

ON_COLON_MM = 80.0  # Farther from the centerline, a blue thing is something else.
SURE_FRACTION = 0.35  # Of the way to the next marker. Beyond it, the two could have been mixed up.
SURE_MM = 20.0  # Nor does a marker jump farther between frames.

Corrections = Mapping[tuple[int, int], np.ndarray]
"""Centres in the CT by frame and marker, both from 0. NaN says that the marker is not to be used."""


@dataclass(frozen=True)
class Doubt:
    """A marker in one frame that a person should check."""

    frame: int
    marker: int
    """From 0, at the cecum."""
    reason: str
    guess_mm: np.ndarray | None


@dataclass(frozen=True)
class NumberedMarkers:
    markers_mm: np.ndarray
    """(frames, markers, 3), cecum first; NaN where there is a doubt."""
    doubts: tuple[Doubt, ...]


def number_markers(
    frames: Sequence[Sequence[Sphere]], centerline: Curve, count: int | None, corrections: Corrections
) -> NumberedMarkers:
    """From each frame's spheres, in the CT. The centerline runs from the anus.

    One frame that shows every marker is numbered along the centerline. From there the markers are followed
    both ways in time, since a deformed colon may carry one closer to another part of the centerline.
    """
    arc_mm = np.arange(0, centerline.length_mm, 1.0)
    line = KDTree(centerline.at(arc_mm))
    frames = [[one for one in frame if line.query(one.centre_mm)[0] < ON_COLON_MM] for frame in frames]
    clear = [np.array([one.centre_mm for one in frame if not one.doubt]).reshape(-1, 3) for frame in frames]
    count = count or Counter(map(len, frames)).most_common(1)[0][0]
    if beyond := [marker + 1 for _, marker in corrections if marker >= count]:
        raise HaustraError(f"A correction is for marker {beyond[0]}, but there are {count} markers.")
    whole = {
        frame: centres_mm[np.argsort(-line.query(centres_mm)[1])]
        for frame, centres_mm in enumerate(clear)
        if len(centres_mm) == len(frames[frame]) == count > 0
    }
    start, start_mm = _start(whole, count, corrections, Counter(map(len, clear)))

    markers_mm = np.full((len(frames), count, 3), np.nan)
    found: dict[tuple[int, int], Doubt] = {}
    for order in (range(start, len(frames)), range(start, -1, -1)):
        follower = _Follower(start_mm)
        for frame in order:
            given = {
                marker: corrections[frame, marker]
                for marker in range(count)
                if (frame, marker) in corrections
            }
            markers_mm[frame], unsure = follower.step(frames[frame], given)
            found |= {(frame, marker): Doubt(frame, marker, *why) for marker, why in unsure.items()}
    return NumberedMarkers(markers_mm, tuple(found[key] for key in sorted(found)))


def _start(
    whole: Mapping[int, np.ndarray], count: int, corrections: Corrections, clear_counts: Counter[int]
) -> tuple[int, np.ndarray]:
    """A frame whose every marker the user gave; or else the most typical frame that shows them all."""
    for frame in sorted({frame for frame, _ in corrections}):
        given_mm = np.array([corrections.get((frame, marker), np.full(3, np.nan)) for marker in range(count)])
        if np.isfinite(given_mm).all():
            return frame, given_mm
    if not whole:
        raise HaustraError(
            f"No frame clearly shows {count or 'any'} markers and nothing else like them; most show "
            f"{clear_counts.most_common(1)[0][0]}. Check --markers, --marker-radius, --marker-hue and the "
            "camera's landmarks, or give every marker of one frame as corrections."
        )
    typical_mm = np.median(list(whole.values()), axis=0)
    start = min(whole, key=lambda frame: np.linalg.norm(whole[frame] - typical_mm, axis=1).max())
    return start, whole[start]


class _Follower:
    def __init__(self, start_mm: np.ndarray) -> None:
        self._expected_mm = start_mm.copy()
        self._clutter_mm = np.empty((0, 3))

    def step(
        self, spheres: Sequence[Sphere], given: Mapping[int, np.ndarray]
    ) -> tuple[np.ndarray, dict[int, tuple[str, np.ndarray | None]]]:
        """The frame's sure markers, and for each of the others the reason and the best guess."""
        expected_mm = self._expected_mm
        sure_mm = np.full_like(expected_mm, np.nan)
        for marker, centre_mm in given.items():
            sure_mm[marker] = centre_mm
        centres_mm = np.array([one.centre_mm for one in spheres]).reshape(-1, 3)
        aims_mm = np.where(np.isnan(sure_mm), expected_mm, sure_mm)
        apart_mm = cdist(aims_mm, aims_mm)
        np.fill_diagonal(apart_mm, np.inf)
        reach_mm = np.minimum(SURE_FRACTION * apart_mm.min(axis=1), SURE_MM)
        away_mm = cdist(aims_mm, centres_mm)
        clutter_mm = cdist(centres_mm, self._clutter_mm).min(axis=1, initial=np.inf)

        unsure: dict[int, tuple[str, np.ndarray | None]] = dict.fromkeys(
            range(len(aims_mm)), ("not seen", None)
        )
        is_clutter = np.ones(len(spheres), dtype=bool)  # It must not pass for a hidden marker later.
        # The cap keeps one far sphere from pushing every marker on to its neighbour's.
        for marker, index in zip(*linear_sum_assignment(away_mm.clip(max=3 * SURE_MM)), strict=True):
            if away_mm[marker, index] >= 3 * SURE_MM:
                continue
            near = away_mm[marker, index] <= min(reach_mm[marker], clutter_mm[index])
            is_clutter[index] = not near and clutter_mm[index] < SURE_MM
            if not near:
                reason = "far from where it last was"
            elif (away_mm[marker] <= reach_mm[marker]).sum() > 1:
                reason = "two candidates"
            else:
                reason = spheres[index].doubt
            unsure[int(marker)] = reason, centres_mm[index]
            if not reason and marker not in given:
                sure_mm[marker] = centres_mm[index]
        self._clutter_mm = centres_mm[is_clutter]
        self._move(sure_mm)
        return sure_mm, {marker: why for marker, why in unsure.items() if why[0] and marker not in given}

    def _move(self, sure_mm: np.ndarray) -> None:
        """A marker that is not seen moves with its neighbours."""
        seen = np.flatnonzero(~np.isnan(sure_mm[:, 0]))
        if len(seen):
            moved_mm = (sure_mm - self._expected_mm)[seen]
            self._expected_mm += np.transpose(
                [np.interp(range(len(sure_mm)), seen, axis) for axis in moved_mm.T]
            )
