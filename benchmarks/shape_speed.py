"""Processor time and memory of training and of one streamed frame. Run it on one core.

OMP_NUM_THREADS=1 python benchmarks/shape_speed.py DATA/phantom
"""

import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np

from haustra.scope.reading import read_recording
from haustra.shape.estimator import TrainingSet
from haustra.shape.methods import fit_estimator
from haustra.workflows.shape import fit_function

runs = [read_recording(path) for path in sorted(Path(sys.argv[1]).glob("*.dat"))]
rng = np.random.default_rng(0)

for times in (1, 10):
    many = [replace(run, markers_mm=run.markers_mm + rng.normal(0, 2, (12, 3))) for run in runs * times]
    started = process_time()
    fit_estimator(many)
    took_s = process_time() - started
    tracemalloc.start()
    fit_estimator(many)
    print(f"course on {len(many)} runs: {took_s:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()

fit_sen = fit_function("sen")
started = process_time()
models = [fit_sen(TrainingSet.of(runs), 0)]
print(f"sen on {len(runs)} runs: {process_time() - started:.1f} s")

models.append(fit_estimator(runs))
frame_ms = np.zeros((5, len(models)))
for repeat, index in np.ndindex(frame_ms.shape):
    started = process_time()
    for run in runs:
        models[index].predict(run)
    frame_ms[repeat, index] = 1000 * (process_time() - started) / sum(map(len, runs))
for model, took_ms in zip(models, np.median(frame_ms, axis=0), strict=True):
    print(f"{model.method}: {took_ms:.3f} ms a frame")
