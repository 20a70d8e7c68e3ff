"""The simulator against reality: the real phantom's markers, by a model trained on simulations alone.

    python benchmarks/navigation_phantom.py DATA_FOLDER

Two runs are held out at a time. For "model", the other six give the rest shape and nothing else.
"Centred" also
takes off the model's mean output on their sensors, and "scaled" fits one gain to their markers.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from haustra.colon.anatomy import Colon
from haustra.colon.landmarks import find_junctions
from haustra.geometry.curves import evenly, nearest_arc
from haustra.navigation.learning import train_model
from haustra.scope.reading import read_recording
from haustra.storage.files import number_order

FOLDS = 4
PROCEDURES = 24
SMOOTHING_MM = 15.0
RADIUS_MM = 20.0  # A guess: there is no CT of the phantom.


def rest_colon(runs):
    """The mean markers, the colon at rest, and each marker's arc on it.

    The markers sit on the outside of the wall, up to 35 mm from the lumen, so the lumen is the
    tip's mean path.
    """
    rest_mm = np.nanmean(np.concatenate([run.markers_mm for run in runs]), axis=0)
    anus_mm = runs[0].anus.position_mm
    tips_mm = np.concatenate([run.position_mm[:, 0] for run in runs])
    tips_mm, line = tips_mm[np.isfinite(tips_mm[:, 0])], evenly(np.vstack([anus_mm, rest_mm[::-1]]))
    for _ in range(3):
        arcs_mm = line.arc_mm[KDTree(line.points_mm).query(tips_mm)[1]]
        weights = np.exp(-((line.arc_mm[:, None] - arcs_mm) ** 2) / (2 * SMOOTHING_MM**2))
        offsets_mm = weights @ (tips_mm - line.at(arcs_mm)) / weights.sum(axis=1, keepdims=True)
        line = evenly(gaussian_filter1d(line.points_mm + offsets_mm, 3, axis=0, mode="nearest"))
    count = len(line.arc_mm)
    colon = Colon(line, np.full(count, RADIUS_MM), np.zeros(count, bool), find_junctions(line, {}))
    return rest_mm, colon, [nearest_arc(line, point_mm)[0] for point_mm in rest_mm]


def fold_errors(others, held):
    rest_mm, colon, arcs_mm = rest_colon(others)
    model = train_model(colon, PROCEDURES)
    ring_arcs_mm = model.arrays["marker_arc_mm"][::-1]
    at_markers = make_interp_spline(ring_arcs_mm, np.eye(len(ring_arcs_mm))[::-1], k=1)(arcs_mm)

    def moves_mm(runs):
        """True and estimated, each from its mean shape."""
        estimate_mm = (
            np.concatenate([model.predict(run).markers_mm for run in runs]) - model.arrays["mean_mm"]
        )
        return np.concatenate([run.markers_mm for run in runs]) - rest_mm, at_markers @ estimate_mm

    def error_mm(true_mm, estimate_mm):
        return np.linalg.norm(true_mm - estimate_mm, axis=2).mean()

    true_mm, estimate_mm = moves_mm(others)
    bias_mm = estimate_mm.mean(axis=0)
    gain = min(np.linspace(0, 1, 21), key=lambda gain: error_mm(true_mm, gain * (estimate_mm - bias_mm)))
    for run in held:
        true_mm, estimate_mm = moves_mm([run])
        centred_mm = estimate_mm - bias_mm
        errors_mm = [error_mm(true_mm, one_mm) for one_mm in (0, estimate_mm, centred_mm, gain * centred_mm)]
        yield [*errors_mm, gain, np.corrcoef(true_mm.ravel(), centred_mm.ravel())[0, 1]]


def main(data):
    runs = [read_recording(path) for path in sorted(Path(data, "phantom").glob("*.dat"), key=number_order)]
    table = []
    print("errors in mm: rest shape, model, centred, centred and scaled; then the gain and the correlation")
    for fold in range(FOLDS):
        others, held = [run for number, run in enumerate(runs) if number % FOLDS != fold], runs[fold::FOLDS]
        for run, row in zip(held, fold_errors(others, held), strict=True):
            table.append(row)
            print(run.name, np.round(row, 2), flush=True)
    print("mean", np.mean(table, axis=0).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
