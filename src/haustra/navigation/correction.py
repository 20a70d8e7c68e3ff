"""A plan, corrected by real recordings of its colon: by their sensors, and by any markers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haustra.geometry.curves import Curve
from haustra.navigation.following import Following, fit_following
from haustra.navigation.location import Location, blended
from haustra.navigation.markers import MarkerLocator
from haustra.navigation.matching import KnownCurves
from haustra.navigation.model import PatientLocator
from haustra.navigation.plan import Plan
from haustra.scope.recording import Poses

PRIOR_RUNS = 0.6  # What the mechanics are worth, in recordings with markers.
MOST_CURVES = 300


def _is_slight(run: Sequence[Curve], plan: Plan) -> bool:
    """Whether it went far in and neither looped nor pleated the colon. Only then is its path the lumen."""
    locations = list(map(Following(plan.colon.centerline, plan.model.colon_arc_mm, {}), run))
    is_deep = max(one.arc_mm for one in locations) > plan.colon.length_mm / 2
    return is_deep and bool(np.quantile([one.novelty_score for one in locations], 0.9) < 1)


def with_scopes(plan: Plan, runs: Sequence[Sequence[Curve]]) -> Plan:
    """The plan, with what the scope's curves in the CT's coordinates show: a curve a frame, for each run."""
    line, model = plan.colon.centerline, plan.model
    slight = [run for run in runs if _is_slight(run, plan)]
    arrays = fit_following(line, model.colon_arc_mm, slight) if slight else {}
    scopes = [scope for run in runs for scope in run]
    curves = model.curves.joined(KnownCurves.of(scopes[:: len(scopes) // MOST_CURVES + 1]))
    return replace(plan, model=replace(model, arrays={**model.arrays, **arrays, **curves._asdict()}))


class CorrectedLocator(PatientLocator):
    """The mechanics are the prior. The markers' estimator corrects it in frames like its training's."""

    def __init__(self, plan: Plan, shrink: bool) -> None:
        assert plan.shape
        self._markers = MarkerLocator(plan.shape, plan.colon, plan.model.colon_arc_mm)
        runs = plan.shape.arrays["runs"].item()
        self._trust = runs / (runs + PRIOR_RUNS)
        super().__init__(plan.model, plan.colon.centerline, shrink)

    def restart(self) -> None:
        super().restart()
        self._markers.restart()

    def __call__(self, poses: Poses, scope: Curve) -> Location:
        prior, measured = super().__call__(poses, scope), self._markers(poses, scope)
        familiar = 0.0 if measured.untrained else float(np.clip(3 - 2 * measured.novelty_score, 0, 1))
        trust = np.interp(prior.novelty_score, [1, 2], [self._trust, 1])  # A prior that misfits is no help.
        return blended(prior, measured, float(trust) * familiar)
