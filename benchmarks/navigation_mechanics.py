"""Why the simulator hardly follows the real phantom: its correlation as one thing at a time is changed.

    python benchmarks/navigation_mechanics.py DATA_FOLDER

Each real frame takes the mean move of the simulated frames whose tip lies nearest. All eight runs give the
rest shape, and nothing is fitted: this looks for causes, and is no test of accuracy.
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from navigation_phantom import correlation, phantom_runs
from scipy.spatial import KDTree

from haustra.geometry.curves import evenly, interpolation, nearest_arc
from haustra.navigation.following import fit_following
from haustra.navigation.markers import marker_colon
from haustra.scope.curve import scope_curve
from haustra.shape.methods import fit_estimator
from haustra.simulation import motion
from haustra.simulation.endoscopist import Action
from haustra.simulation.forces import NODE_MM
from haustra.simulation.mechanics import Mechanics

PROCEDURES = 12
CHANGES = {
    "tethers 4 times as stiff": {"tethering": 4},
    "wall 4 times as stiff": {"wall": 4},
    "shaft half as stiff": {"stiffness_nm2": 0.015},
    "rubber's grip: friction 0.5, 8 N/m": {"friction": 0.5, "grip_n_per_m": 8},
}


def pushed(phantom, random):
    """Straight in and straight out, with no loop reduced."""
    while phantom.tip_arc_mm < phantom.arc_mm[-1] - 25 and phantom.depth_mm < 1.2 * phantom.arc_mm[-1]:
        yield Action(3.5, 0.4, phantom.tip_arc_mm + 30)
    while phantom.depth_mm > 10:
        yield Action(-3.0, withdrawing=True)


def compare(colon, rest_mm, scopes, breadth=1.0, count=PROCEDURES, **changes):
    """For each simulation: the markers' move in every real frame, and how far its shaft is off."""
    arcs_mm = [nearest_arc(colon.centerline, point_mm)[0] for point_mm in rest_mm]
    tips_mm, moves_mm, misfits_mm = [scope.points_mm[0] for scope in scopes], [], []
    for seed in range(count):
        random = np.random.default_rng(seed)
        one = motion.simulate_motion(colon, replace(Mechanics.draw(random, breadth), **changes), random)
        shaft_mm, colon_mm = one.shaft_mm[one.withdrawing], one.colon_mm[one.withdrawing]
        rows = KDTree(shaft_mm[:, 0]).query(tips_mm)[1]
        moves_mm.append(
            interpolation(arcs_mm, one.ring_arc_mm) @ (colon_mm[rows] - colon.centerline.at(one.ring_arc_mm))
        )
        apart_mm = [
            shaft_mm[row, : len(along_mm)] - scope.at(along_mm)
            for row, scope in zip(rows, scopes, strict=True)
            for along_mm in [np.arange(0, scope.length_mm, NODE_MM)]
        ]
        misfits_mm.append(np.linalg.norm(np.concatenate(apart_mm), axis=1).mean())
    return np.array(moves_mm), np.array(misfits_mm)


def main(data):
    runs = [run.frames(np.isfinite(run.position_mm[:, 0, 0])) for run in phantom_runs(data)]
    estimator = fit_estimator(runs, "mean")
    colon, rest_mm = marker_colon(estimator), estimator.arrays["mean_mm"]
    by_run = [[scope_curve(poses.position_mm, poses.direction, run.anus) for poses in run] for run in runs]
    scopes, ends = [scope for run in by_run for scope in run], np.cumsum([len(run) for run in runs])[:-1]

    def r(moves_mm):
        return correlation(np.split(moves_mm, ends), [run.markers_mm for run in runs])

    def show(name, moves_mm, misfits_mm):
        size_mm = np.linalg.norm(moves_mm.mean(axis=0), axis=2).mean()
        figures = f"moves {size_mm:.1f} mm, shaft {misfits_mm.mean():.0f} mm off"
        print(f"{name}: r {r(moves_mm.mean(axis=0)):.2f}, {figures}", flush=True)

    show("as it is", *compare(colon, rest_mm, scopes))
    line = evenly(fit_following(colon.centerline, colon.centerline.arc_mm, by_run)["lumen_mm"])
    radius_mm = np.full(len(line.arc_mm), colon.radius_mm[0])
    show(
        "the tip's path as the lumen",
        *compare(replace(colon, centerline=line, radius_mm=radius_mm), rest_mm, scopes),
    )
    with patch.object(motion, "colonoscopy", pushed):
        show("no loop reduced", *compare(colon, rest_mm, scopes))
    for name, changes in CHANGES.items():
        show(name, *compare(colon, rest_mm, scopes, **changes))
    moves_mm, misfits_mm = compare(colon, rest_mm, scopes, 2.5, 4 * PROCEDURES)
    show("wide ranges", moves_mm, misfits_mm)
    best = misfits_mm.argsort()[:PROCEDURES]
    show("their quarter with the most alike shafts", moves_mm[best], misfits_mm[best])


if __name__ == "__main__":
    main(*sys.argv[1:])
