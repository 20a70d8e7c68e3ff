"""Our own estimator, the default: markers as a linear function of the scope's course.

`haustra.shape.course` has its features and `haustra.shape.mixed_model` its regression. Here the training
runs vote, by being left out, on how far to trust each kind of feature, and set the 90% radii.
"""

from dataclasses import asdict, fields, replace
from itertools import product

import numpy as np

from haustra.scope.recording import Poses, Recording
from haustra.shape import course
from haustra.shape.course import CHANGE, DEPTH, MOTION, STATIONS, STRAY, CourseFeatures, UsualCourse, bumps
from haustra.shape.estimator import COVERAGE, Estimator, ShapeEstimate, Stream, TrainingSet
from haustra.shape.folds import inner_folds
from haustra.shape.mixed_model import RunRows, robust_evidence, solve, total
from haustra.shape.training_range import blind_radius_mm

NEAR_MM = 60.0  # A marker feels the scope within about a colon's width.
BLIND_FOR_S = 10.0  # After this long with no sensor, the last estimate is worth no more than the mean shape.

# Standard deviations, in units of one row's noise.
RUN_OFFSET, RUN_DRIFT, DRIFT_KNOTS = 0.6, 0.35, 8
PRIORS = {
    "level": (10.0,),
    "depth": (0.6, 2.0),
    "motion": (0.3, 1.0),
    "near_stray": (0.02, 0.1),
    "near_change": (0.03, 0.1),
    "whole_stray": (1e-4, 0.03),
}
"""The choices for each kind of weight. The first of each is used while outliers are found."""
FOLLOWING = (0.0, 0.25, 0.5)
"""The choices for how far a marker follows the nearby scope, until the data say otherwise."""


class CourseRegression(Estimator):
    method = "course"

    def start(self) -> Stream:
        arrays = self.arrays
        usual = UsualCourse(*(arrays[field.name] for field in fields(UsualCourse)))
        features = CourseFeatures(self.layout, usual)
        level_mm, weights, radius_mm = arrays["level_mm"], arrays["weights"], arrays["radius_mm"]
        known_stray_mm = arrays["known_stray_mm"].item()
        blind = last = ShapeEstimate(arrays["mean_mm"], arrays["blind_radius_mm"])
        seen_s = -np.inf

        def step(poses: Poses) -> ShapeEstimate:
            nonlocal last, seen_s
            row = features(poses)
            if row is None:
                doubt = min((poses.time_s - seen_s) / BLIND_FOR_S, 1.0)
                return ShapeEstimate(
                    (1 - doubt) * last.markers_mm + doubt * blind.markers_mm,
                    (1 - doubt) * last.radius_mm + doubt * blind.radius_mm,
                )
            # A scope that lies where none did in training may have moved the colon as far again.
            novel_mm = max(np.abs(row[STRAY]).max() - known_stray_mm, 0.0)
            last = ShapeEstimate(level_mm + (row @ weights).reshape(-1, 3), row[DEPTH] @ radius_mm + novel_mm)
            seen_s = poses.time_s
            return last

        return step


def _run(recording: Recording, training: TrainingSet, usual: UsualCourse) -> RunRows | None:
    features, wanted = CourseFeatures(training.layout, usual), set(course.sampled_frames(len(recording)))
    frames, rows, fractions = [], [], []
    for frame, row in enumerate(map(features, recording)):
        if row is not None and frame in wanted:
            frames.append(frame)
            rows.append(np.append(row, 1.0))
            fractions.append(features.depth_fraction)
    if not frames:
        return None
    own = np.column_stack(
        [np.full(len(rows), RUN_OFFSET), RUN_DRIFT * bumps(np.array(fractions), DRIFT_KNOTS)]
    )
    return RunRows(
        np.array(rows), (recording.required_markers()[frames] - training.mean_mm).swapaxes(0, 1), own
    )


