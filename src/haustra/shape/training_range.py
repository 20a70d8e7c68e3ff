"""What an estimator's training covered. Its file keeps this, so that guidance knows when to doubt it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from haustra.scope.curve import slid_mm
from haustra.scope.recording import Recording
from haustra.shape.estimator import COVERAGE, Estimator, TrainingSet
from haustra.shape.lost_sensors import MOST_EXAMPLES, example_scopes

AT_REST = 0.1  # The fraction of each run's frames, with the least scope inside, that show the colon at rest.


def blind_radius_mm(moved_mm: np.ndarray, runs: int) -> np.ndarray:
    """The 90% radius of the mean shape in a new run, from (markers, frames, 3) moves in two or more."""
    return np.quantile(np.linalg.norm(moved_mm, axis=2), COVERAGE, axis=1) * np.sqrt((runs + 1) / (runs - 1))


def _path_at_rest_mm(run: Recording, rest_mm: np.ndarray) -> np.ndarray:
    """Each frame's tip, moved back as far as its nearest marker has moved."""
    from_markers_mm = run.position_mm[:, :1] - run.required_markers()
    nearest = np.linalg.norm(from_markers_mm, axis=2).argmin(axis=1)
    return rest_mm[nearest] + from_markers_mm[np.arange(len(run)), nearest]


def with_training_range(estimator: Estimator, training: TrainingSet) -> Estimator:
    advances_mm, rests_mm, paths_mm = [0.0], [], [np.empty((0, 3))]
    for run in training.recordings:
        if len(tipped := run.frames(np.isfinite(run.position_mm[:, 0, 0]))):
            length_mm = np.array([scope.length_mm for scope in map(training.layout.shape, tipped) if scope])
            fed_mm = np.cumsum([0, *(slid_mm(*pair) or 0 for pair in pairwise(tipped))])
            advances_mm.append((fed_mm - np.minimum.accumulate(fed_mm)).max())
            rests_mm.append(tipped.required_markers()[length_mm <= np.quantile(length_mm, AT_REST)].mean(0))
            paths_mm.append(_path_at_rest_mm(tipped, rests_mm[-1])[length_mm > 0])
    path_mm = np.concatenate(paths_mm)
    markers_mm = np.concatenate([run.required_markers() for run in training.recordings])
    runs = len(training.recordings)
    arrays = {
        "examples": example_scopes(training),
        "blind_radius_mm": blind_radius_mm((markers_mm - training.mean_mm).swapaxes(0, 1), max(runs, 2)),
        "rest_mm": np.mean(rests_mm or [training.mean_mm], axis=0),
        "tips_at_rest_mm": path_mm[:: len(path_mm) // MOST_EXAMPLES + 1],
        "longest_advance_mm": np.array([max(advances_mm)]),
        "runs": np.array([runs]),
    }
    return replace(estimator, arrays={**arrays, **estimator.arrays})
