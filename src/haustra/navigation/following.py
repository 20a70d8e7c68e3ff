"""A colon that the scope has not straightened or looped: its wall just follows the shaft a little.

The tip is supple, so its path shows where the lumen lies unloaded. The shaft behind it is stiff. It cuts
corners, takes the wall part of the way with it, and drags it along by friction.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from haustra.geometry.curves import Curve
from haustra.navigation.features import STRIDE_MM
from haustra.navigation.location import Location, place_on

# The first three were chosen on a real phantom. benchmarks/navigation_phantom.py chooses them in each fold.
FOLLOWING = 0.45  # Of the shaft's distance from the lumen.
DRAG_MM = 5.0
UNFITTED = 0.2  # Of both, while no recording has shown where the lumen is.
DRAG_OVER_MM = 60.0  # Of shaft fed, in which the drag turns round.
GRID_MM = 10.0
SPREAD_MM = 30.0  # The length of wall that moves together.
PATH_MM = 15.0  # The tip's path is averaged over this length.
MARGIN_MM, RADIUS_MM = 14.0, 22.0  # They hold the tip and the wall 9 times in 10 on that phantom.
LEFT_MM = 30.0  # From the lumen, as a root mean square. A shaft so far off has moved the colon by much.
PLEATED_MM = 100.0  # So has one whose length inside differs this much from the tip's arc,
PLEATED = 0.15  # and by this fraction of it. A spline through few sensors cuts that much off the bends.


class Following:
    """Follows one procedure. `arrays` may hold what `fit_following` found."""

    def __init__(self, centerline: Curve, colon_arc_mm: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        self._centerline, self._grid_mm = centerline, _grid_mm(centerline)
        self._lumen_mm = arrays.get("lumen_mm", centerline.at(self._grid_mm))
        self.is_fitted = "lumen_mm" in arrays
        self._gain = 1.0 if self.is_fitted else UNFITTED
        spreading = _kernel(colon_arc_mm, self._grid_mm, SPREAD_MM)
        self._spreading = spreading / spreading.sum(axis=1, keepdims=True)
        self.rest_mm = centerline.at(colon_arc_mm)
        self._unloaded_mm = self.rest_mm - arrays.get("usual_move_mm", 0.0)
        self._drag, self._fed_mm = 1.0, np.nan  # Whatever is inside at the start was pushed there.

    def __call__(self, scope: Curve) -> Location:
        """Its novelty score is over 1 if the scope shows that the colon is deformed by more than this."""
        points_mm, length_mm = scope.points_mm, scope.length_mm
        arc_mm, other_mm = place_on(self._centerline, points_mm[0], length_mm)
        if not abs(fed_mm := length_mm - self._fed_mm) < STRIDE_MM:
            if not np.isnan(fed_mm):
                self._drag += (np.sign(fed_mm) - self._drag) * -np.expm1(-abs(fed_mm) / DRAG_OVER_MM)
            self._fed_mm = length_mm
        apart_mm2 = cdist(self._lumen_mm, points_mm, "sqeuclidean")
        nearest = apart_mm2.argmin(axis=1)
        along = points_mm[np.maximum(nearest - 1, 0)] - points_mm[np.minimum(nearest + 1, len(points_mm) - 1)]
        along /= np.sqrt(np.vecdot(along, along))[:, None] + 1e-9
        aside_mm = points_mm[nearest] - self._lumen_mm
        aside_mm -= np.vecdot(aside_mm, along)[:, None] * along
        threaded = ((arc_mm - self._grid_mm) / (2 * GRID_MM) + 0.5).clip(0, 1)[:, None]
        moves_mm = self._gain * threaded * (FOLLOWING * aside_mm + DRAG_MM * self._drag * along)
        left_mm, pleated_mm = np.sqrt(apart_mm2.min(axis=0).mean()), abs(length_mm - arc_mm)
        return Location(
            arc_mm,
            max(MARGIN_MM, pleated_mm / 3, other_mm),
            max(left_mm / LEFT_MM, pleated_mm / max(PLEATED_MM, PLEATED * arc_mm)),
            self._unloaded_mm + self._spreading @ moves_mm,
            np.full(len(self.rest_mm), RADIUS_MM),
        )


def fit_following(
    centerline: Curve, colon_arc_mm: np.ndarray, runs: Sequence[Sequence[Curve]]
) -> dict[str, np.ndarray]:
    """From the scope alone, in each frame of some runs: where the lumen is, and the wall's mean move.

    That move is taken off again. Sensors show how the wall moves, but not where it lay during the CT.
    """
    grid_mm = _grid_mm(centerline)
    tips_mm = np.array([scope.points_mm[0] for run in runs for scope in run])
    arcs_mm = np.array(
        [place_on(centerline, one.points_mm[0], one.length_mm)[0] for run in runs for one in run]
    )
    lumen = Curve(centerline.at(grid_mm), grid_mm)
    for _ in range(3):
        weights = _kernel(grid_mm, arcs_mm, PATH_MM)
        moves_mm = weights @ (tips_mm - lumen.at(arcs_mm)) / (weights.sum(axis=1, keepdims=True) + 1)
        lumen = Curve(lumen.points_mm + moves_mm, grid_mm)
        arcs_mm = np.array([place_on(lumen, *tip)[0] for tip in zip(tips_mm, arcs_mm, strict=True)])
    arrays, colons_mm = {"lumen_mm": lumen.points_mm}, []
    for run in runs:
        colons_mm += [one.colon_mm for one in map(Following(centerline, colon_arc_mm, arrays), run)]
    return {**arrays, "usual_move_mm": np.mean(colons_mm, axis=0) - centerline.at(colon_arc_mm)}


def _grid_mm(centerline: Curve) -> np.ndarray:
    return np.linspace(centerline.arc_mm[0], centerline.length_mm, int(centerline.length_mm / GRID_MM) + 2)


def _kernel(at_mm: np.ndarray, of_mm: np.ndarray, width_mm: float) -> np.ndarray:
    return np.exp(-0.5 * (np.subtract.outer(at_mm, of_mm) / width_mm) ** 2)