def _views(mean_mm: np.ndarray, usual: UsualCourse) -> tuple[np.ndarray, np.ndarray]:
    """What each marker sees of the features, (markers, features + 1, weights), and each weight's kind."""
    away = ((mean_mm[:, None] - usual.centre_mm) ** 2).sum(axis=2) / NEAR_MM**2
    nearness = np.exp(-0.5 * (away - away.min(axis=1, keepdims=True)))
    near = np.kron((nearness / nearness.sum(axis=1, keepdims=True))[..., None], np.eye(3))
    every = np.eye(CHANGE.stop + 1)
    blocks = {
        "level": every[:, -1:],
        "depth": every[:, DEPTH],
        "motion": every[:, MOTION],
        "near_stray": every[:, STRAY] @ near,
        "near_change": every[:, CHANGE] @ near,
        "whole_stray": every[:, STRAY] @ np.kron(np.eye(STATIONS // 2).repeat(2, axis=0) / 2, np.eye(3)),
    }
    views = [np.broadcast_to(blocks[kind], (len(mean_mm), *blocks[kind].shape[-2:])) for kind in PRIORS]
    return np.concatenate(views, axis=2), np.repeat(np.arange(len(views)), [view.shape[2] for view in views])


def _errors_mm(run: RunRows, weights: np.ndarray) -> np.ndarray:
    """(markers, rows)"""
    left_mm = run.targets_mm - run.features @ weights
    return np.sqrt(np.vecdot(left_mm, left_mm))


def _votes(error_mm: np.ndarray) -> np.ndarray:
    """Each setting's fraction of the ensemble, from its (settings, runs) errors on runs left out.

    With few runs the winner is partly luck, so a setting counts for as long as the runs cannot tell it apart.
    """
    behind_mm = error_mm - error_mm[error_mm.mean(axis=1).argmin()]
    standard_error_mm = behind_mm.std(axis=1) / np.sqrt(behind_mm.shape[1]) + 1e-9
    votes = np.exp(-0.5 * (behind_mm.mean(axis=1) / standard_error_mm) ** 2)
    return votes / votes.sum()


def _radii_mm(runs: list[RunRows], errors_mm: list[np.ndarray]) -> np.ndarray:
    """(knots, markers) weights of the depth features that give the 90% radius.

    It is the marker's mean error near that depth, times one factor. The factor is found with each run
    measured against the other runs' mean, as a new run will be.
    """
    depth = [run.features[:, DEPTH] for run in runs]
    sums = np.array([(error_mm @ rows).T for error_mm, rows in zip(errors_mm, depth, strict=True)])
    counts = np.array([rows.sum(axis=0)[:, None] for rows in depth])

    def typical_mm(sum_mm: np.ndarray, count: np.ndarray) -> np.ndarray:
        overall_mm = sum_mm.sum(axis=0) / count.sum()
        return (sum_mm + count.mean() / 2 * overall_mm) / (count + count.mean() / 2) + 1e-6

    all_mm, count = sums.sum(axis=0), counts.sum(axis=0)
    ratios = [
        error_mm.T / (rows @ typical_mm(all_mm - own_mm, count - own))
        for error_mm, rows, own_mm, own in zip(errors_mm, depth, sums, counts, strict=True)
    ]
    return np.quantile(np.concatenate(ratios), COVERAGE) * typical_mm(all_mm, count)


def fit_course(training: TrainingSet, seed: int = 0) -> CourseRegression:
    usual = UsualCourse.of(training)
    runs = [run for recording in training.recordings if (run := _run(recording, training, usual))]
    if len(runs) == 1:
        only = runs[0]
        halves = inner_folds(np.zeros(len(only.features)))
        runs = [RunRows(only.features[half], only.targets_mm[:, half], only.own[half]) for half in halves]
    views, kind = _views(training.mean_mm, usual)
    spreads = np.array(list(product(*PRIORS.values())))[:, kind]
    follows = np.zeros((len(kind), 3))
    follows[kind == list(PRIORS).index("near_change")] = np.eye(3)
    settings = [(spread, fraction * follows) for spread, fraction in product(spreads, FOLLOWING)]
    parts = robust_evidence(runs, views, spreads[0])

    folds = inner_folds(np.arange(len(runs)))
    others = [total([part for part, out in zip(parts, held, strict=True) if not out]) for held in folds]
    fits = np.array([[solve(evidence, *setting) for setting in settings] for evidence in others])
    fold_of = np.argmax(folds, axis=0)
    error_mm = [
        [_errors_mm(seen, weights).mean() for weights in fits[fold]]
        for seen, fold in zip(
            (replace(run, features=run.features @ views) for run in runs), fold_of, strict=True
        )
    ]
    votes = _votes(np.transpose(error_mm))

    everything = total(parts)
    weights = views @ np.tensordot(votes, [solve(everything, *setting) for setting in settings], axes=1)
    left_out = views @ np.tensordot(votes, fits, axes=(0, 1))
    errors_mm = [_errors_mm(run, left_out[fold]) for run, fold in zip(runs, fold_of, strict=True)]
    arrays = {
        "mean_mm": training.mean_mm,
        "level_mm": training.mean_mm + weights[:, -1],
        "weights": weights[:, :-1].swapaxes(0, 1).reshape(CHANGE.stop, -1),
        "radius_mm": _radii_mm(runs, errors_mm),
        "blind_radius_mm": blind_radius_mm(np.hstack([run.targets_mm for run in runs]), len(runs)),
        "known_stray_mm": np.array([max(np.abs(run.features[:, STRAY]).max() for run in runs)]),
    }
    return CourseRegression(training.layout, arrays | asdict(usual))
