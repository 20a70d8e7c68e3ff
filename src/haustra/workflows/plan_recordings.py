"""`haustra plan --recordings`: bring real recordings into a plan's coordinates, and correct it by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.navigation.correction import with_scopes
from haustra.navigation.markers import attach
from haustra.navigation.navigator import Navigator
from haustra.navigation.placement import register_landmarks, with_the_patient_still
from haustra.navigation.plan import Plan
from haustra.progress import log
from haustra.scope.reading import read_recording
from haustra.scope.recording import Recording
from haustra.shape.methods import fit_estimator
from haustra.storage.files import StrPath
from haustra.workflows.shape import known_terms
from haustra.workflows.tracking import TrackingOptions

SAME_ANUS_MM = 50.0
LEAST_PLACED = 0.4  # Of a recording's frames. With fewer, it is of another colon.


@dataclass(frozen=True)
class PlanRecording:
    path: StrPath
    recording: Recording
    ct_from_tracker: np.ndarray | None
    """From the landmarks beside it."""

    @classmethod
    def read(cls, path: StrPath) -> "PlanRecording":
        landmarks = TrackingOptions(str(path)).landmarks()
        registration = register_landmarks(landmarks).fixed_from_moving if landmarks else None
        return cls(path, read_recording(path), registration)

    @property
    def has_markers(self) -> bool:
        return self.recording.markers_mm is not None and bool(np.isfinite(self.recording.markers_mm).any())

    def scopes(self, plan: Plan) -> list[Curve]:
        """In each frame whose place is known."""
        anus, ct_from_tracker = self.recording.anus, self.ct_from_tracker
        is_in_ct = anus and np.linalg.norm(anus.position_mm - plan.colon.anus.position_mm) < SAME_ANUS_MM
        if ct_from_tracker is None and (is_in_ct or self.has_markers):
            ct_from_tracker = np.eye(4)
        navigator = Navigator(plan, ct_from_tracker, shape=plan.shape if self.has_markers else None)
        fixes = zip(map(navigator.update, self.recording), self.recording, strict=True)
        scopes = [
            Curve.through(fix.scope_mm) for fix, poses in fixes if fix.state != "lost" and poses.working[0]
        ]
        if len(scopes) < LEAST_PLACED * len(self.recording):
            raise HaustraError(
                f"{self.path}: it fits this colon in only {len(scopes)} of {len(self.recording)} frames. "
                "Give recordings of this colon, with a registration.csv beside each if it has landmarks."
            )
        return scopes

    def in_ct(self, plan: Plan) -> Recording:
        still = with_the_patient_still(self.recording)
        still = still if self.ct_from_tracker is None else still.transformed(self.ct_from_tracker)
        return replace(still, anus=still.anus or plan.model.layout.anus)


def corrected(plan: Plan, runs: Sequence[PlanRecording]) -> Plan:
    terms, shape = known_terms([run.path for run in runs]), None
    if marked := [run for run in runs if run.has_markers]:
        shape = replace(fit_estimator([run.in_ct(plan) for run in marked]), terms=terms)
        try:
            attach(shape, plan.colon)
        except HaustraError as error:
            raise HaustraError(f"{marked[0].path}: {error}") from None
    plan = replace(plan, shape=shape)
    model = with_scopes(plan, [run.scopes(plan) for run in runs]).model
    log.info("Corrected by the sensors of %d recordings, and the markers of %d.", len(runs), len(marked))
    return replace(plan, model=replace(model, terms=terms))
