"""Guidance on the real phantom: the colon and the tip, with each run left out in turn.

    python benchmarks/navigation_phantom.py DATA_FOLDER

The phantom has no CT, so the plan's colon is the line from the anus through the other runs' mean markers.
The tip's truth is its place along the line of that frame's measured markers, in the plan's arc length.
Rows that say "in the fold" choose their settings on the other runs, and so have seen nothing of this one.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import ttest_rel

from haustra.geometry.curves import Curve, interpolation, project
from haustra.geometry.transforms import rigid
from haustra.navigation import correction, following
from haustra.navigation.learning import train_model
from haustra.navigation.markers import marker_colon
from haustra.navigation.navigator import Navigator
from haustra.navigation.plan import Plan
from haustra.scope.reading import read_recording
from haustra.shape.methods import fit_estimator
from haustra.storage.files import number_order
from haustra.workflows.plan_recordings import PlanRecording, corrected

PROCEDURES = 12
REGISTERED = np.eye(4)
WALL_SETTINGS = list(product(np.arange(0, 1, 0.15), np.arange(0, 12, 2.5)))
PRIOR_RUNS = (0.01, 0.3, 0.6, 1.2, 2.5)
PAIRS = ((0, 1), (2, 3), (4, 5))  # Of the other runs, counted on from the one that is left out.


def phantom_runs(data):
    return [read_recording(path) for path in sorted(Path(data, "phantom").glob("*.dat"), key=number_order)]


def correlation(estimates_mm, truths_mm):
    """Of the movement within runs."""
    moves_mm = ([(run - run.mean(axis=0)).ravel() for run in runs] for runs in (estimates_mm, truths_mm))
    estimate_mm, truth_mm = map(np.concatenate, moves_mm)
    return np.corrcoef(estimate_mm, truth_mm)[0, 1] if estimate_mm.std() > 1e-6 else 0.0


class Fold:
    def __init__(self, run, others):
        self.run, self.others, self.course = run, others, fit_estimator(others)
        self.rest_mm, colon = self.course.arrays["mean_mm"], marker_colon(self.course)
        self.arc_mm = Curve.through(self._line_mm(self.rest_mm)).arc_mm
        self.plan = Plan(colon, train_model(colon, PROCEDURES))
        self.by_sensors = corrected(
            self.plan, [PlanRecording("", replace(one, markers_mm=None), None) for one in others]
        )
        self.tipped = np.isfinite(run.position_mm[:, 0, 0])
        self.true_arc_mm = self.places_mm(run.markers_mm)

    def _line_mm(self, markers_mm):
        return np.vstack([self.run.anus.position_mm, markers_mm[::-1]])

    def places_mm(self, markers_mm):
        frames = zip(markers_mm[self.tipped], self.run.position_mm[self.tipped, 0], strict=True)
        found = (project(Curve(self._line_mm(one_mm), self.arc_mm), tip_mm) for one_mm, tip_mm in frames)
        return np.array([arcs_mm[apart_mm.argmin()] for arcs_mm, apart_mm in found])

    def follow(self, navigator, run=None):
        """The markers as the navigator's colon has them, their radii, and the fixes."""
        fixes = list(map(navigator.update, run or self.run))
        at_markers = interpolation(self.arc_mm[:0:-1], navigator.colon_arc_mm)
        moves_mm = [fix.colon_mm for fix in fixes] - navigator.colon.centerline.at(navigator.colon_arc_mm)
        radius_mm = [fix.colon_radius_mm for fix in fixes] @ at_markers.T
        return self.rest_mm + at_markers @ moves_mm, radius_mm, fixes

    def figures(self, navigator, run=None):
        markers_mm, radius_mm, fixes = self.follow(navigator, run)
        arc_mm, low_mm, high_mm = np.array([(fix.arc_mm, fix.low_mm, fix.high_mm) for fix in fixes])[
            self.tipped
        ].T
        return {
            **self.errors(markers_mm, arc_mm),
            "ball holds": np.mean(np.linalg.norm(markers_mm - self.run.markers_mm, axis=2) <= radius_mm),
            "interval holds": np.mean((low_mm <= self.true_arc_mm) & (self.true_arc_mm <= high_mm)),
            "tracking": np.mean([fix.state == "tracking" for fix in fixes]),
        }

    def errors(self, markers_mm, arc_mm=None):
        found = {"estimate": markers_mm, "markers": error_mm(markers_mm, self.run)}
        return found if arc_mm is None else {**found, "tip": abs(arc_mm - self.true_arc_mm)}

    def wall_chosen(self):
        """The wall's move is linear in its two settings, so two passes give it for all."""
        runs, parts = [*self.others, self.run], []
        scopes = [[self.plan.model.scope(poses) for poses in one if poses.working[0]] for one in self.others]
        for fraction, drag_mm in np.eye(2):
            with patch.multiple(following, FOLLOWING=fraction, DRAG_MM=drag_mm):
                plan = correction.with_scopes(self.plan, scopes)
                parts.append(
                    [self.follow(Navigator(plan, REGISTERED), one)[0] - self.rest_mm for one in runs]
                )

        def estimate_mm(setting, number):
            return self.rest_mm + setting[0] * parts[0][number] + setting[1] * parts[1][number]

        best = min(
            WALL_SETTINGS,
            key=lambda one: sum(error_mm(estimate_mm(one, n), runs[n]) for n in range(len(runs) - 1)),
        )
        print(f"{self.run.name}: following {best[0]:.2f}, drag {best[1]:.1f} mm", flush=True)
        return self.errors(estimate_mm(best, -1))

    def prior_chosen(self, plan, pair):
        def estimate_mm(prior_runs, run):
            with patch.object(correction, "PRIOR_RUNS", prior_runs):
                return self.follow(Navigator(plan, REGISTERED), run)[0]

        unused = [one for number, one in enumerate(self.others) if number not in pair]
        best = min(PRIOR_RUNS, key=lambda runs: sum(error_mm(estimate_mm(runs, one), one) for one in unused))
        return self.errors(estimate_mm(best, self.run))

    def rows(self, random):
        at_rest_mm = np.broadcast_to(self.rest_mm, self.run.markers_mm.shape)
        turned = self.run.transformed(
            rigid(Rotation.random(rng=random).as_matrix(), random.normal(0, 300, 3))
        )
        yield "rest shape", self.errors(at_rest_mm, self.places_mm(at_rest_mm))
        yield "simulations always", self.figures(Navigator(self.plan, REGISTERED, shrink=False))
        yield "default", self.figures(Navigator(self.plan, REGISTERED))
        yield "sensors of seven", self.figures(Navigator(self.by_sensors, REGISTERED))
        yield "sensors of seven, in the fold", self.wall_chosen()
        for pair in PAIRS:
            plan = replace(self.by_sensors, shape=fit_estimator([self.others[number] for number in pair]))
            yield "markers of two", self.figures(Navigator(plan, REGISTERED))
            yield "markers of two, in the fold", self.prior_chosen(plan, pair)
        yield (
            "markers of seven",
            self.figures(Navigator(replace(self.by_sensors, shape=self.course), REGISTERED)),
        )
        yield "--shape", self.figures(Navigator(None, REGISTERED, shape=self.course))
        yield "--shape, turned", self.figures(Navigator(None, shape=self.course), turned)
        yield "sensors of seven, turned", self.figures(Navigator(self.by_sensors), turned)
        yield "default, turned", self.figures(Navigator(self.plan), turned)


