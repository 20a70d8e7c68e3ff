"""The simulator against reality: the real phantom's markers, by a model trained on simulations alone.

    python benchmarks/navigation_phantom.py DATA_FOLDER

Two runs are held out at a time. The other six give the rest shape and nothing else.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.spatial import KDTree

from haustra.colon.anatomy import Colon, evenly, nearest_arc
from haustra.colon.landmarks import find_junctions
from haustra.navigation.learning import train_model
from haustra.scope.curve import Curve
from haustra.scope.reading import read_recording
from haustra.storage.files import number_order

FOLDS = 4
PROCEDURES = 24
RADIUS_MM = 20.0  # A guess: there is no CT of the phantom.


def rest_colon(runs):
    """The mean markers, a colon under them, and each marker's arc on it.

    The markers sit on top of the wall, so their line is lowered by its mean offset from the tip's path.
    """
    rest_mm = np.nanmean(np.concatenate([run.markers_mm for run in runs]), axis=0)
    tips_mm = np.concatenate([run.position_mm[:, 0] for run in runs])
    tips_mm, offset_mm = tips_mm[np.isfinite(tips_mm[:, 0])], np.zeros(3)
    for _ in range(10):
        chords = Curve.through(np.vstack([runs[0].anus.position_mm, rest_mm[::-1] + offset_mm]))
        line = evenly(
            CubicSpline(chords.arc_mm, chords.points_mm, bc_type="natural")(np.arange(chords.length_mm))
        )
        offset_mm += (tips_mm - line.points_mm[KDTree(line.points_mm).query(tips_mm)[1]]).mean(axis=0)
    count = len(line.arc_mm)
    colon = Colon(line, np.full(count, RADIUS_MM), np.zeros(count, bool), find_junctions(line, {}))
    return rest_mm, colon, [nearest_arc(line, point_mm)[0] for point_mm in rest_mm + offset_mm]


def main(data):
    runs = [read_recording(path) for path in sorted(Path(data, "phantom").glob("*.dat"), key=number_order)]
    table = []
    print("run, rest shape, model, model with its own mean as the rest shape (mm), correlation")
    for fold in range(FOLDS):
        rest_mm, colon, arcs_mm = rest_colon(
            [run for number, run in enumerate(runs) if number % FOLDS != fold]
        )
        model = train_model(colon, PROCEDURES)
        ring_arcs_mm = model.arrays["marker_arc_mm"][::-1]
        at_markers = make_interp_spline(ring_arcs_mm, np.eye(len(ring_arcs_mm))[::-1], k=1)(arcs_mm)
        for run in runs[fold::FOLDS]:
            estimate_mm = at_markers @ model.predict(run).markers_mm
            true_mm = run.markers_mm - rest_mm
            moves_mm = [
                0,
                estimate_mm - colon.centerline.at(arcs_mm),
                estimate_mm - at_markers @ model.arrays["mean_mm"],
            ]
            errors_mm = [np.nanmean(np.linalg.norm(true_mm - move_mm, axis=2)) for move_mm in moves_mm]
            in_time = [(move_mm - move_mm.mean(axis=0)).ravel() for move_mm in (true_mm, estimate_mm)]
            table.append([*errors_mm, np.corrcoef(in_time)[0, 1]])
            print(run.name, np.round(table[-1], 2), flush=True)
    print("mean", np.mean(table, axis=0).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
