"""Polyps seen on CT, placed on the centerline."""

from collections.abc import Iterable

import numpy as np

from haustra.colon.anatomy import Colon, Target
from haustra.errors import HaustraError
from haustra.geometry.points import Point
from haustra.geometry.transforms import FLIP_RAS

FARTHEST_MM = 30.0  # Outside the lumen's inscribed tube. A haustral pocket reaches some 20 mm beyond it.


def place_targets(colon: Colon, points: Iterable[Point], where: object) -> tuple[Target, ...]:
    """Each point at the stretch whose wall is nearest, so a polyp is not given to a thin loop that
    passes by."""

    def outside_mm(point_mm: np.ndarray) -> np.ndarray:
        return np.linalg.norm(colon.centerline.points_mm - point_mm, axis=1) - colon.radius_mm

    targets = []
    for number, (name, point_mm) in enumerate(points, start=1):
        name, gaps_mm = name or f"target {number}", outside_mm(point_mm)
        if gaps_mm.min() > FARTHEST_MM:
            flipped = outside_mm(point_mm * FLIP_RAS).min() <= FARTHEST_MM
            raise HaustraError(
                f"{where}: {name!r} lies {gaps_mm.min():.0f} mm outside the colon. "
                + (
                    "It would fit as RAS: name the columns r, a, s."
                    if flipped
                    else "Mark it on this same scan."
                )
            )
        # A change of radius tilts the nearest wall; the place along the colon is straight across
        # from the point.
        near = abs(colon.centerline.arc_mm - colon.centerline.arc_mm[gaps_mm.argmin()]) < 25
        arc_mm = colon.centerline.arc_mm[near][(gaps_mm + colon.radius_mm)[near].argmin()]
        targets.append(Target(name, tuple(point_mm.tolist()), float(arc_mm)))
    return tuple(targets)
