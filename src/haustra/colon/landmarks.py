"""Where the segments meet: found from the centerline's course, unless the user says."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from haustra.colon.anatomy import JUNCTIONS
from haustra.errors import HaustraError
from haustra.geometry.curves import Curve, nearest_arc
from haustra.geometry.points import read_points
from haustra.storage.tables import plain_name

LANDMARKS = ("anus", *JUNCTIONS, "cecum")
SHORT_NAMES = ("anus", "RSJ", "DSJ", "SF", "HF", "ICV", "AO")
RECTUM_MM = 170.0
CECUM_MM = 60.0
FARTHEST_MM = 60.0  # From the centerline: more than any colon's radius.


def read_landmarks(path: Path) -> dict[str, np.ndarray]:
    """Points by their name in `LANDMARKS`."""
    known = {
        plain_name(name): landmark
        for names in (LANDMARKS, SHORT_NAMES)
        for name, landmark in zip(names, LANDMARKS, strict=True)
    }
    landmarks = {}
    for name, point_mm in read_points(path):
        landmark = known.get(plain_name(name))
        if landmark is None or landmark in landmarks:
            raise HaustraError(
                f"{path}: {name!r} is not a landmark, or is there twice. Use each at most once: "
                f"{', '.join(LANDMARKS)}."
            )
        landmarks[landmark] = point_mm
    return landmarks


def find_junctions(centerline: Curve, given: Mapping[str, np.ndarray]) -> np.ndarray:
    """The arc of each of `JUNCTIONS`. The flexures and the sigmoid's end are corners of the colon's frame."""
    arc_mm, length_mm = centerline.arc_mm, centerline.length_mm
    left_mm, _, up_mm = centerline.points_mm.T
    found = np.full(len(JUNCTIONS), np.nan)
    for number, name in enumerate(JUNCTIONS):
        if name in given:
            found[number], distance_mm = nearest_arc(centerline, given[name])
            if distance_mm > FARTHEST_MM:
                raise HaustraError(
                    f"the landmark {name!r} is {distance_mm:.0f} mm from the centerline. "
                    "Move it into the colon, and check whether its file is in LPS or RAS."
                )
    if (np.diff(found[~np.isnan(found)]) <= 0).any():
        raise HaustraError(f"the landmarks are out of order. From the anus they are: {', '.join(JUNCTIONS)}.")

    def settle(number: int, score: np.ndarray, fractions: tuple[float, float]) -> None:
        """Put an open junction at the best score within these fractions of the way between its known
        neighbours."""
        if np.isnan(found[number]):
            start_mm, end_mm = np.nanmax([0, *found[:number]]), np.nanmin([*found[number:], length_mm])
            low_mm, high_mm = start_mm + (end_mm - start_mm) * np.array(fractions)
            within = slice(np.searchsorted(arc_mm, low_mm), np.searchsorted(arc_mm, high_mm) + 1)
            found[number] = arc_mm[within][score[within].argmax()]

    settle(2, up_mm + 0.5 * left_mm, (0.2, 0.85))
    settle(3, up_mm - 0.5 * left_mm, (0.2, 0.9))
    settle(1, left_mm - 0.7 * up_mm, (0.45, 0.85))
    settle(0, -abs(arc_mm - RECTUM_MM), (0.05, 0.6))
    settle(4, -abs(length_mm - arc_mm - CECUM_MM), (0.5, 0.95))
    return found
