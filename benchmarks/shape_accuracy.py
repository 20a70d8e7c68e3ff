"""The default estimator on the phantom: with sensors lost, with fewer runs, and what limits it.

python benchmarks/shape_accuracy.py DATA/phantom
"""

import sys
from pathlib import Path

import numpy as np

from haustra.scope.reading import read_recording
from haustra.shape.course import STRAY, CourseFeatures, UsualCourse
from haustra.shape.estimator import TrainingSet
from haustra.shape.methods import fit_estimator

runs = [read_recording(path) for path in sorted(Path(sys.argv[1]).glob("*.dat"))]
rng = np.random.default_rng(0)


def others(run):
    return [other for other in runs if other is not run]


def score(models, recordings):
    errors_mm, held = [], []
    for model, run in zip(models, recordings, strict=True):
        estimate = model.predict(run)
        error_mm = np.linalg.norm(estimate.markers_mm - run.markers_mm, axis=2)
        errors_mm.append(error_mm.mean())
        held.extend((error_mm < estimate.radius_mm).ravel())
    return np.mean(errors_mm), np.mean(held)


models = [fit_estimator(others(run)) for run in runs]
whole_mm, held = score(models, runs)
print(f"All sensors: {whole_mm:.2f} mm, {held:.1%} inside the 90% ball")
for sensor in range(6):
    error_mm, held = score(models, [run.without_poses(np.arange(6) == sensor) for run in runs])
    print(f"Sensor {sensor + 1} lost: {error_mm:.2f} mm ({error_mm / whole_mm - 1:+.1%}), {held:.1%} inside")
for sensor in range(6):
    alone = [run.without_poses(np.arange(6) != sensor) for run in runs]
    print("Sensor {} alone: {:.2f} mm, {:.1%} inside".format(sensor + 1, *score(models, alone)))

for count in (2, 4):
    few = [fit_estimator([others(run)[index] for index in rng.permutation(7)[:count]]) for run in runs * 2]
    print("Trained on {} runs: {:.2f} mm, {:.1%} inside".format(count, *score(few, runs * 2)))

left_mm = [run.markers_mm - model.predict(run).markers_mm for model, run in zip(models, runs, strict=True)]
offsets_mm = np.array([left.mean(axis=0) for left in left_mm])
known_mm = np.mean([np.linalg.norm(left - left.mean(axis=0), axis=2).mean() for left in left_mm])
print(f"If each marker's offset in the test run were known: {known_mm:.2f} mm")

# Mantel's test: do runs whose scope took a like course have like offsets?
training = TrainingSet.of(runs)
usual = UsualCourse.of(training)
courses = np.array(
    [np.mean(list(map(CourseFeatures(training.layout, usual), run)), 0)[STRAY] for run in runs]
)
courses, offsets = (values.reshape(len(runs), -1) for values in (courses, offsets_mm))
alike, offsets_alike = (
    (values - values.mean(0)) @ (values - values.mean(0)).T for values in (courses, offsets)
)
np.fill_diagonal(alike, 0)
shuffled = [
    (alike[order][:, order] * offsets_alike).sum() for order in (rng.permutation(8) for _ in range(5000))
]
print(f"The scope's course against the offsets: p = {np.mean(shuffled >= (alike * offsets_alike).sum()):.2f}")
