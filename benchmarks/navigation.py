"""Tip error in simulated withdrawals, beside two baselines; and where it breaks.

    python benchmarks/navigation.py DATA_FOLDER CACHE_FOLDER [COLON...]

Plans are kept in the cache folder. Times are CPU times of this process.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from haustra.colon.anatomy import SEGMENTS
from haustra.evaluation.tip import score
from haustra.geometry.curves import Curve
from haustra.geometry.registration import register_points
from haustra.navigation.learning import train_model
from haustra.navigation.navigator import Navigator
from haustra.navigation.plan import MODEL_FILE, Plan
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.procedure import simulate_procedure
from haustra.simulation.sensors import Tracker, measure
from haustra.simulation.synthetic import synthetic_colon
from haustra.workflows.plan import plan as make_plan

COLONS = ("synthetic", "EdinGCA_3D_00090", "EdinGCA_3D_00020", "EdinGCA_3D_00060", "HuBMAPVHM_3D_00070")
SEEDS = range(200, 208)
TRACKER = Tracker(rate_hz=2.5)  # The model works by distance, so a low rate only saves time.
SETUPS = {
    "no landmarks": (TRACKER, False),
    "no reference sensor": (replace(TRACKER, reference=False), True),
    "six sensors": (replace(TRACKER, sensors=6), True),
    "landmarks off by 15 mm": (replace(TRACKER, landmark_error_mm=15), True),
}
BEYOND_TRAINING = {
    "shaft 0.10 N·m²": Mechanics(stiffness_nm2=0.1),
    "friction 0.5, grip 5 N/m": Mechanics(friction=0.5, grip_n_per_m=5),
    "tethering 0.2, mesentery 2": Mechanics(tethering=0.2, mesentery=2),
    "tethering 5, mesentery 0.3": Mechanics(tethering=5, mesentery=0.3),
    "shift 40 mm": Mechanics(shift_mm=40),
    "shift 80 mm": Mechanics(shift_mm=80),
}


def prepared(name, data, cache):
    folder, started = cache / name, time.process_time()
    if not (folder / MODEL_FILE).exists():
        if name == "synthetic":
            colon = synthetic_colon(1)
            Plan(colon, train_model(colon)).save(folder)
        else:
            make_plan(data / "colons" / f"{name}_mask.nii.gz", folder)
        print(f"{name}: planned and trained in {time.process_time() - started:.0f} s")
    return Plan.load(folder)


def withdrawal(plan, simulation, landmarks=True):
    """A row a frame of the withdrawal: truth, estimate, low, high, state, the tip's point, the
    length inside."""
    measured = simulation.measurement
    registration = register_points(measured.landmarks_tracker_mm, measured.landmarks_ct_mm)
    navigator = Navigator(plan, registration.fixed_from_moving if landmarks else None)
    truth, rows, tip_mm, length_mm = simulation.truth, [], np.zeros(3), 0.0
    for poses, withdrawing, arc_mm in zip(measured.recording, truth.withdrawing, truth.arc_mm, strict=True):
        started = time.thread_time()
        fix = navigator.update(poses)
        spent_s = time.thread_time() - started
        if poses.working[0] and len(fix.scope_mm):
            tip_mm, length_mm = fix.scope_mm[0], Curve.through(fix.scope_mm).length_mm
        if withdrawing:
            rows.append((arc_mm, fix.arc_mm, fix.low_mm, fix.high_mm, fix.state, tip_mm, length_mm, spent_s))
    return rows


def columns(runs):
    return [np.array(column) for column in zip(*(row for rows in runs for row in rows), strict=True)]


def show(title, runs):
    *estimates, _, _, spent_s = columns(runs)
    figures = score(*estimates)
    print(
        f"  {title}: median {figures['median_error_mm']:.1f} mm, p95 {figures['p95_error_mm']:.1f} mm, "
        f"held {figures['interval_coverage']:.1%}, tracking {np.mean(estimates[4] == 'tracking'):.1%}, "
        f"lost {np.mean(estimates[4] == 'lost'):.1%}, confidently wrong {figures['confidently_wrong']:.2%}; "
        f"{1000 * spent_s.mean():.2f} ms a frame, p99 {1000 * np.percentile(spent_s, 99):.2f}"
    )


def compare(plan, runs):
    truth_mm, arc_mm, *_, tip_mm, length_mm, _ = columns(runs)
    line, segments = plan.colon.centerline, plan.colon.segment_numbers(truth_mm)
    estimates = {
        "navigator": arc_mm,
        "nearest point": line.arc_mm[KDTree(line.points_mm).query(tip_mm)[1]],
        # Its scale is fitted to these very frames, which flatters it.
        "scaled length": length_mm * np.median(truth_mm / length_mm.clip(1)),
    }
    parts = {
        "all": segments >= 0,
        **{name: segments == SEGMENTS.index(name) for name in ("sigmoid", "transverse")},
    }
    for name, estimate_mm in estimates.items():
        errors_mm = abs(estimate_mm - truth_mm)
        cells = (
            f"{part} {np.median(errors_mm[rows]):.1f} / {errors_mm[rows].mean():.1f}"
            for part, rows in parts.items()
        )
        print(f"  {name}, median / mean: {', '.join(cells)}")


def stress(plan, simulations):
    for title, (tracker, landmarks) in SETUPS.items():
        runs = []
        for seed, one in zip(SEEDS, simulations, strict=True):
            measured = measure(one.motion, plan.colon.anus.position_mm, tracker, np.random.default_rng(seed))
            runs.append(withdrawal(plan, replace(one, measurement=measured), landmarks))
        show(title, runs)
    for title, mechanics in BEYOND_TRAINING.items():
        show(
            title,
            [withdrawal(plan, simulate_procedure(plan.colon, seed, mechanics, TRACKER)) for seed in SEEDS],
        )


def main(data, cache, *names):
    for name in names or COLONS:
        plan = prepared(name, Path(data), Path(cache))
        started = time.process_time()
        simulations = [simulate_procedure(plan.colon, seed, tracker=TRACKER) for seed in SEEDS]
        speed = sum(one.motion.time_s[-1] for one in simulations) / (time.process_time() - started)
        starts = [(one.motion, one.motion.withdrawing.argmax()) for one in simulations]
        depth = np.median([motion.depth_mm[row] / motion.tip_arc_mm[row] for motion, row in starts])
        reached = sum(motion.tip_arc_mm[row] > plan.colon.junctions_mm[-1] for motion, row in starts)
        print(
            f"{name}: {plan.colon.length_mm:.0f} mm, {speed:.0f}x real time, {reached} reach the "
            f"cecum at depth {depth:.2f}"
        )
        runs = [withdrawal(plan, one) for one in simulations]
        show("as trained", runs)
        compare(plan, runs)
        if name == "EdinGCA_3D_00090":
            stress(plan, simulations)
        sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
