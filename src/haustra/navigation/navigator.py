"""From one frame of poses to the tip's place in the CT. It uses the present and the past alone."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from haustra.colon.anatomy import Colon
from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.navigation.correction import CorrectedLocator
from haustra.navigation.location import Location, Locator
from haustra.navigation.markers import MarkerLocator, marker_colon
from haustra.navigation.matching import CurveMatcher
from haustra.navigation.model import PatientLocator
from haustra.navigation.placement import PatientFrame, moved
from haustra.navigation.plan import Plan
from haustra.scope.curve import scope_curve, slid_mm
from haustra.scope.recording import Poses
from haustra.shape.estimator import Estimator, ShapeEstimate
from haustra.shape.layout import STEPS

State = Literal["tracking", "uncertain", "lost"]

WIDEST_TRACKING_MM = 30.0  # Margins: half an interval's width.
WIDEST_UNCERTAIN_MM = 150.0
LOST_NOVELTY = 3.0
DOUBT_S = 1.0  # After an unusual frame, before the place is trusted again.
BLIND_S = 0.5  # With no sensor at all, before the tip is lost.
BLIND_MM_PER_S = 20.0  # How fast the tip may move unseen.
UNSEEN_REFERENCE_S = 0.5
INSERTED_MM = 60.0  # Before that, a shaft that moves sideways is being carried, and the patient lies still.
SLID_MM = 20.0  # A scope that is held beside the patient can seem to be inside, but it does not slide.
RETRY_S = 0.5  # Between attempts to register from the curve.
CURVE_MARGIN = (
    1.3  # A registration from the curve absorbs some of the colon's shift, and is the worse for it.
)


@dataclass(frozen=True)
class Fix:
    """Where the tip is. Arcs are along the CT centerline from the anus; points are in the CT's
    coordinates."""

    time_s: float
    arc_mm: float
    low_mm: float
    high_mm: float
    """The 90% interval."""
    segment: str
    state: State
    reason: str
    """Why the state is not `tracking`."""
    to_targets_mm: np.ndarray
    """For each of the plan's targets: positive if it lies deeper than the tip, negative if nearer
    the anus."""
    colon_mm: np.ndarray
    """The deformed centerline, at `Navigator.colon_arc_mm`."""
    scope_mm: np.ndarray
    """(points, 3) from the foremost working sensor to the anus; empty if unknown."""
    colon_radius_mm: np.ndarray = field(default_factory=lambda: np.empty(0))
    """For each point of `colon_mm`, the ball that holds the true point 9 times in 10."""
    markers: ShapeEstimate | None = None
    """With a `shape` model, its own estimate."""


class Navigator:
    """Follows the tip through one procedure. Call `update` with each frame, in order.

    Args:
        plan: The patient's trained plan, from `ready_plan`. With `shape`, its `colon` is enough; and with
            None, the markers are the colon.
        ct_from_tracker: A (4, 4) transform that holds for the first frame, from `register_landmarks`.
            Without it, the registration comes from the scope's curve.
        shape: An estimator from `load_estimator`, to use in place of the plan's simulations.
        shrink: Keep to the CT's shape until the scope shows that the colon has left it. False always trusts
            the simulations, which on a real phantom was worse.

    Attributes:
        colon: The plan's, or the line through the markers.
        colon_arc_mm: The arc of each point of `Fix.colon_mm`.

    Raises:
        HaustraError: `shape` is a model of another colon than the plan's.
    """

    def __init__(
        self,
        plan: Plan | Colon | None,
        ct_from_tracker: np.ndarray | None = None,
        *,
        shape: Estimator | None = None,
        shrink: bool = True,
    ) -> None:
        self._locator: Locator
        if shape:
            self.colon = plan.colon if isinstance(plan, Plan) else plan or marker_colon(shape)
            self._locator = MarkerLocator(shape, self.colon)
        elif not isinstance(plan, Plan):
            raise HaustraError("A navigator needs a trained plan, a shape model, or both. Give one.")
        elif plan.shape:
            self.colon, self._locator = plan.colon, CorrectedLocator(plan, shrink)
        else:
            self.colon, self._locator = plan.colon, PatientLocator(plan.model, plan.colon.centerline, shrink)
        self.colon_arc_mm = self._locator.colon_arc_mm
        self._targets_mm = np.array([target.arc_mm for target in self.colon.targets])
        self._patient, self._matcher = PatientFrame(), CurveMatcher(self._locator.curves)
        self._ct_from_patient = ct_from_tracker
        self._by_landmarks = self._trusted = ct_from_tracker is not None
        self._inserted, self._fed_mm = False, 0.0
        rest_mm = self.colon.centerline.at(self.colon_arc_mm)
        self._estimate = Location(0.0, np.inf, 0.0, rest_mm, np.zeros(len(rest_mm)))
        self._before: Poses | None = None
        self._seen_s = self._doubted_s = self._tried_s = -np.inf

    def update(self, poses: Poses) -> Fix:
        """Take the next frame's poses, tip first, and return where the tip is in that frame."""
        poses = self._patient(poses, self._inserted)
        working = poses.working
        count = np.count_nonzero(working)
        if count:
            self._seen_s = poses.time_s
        if working[0] and count > 2:
            self._register(poses)
        scope = None
        if self._ct_from_patient is not None:
            in_ct = moved(poses, self._ct_from_patient)
            scope = scope_curve(in_ct.position_mm, in_ct.direction, self._locator.anus, STEPS)
        if scope and working[0]:
            self._estimate = self._locator(in_ct, scope)
            if self._estimate.novelty_score > 1:
                self._doubted_s, self._fed_mm = poses.time_s, 0.0
            elif self._trusted and poses.time_s - self._doubted_s > DOUBT_S:
                if not self._inserted and self._before:
                    self._fed_mm += slid_mm(self._before, poses) or 0.0
                has_slid = self._inserted or abs(self._fed_mm) > SLID_MM
                self._inserted = has_slid and self._estimate.arc_mm > INSERTED_MM
        else:
            self._coast(poses)
        self._before = poses
        return self._fix(poses, scope)

    def _register(self, poses: Poses) -> None:
        """Keep a registration from the curve up to date. Landmarks hold until the patient moves unseen."""
        matcher, novelty_score = self._matcher, self._estimate.novelty_score
        self._by_landmarks &= not self._patient.rolling
        if self._patient.rolling or (
            self._by_landmarks and (novelty_score < 1 or self._patient.seen_s is not None)
        ):
            matcher.forget()
            return
        misfit = novelty_score > LOST_NOVELTY and not self._by_landmarks
        if misfit and poses.time_s > self._tried_s + RETRY_S:
            matcher.forget()
        if not matcher.is_new(poses.position_mm[0]):
            return
        scope, was_sure = scope_curve(poses.position_mm, poses.direction, None, STEPS), matcher.sure
        assert scope
        matched, self._tried_s = matcher.register(scope, self._ct_from_patient), poses.time_s
        if misfit or matcher.sure or not self._trusted:
            if not was_sure:
                self._locator.restart()  # Its memory is in coordinates that may now change by much.
            self._ct_from_patient, self._by_landmarks, self._trusted = matched, False, matcher.sure

    def _coast(self, poses: Poses) -> None:
        """Without the tip's sensor, follow how far the rest of the shaft slides, and widen the interval."""
        if self._before is None:
            return
        fed_mm = slid_mm(self._before, poses)
        blind_mm = BLIND_MM_PER_S * abs(poses.time_s - self._before.time_s)
        step_mm = (fed_mm or 0.0) * self._locator.arc_per_depth
        arc_mm, margin_mm = self._estimate[:2]
        self._estimate = self._estimate._replace(
            arc_mm=arc_mm + step_mm, margin_mm=margin_mm + (blind_mm if fed_mm is None else abs(step_mm))
        )

    def _fix(self, poses: Poses, scope: Curve | None) -> Fix:
        colon, estimate = self.colon, self._estimate
        arc_mm = float(min(max(estimate.arc_mm, 0.0), colon.length_mm))
        margin_mm = estimate.margin_mm * (1 if self._by_landmarks else CURVE_MARGIN)
        state, reason = self._state(poses, arc_mm, margin_mm)
        if state == "lost" and poses.working[0]:
            margin_mm = np.inf
        return Fix(
            poses.time_s,
            arc_mm,
            float(max(arc_mm - margin_mm, 0.0)),
            float(min(arc_mm + margin_mm, colon.length_mm)),
            colon.segment(arc_mm),
            state,
            reason,
            self._targets_mm - arc_mm,
            estimate.colon_mm,
            scope.points_mm if scope else np.empty((0, 3)),
            estimate.radius_mm,
            estimate.markers,
        )

    def _state(self, poses: Poses, arc_mm: float, margin_mm: float) -> tuple[State, str]:
        now_s, reference_s, colon = poses.time_s, self._patient.seen_s, self.colon
        unmeasured = ", and the reference sensor cannot show a turn about its axis" * self._patient.five_dof
        if now_s - self._seen_s > BLIND_S:
            return "lost", "no sensor is seen"
        if self._patient.rolling:
            return "lost", f"the patient is moving{unmeasured}"
        if not self._trusted and poses.working[0]:
            return "lost", "not registered yet: insert the scope further, or give landmarks"
        if not poses.working[0]:
            is_near = self._trusted and margin_mm <= WIDEST_UNCERTAIN_MM
            return "uncertain" if is_near else "lost", "the tip's sensor is not seen"
        if self._estimate.novelty_score > LOST_NOVELTY or margin_mm > WIDEST_UNCERTAIN_MM:
            return "lost", "the scope's shape does not fit this colon"
        if not (self._by_landmarks or self._matcher.sure):
            return "uncertain", f"the patient has moved{unmeasured}"
        if now_s - self._doubted_s < DOUBT_S:
            return "uncertain", "the scope's shape is unusual"
        if self._estimate.untrained:
            return "uncertain", self._estimate.untrained
        if reference_s is not None and now_s - reference_s > UNSEEN_REFERENCE_S:
            return "uncertain", "the reference sensor is not seen"
        if margin_mm > WIDEST_TRACKING_MM:
            return "uncertain", "several places fit"
        if colon.bridged[colon.centerline.arc_mm.searchsorted(arc_mm)]:
            return "uncertain", "the colon was collapsed here on CT"
        return "tracking", ""
