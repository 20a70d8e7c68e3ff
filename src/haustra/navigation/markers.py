"""Guidance by an estimator from `shape train`: its markers deform the centerline, and the tip lies on it."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from haustra.colon.anatomy import Colon
from haustra.colon.landmarks import find_junctions
from haustra.errors import HaustraError
from haustra.geometry.curves import STEP_MM, Curve, interpolation
from haustra.navigation.location import Location, place_on
from haustra.navigation.matching import KnownCurves
from haustra.scope.curve import inside, scope_curve, slid_mm
from haustra.scope.recording import Poses
from haustra.scope.tools import in_their_places
from haustra.shape.estimator import Estimator, ShapeEstimate

COLON_STEP_MM = 16.0
DRAWN_RADIUS_MM = 18.0  # Markers do not show how wide a colon is.
NARROWEST_MM = 15.0  # Of the lumen's radius when markers are checked against it: colons move after their CT.
NEAR_REST_MM = 12.0  # A CT cannot tell a mean shape this near the rest shape from it.
FAMILIAR_MM = 25.0  # From the sensors of the most similar training frame, as a root mean square.
ADVANCE_MM = 40.0  # A second look is shorter than this; an insertion is longer.
TURNED_MM = 15.0
MARGIN_PER_RADIUS = 0.66  # A normal error's 90% interval along one line, over its 90% ball.


def check_guides(estimator: Estimator) -> None:
    if not len(estimator.arrays.get("examples", ())):
        raise HaustraError(
            "this shape model does not hold the scope's courses in training, which guidance needs. "
            "Run `haustra shape train` again."
        )


def marker_colon(estimator: Estimator) -> Colon:
    """With no CT, the colon is the line from the anus through the mean markers."""
    anus = estimator.layout.anus
    line = Curve.through(
        np.vstack([*([anus.position_mm] if anus else []), estimator.arrays["mean_mm"][::-1]])
    )
    if line.length_mm < COLON_STEP_MM:
        raise HaustraError("this shape model's markers make no line, so they cannot be a colon. Give a plan.")
    arc_mm = np.union1d(np.arange(0, line.length_mm, STEP_MM), line.arc_mm)
    line, count = Curve(line.at(arc_mm), arc_mm), len(arc_mm)
    note = (
        "There is no CT: the colon is the line through the markers, and its width and segments are guesses."
    )
    return Colon(
        line, np.full(count, DRAWN_RADIUS_MM), np.zeros(count, bool), find_junctions(line, {}), notes=(note,)
    )


def _in_order(distances_mm: np.ndarray) -> np.ndarray:
    """For each row, a column that is none before the last row's, with the least distance in all."""
    totals_mm = distances_mm.copy()
    for row in range(1, len(totals_mm)):
        totals_mm[row] += np.minimum.accumulate(totals_mm[row - 1])
    columns = [totals_mm.shape[1] - 1]
    for total_mm in totals_mm[::-1]:
        columns.append(int(total_mm[: columns[-1] + 1].argmin()))
    return np.array(columns[:0:-1])


def attach(estimator: Estimator, colon: Colon) -> tuple[np.ndarray, np.ndarray]:
    """Each marker's arc, and its place while the colon lies as on CT, from the anus on.

    Raises:
        HaustraError: The markers do not lie along this colon.
    """
    mean_mm = estimator.arrays["mean_mm"][::-1]
    rest_mm = estimator.arrays.get("rest_mm", mean_mm[::-1])[::-1]
    if np.linalg.norm(mean_mm - rest_mm, axis=1).mean() < NEAR_REST_MM:
        rest_mm = mean_mm
    distances_mm = cdist(rest_mm, colon.centerline.points_mm)
    points = _in_order(distances_mm)
    markers_off_mm = distances_mm[np.arange(len(points)), points].mean()
    tips_mm = estimator.arrays.get("tips_at_rest_mm", estimator.arrays["examples"][:, 0, :3])
    tips_off_mm = KDTree(colon.centerline.points_mm).query(tips_mm)[0].mean() if len(tips_mm) else np.inf
    radius_mm = max(colon.radius_mm[points].mean(), NARROWEST_MM)
    # Markers on the wall lie outside the lumen, but then the tip has passed inside it.
    if min(markers_off_mm, tips_off_mm) > radius_mm or markers_off_mm > 3 * radius_mm:
        raise HaustraError(
            f"the markers are of another colon than the plan's: they lie {markers_off_mm:.0f} mm from its "
            f"centerline on average, and the tip's path {tips_off_mm:.0f} mm. Use the CT that the recordings "
            "were registered to."
        )
    return colon.centerline.arc_mm[points], rest_mm


