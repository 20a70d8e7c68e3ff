"""What the navigator asks of a model: from the scope in the CT's coordinates to the tip and the colon."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from haustra.geometry.curves import Curve, project
from haustra.navigation.matching import KnownCurves
from haustra.scope.recording import Anus, Poses
from haustra.shape.estimator import ShapeEstimate

PLAUSIBLE_MM = 100.0  # Between the tip's arc and the one that the insertion length suggests.
IMPLAUSIBILITY = 0.15  # Each millimetre more counts like lying this much farther from the centerline.
ALIKE_MM = 5.0  # A place that is no farther than the nearest by this much could be the right one too.
ELSEWHERE_MM = 60.0  # Along the centerline: another loop, and not just the other side of a bend.


class Location(NamedTuple):
    arc_mm: float
    margin_mm: float
    """Half the width of the 90% interval."""
    novelty_score: float
    """Above 1 if the scope lies unlike any that the model knows."""
    colon_mm: np.ndarray
    """(points, 3) at the locator's `colon_arc_mm`."""
    radius_mm: np.ndarray
    """(points,) the ball about each that holds the true point 9 times in 10."""
    untrained: str = ""
    """How else this frame is outside the model's training, if it is."""
    markers: ShapeEstimate | None = None


class Locator(Protocol):
    """Follows one procedure."""

    anus: Anus | None
    colon_arc_mm: np.ndarray
    arc_per_depth: float
    curves: KnownCurves

    def __call__(self, poses: Poses, scope: Curve) -> Location:
        """For a frame in which the tip's sensor works."""

    def restart(self) -> None:
        """Forget the frames so far, as their coordinates were not the CT's."""


def place_on(line: Curve, tip_mm: np.ndarray, expected_mm: float) -> tuple[float, float]:
    """The tip's nearest arc, and how far along the line another loop fits as well, or 0."""
    arcs_mm, apart_mm = project(line, tip_mm)
    apart_mm += IMPLAUSIBILITY * np.maximum(abs(arcs_mm - expected_mm) - PLAUSIBLE_MM, 0)
    arc_mm = float(arcs_mm[apart_mm.argmin()])
    other_mm = float(abs(arcs_mm[apart_mm < apart_mm.min() + ALIKE_MM] - arc_mm).max())
    return arc_mm, other_mm if other_mm > ELSEWHERE_MM else 0.0


def blended(one: Location, other: Location, weight: float) -> Location:
    """From `one` at a weight of 0 to `other` at 1. In between, the intervals also span their difference."""
    if weight in (0, 1):
        return other._replace(markers=None) if weight else one
    rest, apart_mm = 1 - weight, one.colon_mm - other.colon_mm
    margin_mm = rest * one.margin_mm + weight * other.margin_mm
    radius_mm = rest * one.radius_mm + weight * other.radius_mm
    return Location(
        rest * one.arc_mm + weight * other.arc_mm,
        math.sqrt(margin_mm**2 + 4 * rest * weight * (one.arc_mm - other.arc_mm) ** 2),
        rest * one.novelty_score + weight * other.novelty_score,
        other.colon_mm + rest * apart_mm,
        np.sqrt(radius_mm**2 + rest * weight * np.vecdot(apart_mm, apart_mm)),
    )
