"""The patient's model: from the scope's curve in the CT's coordinates to the tip's arc and the
colon's shape."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.colon.anatomy import Colon
from haustra.geometry.curves import Curve
from haustra.navigation.features import SCALE, TipFeatures
from haustra.navigation.following import Following
from haustra.navigation.location import Location, blended
from haustra.navigation.matching import KnownCurves
from haustra.navigation.mixture import predict
from haustra.scope.curve import scope_curve
from haustra.scope.recording import Poses
from haustra.shape.estimator import Estimator, ShapeEstimate, Stream, read_estimator
from haustra.shape.layout import STEPS

METHOD = "simulated-patient-1"  # The number rises when the features change.

STEADY_S = 1.0  # One odd frame does not show that the colon is deformed.
STIFF_NM2 = 0.04  # A shaft that looks stiffer can hide more colon in pleats, so the interval widens.
AT_ANUS_MM = 40.0  # With the tip this near it, whatever the scope did before is past.
UNDEFORMED_MM = 15.0  # On each axis, between the centerline and a shaft that lies along it.


@dataclass(frozen=True)
class PatientModel(Estimator):
    """A shape estimator that was trained on simulations. Its markers lie on the centerline at
    `marker_arc_mm`."""

    method = METHOD

    @property
    def colon_arc_mm(self) -> np.ndarray:
        return self.arrays["marker_arc_mm"][::-1]

    @property
    def curves(self) -> KnownCurves:
        return KnownCurves(*(self.arrays[name] for name in KnownCurves._fields))

    def scope(self, poses: Poses) -> Curve | None:
        """From the foremost working sensor to the anus."""
        return scope_curve(poses.position_mm, poses.direction, self.layout.anus, STEPS)

    def start(self) -> Stream:
        _read(self.arrays, np.zeros(len(SCALE)))  # A damaged model fails now, and not at the first loop.
        rest_mm = self.arrays.get("rest_mm", self.arrays["mean_mm"])
        locate = PatientLocator(self, Curve(rest_mm[::-1], self.colon_arc_mm))
        last = ShapeEstimate(rest_mm, self.arrays["radius_mm"])

        def stream(poses: Poses) -> ShapeEstimate:
            nonlocal last
            if poses.working[0] and (scope := self.scope(poses)):
                location = locate(poses, scope)
                last = ShapeEstimate(location.colon_mm[::-1], location.radius_mm[::-1])
            return last

        return stream

    def was_trained_on(self, colon: Colon) -> bool:
        """By the length and the junctions, which any landmark changes. Release 0.1 kept only the length."""
        junctions_mm = self.arrays.get("junctions_mm", colon.junctions_mm)
        same_length = abs(self.arrays["marker_arc_mm"][0] - colon.length_mm) < 1e-3
        return bool(same_length) and np.array_equal(junctions_mm, colon.junctions_mm)

    @classmethod
    def load(cls, path: Path) -> "PatientModel":
        return read_estimator(path, {METHOD: cls})


def _read(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> tuple[Location, float]:
    """What the simulations say, and how stiff the shaft looks, in N·m² (0 from a model of release 0.1).

    One simulated frame in 200 has a novelty score above 1.
    """
    mean, spread, novelty = predict(arrays, features / SCALE)
    modes_end = 1 + len(arrays["modes"])
    location = Location(
        float(mean[0]),
        spread * arrays["margin_per_spread"].item(),
        novelty / arrays["usual_novelty"].item(),
        (arrays["mean_mm"] + (mean[1:modes_end] @ arrays["modes"]).reshape(-1, 3))[::-1],
        arrays["radius_mm"][::-1],
    )
    return location, sum(math.exp(min(one, 0)) for one in mean[modes_end:].tolist())


class PatientLocator:
    """The simulations count only once the scope has shown that the colon is straightened or looped.

    Until then the colon is taken to lie as on CT, but for `Following`. On a real phantom that lay so, the
    simulations' pleats did harm.
    """

    def __init__(self, model: PatientModel, centerline: Curve, shrink: bool = True) -> None:
        self._model, self._centerline, self._shrink = model, centerline, shrink
        self.anus, self.colon_arc_mm = model.layout.anus, model.colon_arc_mm
        self.arc_per_depth = model.arrays["arc_per_depth"].item()
        along = [Curve.through(centerline.at(np.arange(arc_mm, 0, -10))) for arc_mm in self.colon_arc_mm[1:]]
        self.curves = model.curves.joined(KnownCurves.of(along, UNDEFORMED_MM))
        self.restart()

    def restart(self) -> None:
        self._features, self._frames, self._stiffness_nm2 = TipFeatures(), 0, 0.0
        self._following = Following(self._centerline, self.colon_arc_mm, self._model.arrays)
        self._weight, self._evidence, self._time_s = float(not self._shrink), 0.0, -math.inf

    def __call__(self, poses: Poses, scope: Curve) -> Location:
        features = self._features(scope, poses.direction[0])
        # The length alone would not do: it is also 0 when a loop hangs below the anus.
        is_short = self._shrink and scope.length_mm < AT_ANUS_MM
        if is_short and math.dist(poses.position_mm[0], scope.points_mm[-1]) < AT_ANUS_MM:
            self._weight = self._evidence = 0.0
        if self._weight == 1:
            return self._simulated(features)
        slight, simulated = self._following(scope), self._simulated(features)
        newness = -math.expm1(-abs(poses.time_s - self._time_s) / STEADY_S)
        self._evidence += newness * (slight.novelty_score - self._evidence)
        # It does not fall: a colon that has been pleated onto the shaft stays so while the shaft is in it.
        self._weight, self._time_s = min(max(self._weight, 2 * (self._evidence - 1)), 1), poses.time_s
        if simulated.novelty_score < 1 and not self._following.is_fitted:
            # Pleats can form unseen, so the interval reaches the simulations' place too.
            slight = slight._replace(margin_mm=max(slight.margin_mm, abs(slight.arc_mm - simulated.arc_mm)))
        return blended(slight, simulated, self._weight)

    def _simulated(self, features: np.ndarray) -> Location:
        """One frame hardly shows how stiff the shaft is, but a procedure does."""
        location, stiffness_nm2 = _read(self._model.arrays, features)
        self._frames += 1
        self._stiffness_nm2 += (stiffness_nm2 - self._stiffness_nm2) / self._frames
        if self._stiffness_nm2 < STIFF_NM2:
            return location
        return location._replace(margin_mm=location.margin_mm * (self._stiffness_nm2 / STIFF_NM2) ** 2)
