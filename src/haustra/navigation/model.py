"""The patient's model: from the scope's curve in the CT's coordinates to the tip's arc and the
colon's shape."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from haustra.colon.anatomy import Colon
from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.navigation.features import SCALE, TipFeatures
from haustra.navigation.mixture import predict
from haustra.scope.curve import scope_curve
from haustra.scope.recording import Poses
from haustra.shape.estimator import Estimator, ShapeEstimate, Stream, read_estimator
from haustra.shape.layout import STEPS

METHOD = "simulated-patient-1"  # The number rises when the features change.

GAIN, SLIGHT_MM = 0.1, 20.0  # On the real phantom, any more of the simulated deformation does harm.


def shrunk(
    markers_mm: np.ndarray,
    rest_mm: np.ndarray,
    scope_mm: np.ndarray,
    gain: float = GAIN,
    slight_mm: float = SLIGHT_MM,
) -> np.ndarray:
    """The estimate, drawn towards the rest shape unless the scope shows that the colon cannot be at rest.

    While the scope's points lie within `slight_mm` of the rest shape, as a root mean square, the deformation
    is scaled by `gain`. From 1.5 times that, it is kept whole.
    """
    apart_mm = np.sqrt(cdist(scope_mm, rest_mm, "sqeuclidean").min(axis=1).mean()) if len(scope_mm) else 0.0
    return rest_mm + (markers_mm - rest_mm) * min(max(2 * (apart_mm / slight_mm - 1), gain), 1)


class TipEstimate(NamedTuple):
    arc_mm: float
    margin_mm: float
    """Half the width of the 90% interval."""
    novelty_score: float
    """Above 1 for one simulated frame in 200."""
    markers_mm: np.ndarray
    """The colon, cecum first."""


@dataclass(frozen=True)
class PatientModel(Estimator):
    """A shape estimator that was trained on simulations. Its markers lie on the centerline at
    `marker_arc_mm`."""

    method = METHOD

    def scope(self, poses: Poses) -> Curve | None:
        """From the foremost working sensor to the anus."""
        return scope_curve(poses.position_mm, poses.direction, self.layout.anus, STEPS)

    def read(self, features: np.ndarray) -> TipEstimate:
        arrays = self.arrays
        mean, spread, novelty = predict(arrays, features / SCALE)
        markers_mm = arrays["mean_mm"] + (mean[1:] @ arrays["modes"]).reshape(-1, 3)
        margin_mm = spread * float(arrays["margin_per_spread"][0])
        return TipEstimate(float(mean[0]), margin_mm, novelty / float(arrays["usual_novelty"][0]), markers_mm)

    def start(self) -> Stream:
        features, rest_mm = TipFeatures(), self.arrays.get("rest_mm", self.arrays["mean_mm"])
        last = ShapeEstimate(rest_mm, self.arrays["radius_mm"])

        def stream(poses: Poses) -> ShapeEstimate:
            nonlocal last
            if poses.working[0] and (scope := self.scope(poses)):
                whole_mm = self.read(features(scope, poses.direction[0])).markers_mm
                shown_mm = shrunk(whole_mm, rest_mm, scope.points_mm)
                left_out_mm = np.linalg.norm(whole_mm - shown_mm, axis=1)
                last = ShapeEstimate(shown_mm, self.arrays["radius_mm"] + left_out_mm)
            return last

        return stream

    def was_trained_on(self, colon: Colon) -> bool:
        """By the length and the junctions, which any landmark changes. Release 0.1 kept only the length."""
        junctions_mm = self.arrays.get("junctions_mm", colon.junctions_mm)
        same_length = abs(self.arrays["marker_arc_mm"][0] - colon.length_mm) < 1e-3
        return bool(same_length) and np.array_equal(junctions_mm, colon.junctions_mm)

    @classmethod
    def load(cls, path: Path) -> "PatientModel":
        model = read_estimator(path, {METHOD: cls})
        if not {"marker_arc_mm", "arc_per_depth", "curves_mm", "curve_variance_mm2"} <= model.arrays.keys():
            raise HaustraError(f"{path}: this model is damaged. Train it again.")
        return model