class MarkerLocator:
    def __init__(self, estimator: Estimator, colon: Colon, colon_arc_mm: np.ndarray | None = None) -> None:
        check_guides(estimator)
        self._estimator, self._examples = estimator, estimator.arrays["examples"]
        line, layout = colon.centerline, estimator.layout
        self.anus = layout.anus
        even_mm = np.linspace(0, line.length_mm, round(line.length_mm / COLON_STEP_MM) + 1)
        self.colon_arc_mm = even_mm if colon_arc_mm is None else colon_arc_mm
        arcs_mm, self._markers_at_rest_mm = attach(estimator, colon)
        # With the markers' own arcs, a line through the markers keeps its corners.
        self._arc_mm = np.union1d(self.colon_arc_mm, arcs_mm)
        self._shown = self._arc_mm.searchsorted(self.colon_arc_mm)
        self._rest_mm = line.at(self._arc_mm)
        self._moving = interpolation(self._arc_mm, np.r_[0, arcs_mm.clip(1e-6)])[:, 1:]  # The anus stays.
        self._nearby = interpolation(self._arc_mm, arcs_mm)
        within = np.where(self._examples[..., 6:] > 0, self._examples, np.nan)
        scopes = [scope for one in within if (scope := scope_curve(one[:, :3], one[:, 3:6], layout.anus))]
        self.curves = KnownCurves.of(scopes)
        self.arc_per_depth = arcs_mm[-1] / max(*(scope.length_mm for scope in scopes), 1.0)
        places = in_their_places(layout.sensors)
        self._rows = [places.index(name) for name in layout.sensors]
        self._longest_advance_mm = estimator.arrays.get("longest_advance_mm", np.zeros(1)).item() + ADVANCE_MM
        self._advance_mm = self._farthest_mm = 0.0
        self.restart()

    def restart(self) -> None:
        self._stream = self._estimator.start()
        self._before: Poses | None = None

    def __call__(self, poses: Poses, scope: Curve) -> Location:
        poses = self._as_trained(poses)
        estimate = self._stream(poses)
        if np.isnan(estimate.radius_mm).any():  # No method should be worse than the mean shape.
            estimate = ShapeEstimate(estimate.markers_mm, self._estimator.arrays["blind_radius_mm"])
        moves_mm = estimate.markers_mm[::-1] - self._markers_at_rest_mm
        colon = Curve(self._rest_mm + self._moving @ moves_mm, self._arc_mm)
        radius_mm = self._nearby @ estimate.radius_mm[::-1]
        arc_mm, other_mm = place_on(colon, scope.points_mm[0], scope.length_mm * self.arc_per_depth)
        return Location(
            arc_mm,
            max(MARGIN_PER_RADIUS * float(np.interp(arc_mm, self._arc_mm, radius_mm)), other_mm),
            self._unfamiliar_mm(poses) / FAMILIAR_MM,
            colon.points_mm[self._shown],
            radius_mm[self._shown],
            "the scope is going in, and the shape model knows only withdrawal" * self._is_going_in(poses),
            estimate,
        )

    def _as_trained(self, poses: Poses) -> Poses:
        """The model's sensors, by their places from the tip."""
        absent = np.full((self._rows[-1] + 1, 3), np.nan)
        position_mm, direction = (np.vstack([one, absent]) for one in (poses.position_mm, poses.direction))
        return Poses(poses.time_s, position_mm[self._rows], direction[self._rows])

    def _unfamiliar_mm(self, poses: Poses) -> float:
        used = inside(poses.position_mm, self.anus)
        away_mm = self._examples[:, used, :3] - poses.position_mm[used]
        return float(np.sqrt(np.vecdot(away_mm, away_mm).mean(axis=1).min())) if len(used) else 0.0

    def _is_going_in(self, poses: Poses) -> bool:
        """From an advance that is longer than any in training, until the scope turns back."""
        fed_mm, self._before = self._before and slid_mm(self._before, poses), poses
        self._advance_mm = max(self._advance_mm + (fed_mm or 0.0), 0.0)
        if self._advance_mm < self._farthest_mm - TURNED_MM and self._farthest_mm > self._longest_advance_mm:
            self._advance_mm = self._farthest_mm = 0.0
        self._farthest_mm = max(self._farthest_mm, self._advance_mm)
        return self._farthest_mm > self._longest_advance_mm
