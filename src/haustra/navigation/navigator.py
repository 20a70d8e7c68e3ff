"""From one frame of poses to the tip's place in the CT. It uses the present and the past alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from haustra.geometry.curves import Curve
from haustra.navigation.features import TipFeatures
from haustra.navigation.matching import CurveMatcher
from haustra.navigation.model import TipEstimate, shrunk
from haustra.navigation.placement import PatientFrame, moved
from haustra.navigation.plan import Plan
from haustra.scope.curve import scope_curve
from haustra.scope.recording import Poses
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


class Navigator:
    """Follows the tip through one procedure. Call `update` with each frame, in order.

    Args:
        plan: The patient's trained plan, from `ready_plan`.
        ct_from_tracker: A (4, 4) transform that holds for the first frame, from `register_landmarks`.
            Without it, the registration comes from the scope's curve.
        shrink: Draw a slightly deformed `Fix.colon_mm` towards the CT's shape. False gives all of the
            simulated deformation, which on a real phantom was worse than none.
    """

    def __init__(self, plan: Plan, ct_from_tracker: np.ndarray | None = None, *, shrink: bool = True) -> None:
        self._colon, self._model = plan.colon, plan.model
        self.colon_arc_mm = plan.model.arrays["marker_arc_mm"][::-1]
        self._targets_mm = np.array([target.arc_mm for target in plan.colon.targets])
        self._patient, self._features = PatientFrame(), TipFeatures()
        self._matcher = CurveMatcher(plan.model.arrays)
        self._ct_from_patient = ct_from_tracker
        self._by_landmarks = self._trusted = ct_from_tracker is not None
        self._inserted = False
        self._rest_mm, self._shrink = plan.colon.centerline.at(self.colon_arc_mm[::-1]), shrink
        self._estimate = TipEstimate(0.0, np.inf, 0.0, self._rest_mm)
        self._before: Poses | None = None
        self._seen_s = self._doubted_s = self._tried_s = -np.inf

    def update(self, poses: Poses) -> Fix:
        """Take the next frame's poses, tip first, and return where the tip is in that frame."""
        poses = self._patient(poses, self._inserted)
        working = poses.working
        if working.any():
            self._seen_s = poses.time_s
        if working[0] and working.sum() > 2:
            self._register(poses)
        scope = None
        if self._ct_from_patient is not None:
            in_ct = moved(poses, self._ct_from_patient)
            scope = self._model.scope(in_ct)
        if scope and working[0]:
            self._estimate = self._model.read(self._features(scope, in_ct.direction[0]))
            if self._shrink:
                colon_mm = shrunk(self._estimate.markers_mm, self._rest_mm, scope.points_mm)
                self._estimate = self._estimate._replace(markers_mm=colon_mm)
            if self._estimate.novelty_score > 1:
                self._doubted_s = poses.time_s
            elif self._trusted and poses.time_s - self._doubted_s > DOUBT_S:
                self._inserted = self._estimate.arc_mm > INSERTED_MM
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
                self._features = TipFeatures()  # Its memory is in coordinates that may now change by much.
            self._ct_from_patient, self._by_landmarks, self._trusted = matched, False, matcher.sure

    def _coast(self, poses: Poses) -> None:
        """Without the tip's sensor, follow how far the rest of the shaft slides, and widen the interval."""
        if self._before is None or len(self._before.direction) != len(poses.direction):
            return
        slid_mm = np.vecdot(poses.position_mm - self._before.position_mm, poses.direction)
        slid_mm = slid_mm[~np.isnan(slid_mm)]
        blind_mm = BLIND_MM_PER_S * abs(poses.time_s - self._before.time_s)
        step_mm = slid_mm.mean() * self._model.arrays["arc_per_depth"][0] if len(slid_mm) else 0.0
        arc_mm, margin_mm = self._estimate[:2]
        self._estimate = self._estimate._replace(
            arc_mm=arc_mm + step_mm, margin_mm=margin_mm + (abs(step_mm) if len(slid_mm) else blind_mm)
        )

    def _fix(self, poses: Poses, scope: Curve | None) -> Fix:
        colon, estimate = self._colon, self._estimate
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
            estimate.markers_mm[::-1],
            scope.points_mm if scope else np.empty((0, 3)),
        )

    def _state(self, poses: Poses, arc_mm: float, margin_mm: float) -> tuple[State, str]:
        now_s, reference_s, colon = poses.time_s, self._patient.seen_s, self._colon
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
        if reference_s is not None and now_s - reference_s > UNSEEN_REFERENCE_S:
            return "uncertain", "the reference sensor is not seen"
        if margin_mm > WIDEST_TRACKING_MM:
            return "uncertain", "several places fit"
        if colon.bridged[colon.centerline.arc_mm.searchsorted(arc_mm)]:
            return "uncertain", "the colon was collapsed here on CT"
        return "tracking", ""