def error_mm(markers_mm, run):
    return np.linalg.norm(markers_mm - run.markers_mm, axis=2).mean()


def main(data):
    runs, table, random = phantom_runs(data), defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)
    for number, run in enumerate(runs):
        for name, figures in Fold(run, runs[number + 1 :] + runs[:number]).rows(random):
            for key, value in {**figures, "truth": run.markers_mm}.items():
                table[name][key].append(value)

    def by_run(row, key):
        return np.reshape([np.mean(value) for value in row[key]], (len(runs), -1)).mean(axis=1)

    for name, row in table.items():
        cells = [f"r {correlation(row['estimate'], row['truth']):.2f}"]
        for key in [key for key in ("markers", "tip") if key in row]:
            errors_mm, rest_mm = by_run(row, key), by_run(table["rest shape"], key)
            cells.append(f"{key} {errors_mm.mean():.2f} mm")
            if not np.allclose(errors_mm, rest_mm):
                cells[-1] += " ({:+.2f} to {:+.2f})".format(
                    *ttest_rel(errors_mm, rest_mm).confidence_interval()
                )
        if "tip" in row:
            cells.append(f"p95 {np.percentile(np.concatenate(row['tip']), 95):.1f} mm")
        cells += [
            f"{key} {np.mean(row[key]):.0%}"
            for key in ("ball holds", "interval holds", "tracking")
            if key in row
        ]
        print(f"{name}: {', '.join(cells)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
