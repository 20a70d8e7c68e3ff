"""Polylines, measured by arc length."""

from dataclasses import dataclass

import numpy as np

STEP_MM = 2.0  # Between the points of a centerline.


@dataclass(frozen=True)
class Curve:
    """A line through (n, 3) points. The scope's runs from its foremost working sensor backwards."""

    points_mm: np.ndarray
    arc_mm: np.ndarray
    """(n,) the distance of each point from the first, along the line."""

    @classmethod
    def through(cls, points_mm: np.ndarray) -> "Curve":
        arc_mm = np.zeros(len(points_mm))
        steps = points_mm[1:] - points_mm[:-1]
        np.sqrt(np.vecdot(steps, steps)).cumsum(out=arc_mm[1:])
        return cls(points_mm, arc_mm)

    @property
    def length_mm(self) -> float:
        return float(self.arc_mm[-1])

    def at(self, arc_mm: np.ndarray) -> np.ndarray:
        """(..., 3) points at these distances from the start. Past an end it is that end."""
        points_mm = np.empty((*np.shape(arc_mm), 3))
        for axis in range(3):
            points_mm[..., axis] = np.interp(arc_mm, self.arc_mm, self.points_mm[:, axis])
        return points_mm


def evenly(points_mm: np.ndarray, step_mm: float = STEP_MM) -> Curve:
    """The line through `points_mm`, from end to end, with points about `step_mm` apart."""
    curve = Curve.through(points_mm)
    return Curve.through(
        curve.at(np.linspace(0, curve.length_mm, round(curve.length_mm / step_mm + 0.5) + 1))
    )


def nearest_arc(centerline: Curve, point_mm: np.ndarray) -> tuple[float, float]:
    """The arc of the centerline's nearest point, and the distance to it."""
    distances_mm = np.linalg.norm(centerline.points_mm - point_mm, axis=1)
    return float(centerline.arc_mm[distances_mm.argmin()]), float(distances_mm.min())


def project(line: Curve, point_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each straight piece of the line, the arc of its nearest point, and the distance to that."""
    steps_mm, away_mm = line.points_mm[1:] - line.points_mm[:-1], point_mm - line.points_mm[:-1]
    fraction = (np.vecdot(away_mm, steps_mm) / (np.vecdot(steps_mm, steps_mm) + 1e-12)).clip(0, 1)
    away_mm -= fraction[:, None] * steps_mm
    arc_mm = line.arc_mm[:-1] + fraction * (line.arc_mm[1:] - line.arc_mm[:-1])
    return arc_mm, np.sqrt(np.vecdot(away_mm, away_mm))


def interpolation(wanted_mm: np.ndarray, known_mm: np.ndarray) -> np.ndarray:
    """The (wanted, known) matrix that interpolates values from some rising arcs to others."""
    return np.transpose([np.interp(wanted_mm, known_mm, one) for one in np.eye(len(known_mm))])
