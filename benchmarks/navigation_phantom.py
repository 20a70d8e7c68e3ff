"""The simulator against reality: the real phantom's markers, by a model trained on simulations alone.

    python benchmarks/navigation_phantom.py DATA_FOLDER

Two runs are held out at a time. The other six give the rest shape, which stands in for a CT. "Unshrunk" is
all of the simulated deformation, and "shipped" is the default. "Chosen in the fold" picks the shrinkage's
two settings on the other six runs' markers, so it has seen nothing of the runs that it is scored on.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.stats import ttest_rel

from haustra.colon.anatomy import Colon
from haustra.colon.landmarks import find_junctions
from haustra.geometry.curves import evenly, nearest_arc
from haustra.navigation.learning import train_model
from haustra.navigation.model import GAIN, SLIGHT_MM, shrunk
from haustra.navigation.navigator import Navigator
from haustra.navigation.plan import Plan
from haustra.scope.reading import read_recording
from haustra.storage.files import number_order

SETTINGS = list(product((0, 0.05, 0.1, 0.2, 0.4, 1), (10, 15, 20, 25, 30, np.inf)))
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
    plan = Plan(colon, train_model(colon, PROCEDURES))
    ring_arcs_mm = Navigator(plan).colon_arc_mm
    ct_mm = colon.centerline.at(ring_arcs_mm)
    at_markers = make_interp_spline(ring_arcs_mm, np.eye(len(ring_arcs_mm)), k=1)(arcs_mm)

    def errors_mm(run):
        """For each of `SETTINGS`. The phantom lies still, so a reference sensor on it would never move."""
        still = replace(run, tracker_from_reference=np.tile(np.eye(4), (len(run), 1, 1)))
        fixes = list(map(Navigator(plan, np.eye(4), shrink=False).update, still))
        moves_mm = (
            at_markers @ ([shrunk(fix.colon_mm, ct_mm, fix.scope_mm, *setting) for fix in fixes] - ct_mm)
            for setting in SETTINGS
        )
        return [np.linalg.norm(run.markers_mm - rest_mm - one_mm, axis=2).mean() for one_mm in moves_mm]

    chosen = np.mean([errors_mm(run) for run in others], axis=0).argmin()
    print("gain and threshold chosen in this fold:", SETTINGS[chosen])
    shown = [*map(SETTINGS.index, [(0, np.inf), (1, np.inf), (GAIN, SLIGHT_MM)]), chosen]
    return [np.take(errors_mm(run), shown) for run in held]


def main(data):
    runs = [read_recording(path) for path in sorted(Path(data, "phantom").glob("*.dat"), key=number_order)]
    table = []
    print("errors in mm: rest shape, unshrunk, shipped, chosen in the fold")
    for fold in range(FOLDS):
        others, held = [run for number, run in enumerate(runs) if number % FOLDS != fold], runs[fold::FOLDS]
        for run, row in zip(held, fold_errors(others, held), strict=True):
            table.append(row)
            print(run.name, np.round(row, 2), flush=True)
    print("mean", np.mean(table, axis=0).round(2))
    for name, errors_mm in zip(("unshrunk", "shipped", "chosen"), np.transpose(table)[1:], strict=True):
        low_mm, high_mm = ttest_rel(errors_mm, np.transpose(table)[0]).confidence_interval()
        print(f"{name} less the rest shape, 95% interval: {low_mm:+.2f} to {high_mm:+.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
