"""SEN over three seeds, and the paper's comparisons, by the paper's protocol. About 17 minutes of one core.

    python benchmarks/shape_sen.py DATA/phantom FOLDER

Each fold's network is kept in FOLDER, so that a run can be stopped and continued.
"""

import sys
from pathlib import Path

import numpy as np

from haustra.evaluation.shape import leave_one_out
from haustra.scope.formats.phantom import NOT_IN_PAPER
from haustra.scope.reading import read_recording
from haustra.shape.methods import FITS, load_estimator
from haustra.workflows.shape import PROTOCOLS, fit_function

data, folder = map(Path, sys.argv[1:])
runs = [read_recording(path) for path in sorted(data.glob("*.dat")) if path.stem != NOT_IN_PAPER]


def kept(method):
    def fit(training, seed):
        (left_out,) = {run.name for run in runs} - {run.name for run in training.recordings}
        path = folder / f"{method}-{seed}-{left_out}.safetensors"
        if not path.exists():
            fit_function(method)(training, seed).save(path)
        return load_estimator(path)

    return fit


sen_mm = []
for seed in range(3):
    fits = {"sen": kept("sen")} | ({} if seed else {"sen-no-relative": kept("sen-no-relative"), **FITS})
    evaluation = leave_one_out(runs, fits, seed, PROTOCOLS["paper"])
    sen_mm.append(evaluation.mean_mm("sen"))
    for method in fits:
        error_mm, following = evaluation.mean_mm(method), evaluation.following(method)
        print(f"{method}, seed {seed}: {error_mm:.2f} mm, r = {following:z.2f}")
print(f"sen, mean of three seeds: {np.mean(sen_mm):.2f} mm")
