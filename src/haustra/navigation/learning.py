"""Train the patient's model on simulated colonoscopies of the patient's own colon."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from haustra.colon.anatomy import Colon
from haustra.geometry.registration import register_points
from haustra.navigation.features import LENGTH, MEMORIES, POINTS, SCALE, TipFeatures
from haustra.navigation.matching import MATCHED_MM
from haustra.navigation.mixture import fit_mixture, predict, soft_assignments
from haustra.navigation.model import PatientModel
from haustra.navigation.placement import PatientFrame, moved
from haustra.navigation.plan import PROCEDURES
from haustra.progress import progress
from haustra.scope.recording import Anus
from haustra.shape.estimator import COVERAGE
from haustra.shape.layout import Layout
from haustra.simulation.endoscopist import STEP_S
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.motion import Motion, simulate_motion
from haustra.simulation.sensors import Tracker, measure

TRAINING_STREAM = 1  # Appended to the seed, so that no seed of `simulate` gives a training procedure.
UNUSUAL_EVERY, UNUSUAL_BREADTH = 2, 2.5
"""Every other procedure has far wider ranges of mechanics, so that the model knows what they could hide."""
SAMPLES_A_COMPONENT = 500
MOST_COMPONENTS = 96
FOLDS = 3
RINGS_A_MARKER = 2
MODES = 24  # Of the colon's deformation.
JITTER_MM, JITTER_RAD = 3.0, 0.02
INSERTION_WEIGHT = 1 / 3  # Polyps are sought on the way out.


class SimulatedFrames(NamedTuple):
    """A row for each training frame."""

    features: np.ndarray
    arc_mm: np.ndarray
    withdrawing: np.ndarray
    markers_mm: np.ndarray
    curve_mm: np.ndarray
    """The true shaft at `MATCHED_MM`."""
    depth_mm: np.ndarray
    procedure: np.ndarray
    usual_probe: np.ndarray
    stiffness: np.ndarray
    """The shaft's, as a logarithm."""


def train_model(colon: Colon, procedures: int = PROCEDURES, seed: int = 0) -> PatientModel:
    return fit_model(colon, training_motions(colon, procedures, seed), seed)


def training_motions(colon: Colon, procedures: int, seed: int) -> Iterator[Motion]:
    with progress("Simulating this colon", procedures) as advance:
        for number in range(procedures):
            random = np.random.default_rng([seed, number, TRAINING_STREAM])
            breadth = UNUSUAL_BREADTH if _is_unusual(number) else 1.0
            yield simulate_motion(colon, Mechanics.draw(random, breadth), random)
            advance(1)


def _is_unusual(procedure: np.ndarray | int) -> np.ndarray:
    return np.remainder(procedure, UNUSUAL_EVERY) == UNUSUAL_EVERY - 1


def fit_model(colon: Colon, motions: Iterable[Motion], seed: int = 0) -> PatientModel:
    random, tracker = np.random.default_rng(seed), Tracker()
    # Tilted towards the head, so that no loop of colon lies behind the anus's plane and counts as outside.
    inward = colon.anus.inward + np.array([0, 0, 1.5])
    anus = Anus(colon.anus.position_mm, inward / np.linalg.norm(inward))
    model = PatientModel(Layout(tracker.names, tracker.offset_mm, anus), {})
    parts = []
    for number, motion in enumerate(motions):
        other = Tracker(sensors=int(random.integers(6, 13)), spacing_mm=random.uniform(110, 160))
        parts += [_samples(motion, number, one, model, random) for one in (tracker, other)]
    samples = SimulatedFrames(*map(np.concatenate, zip(*parts, strict=True)))
    arrays = _fit(samples, random)
    arrays["marker_arc_mm"] = motion.ring_arc_mm[::-RINGS_A_MARKER]
    arrays["rest_mm"] = colon.centerline.at(arrays["marker_arc_mm"])
    arrays["junctions_mm"] = colon.junctions_mm
    arrays["arc_per_depth"] = np.array([samples.arc_mm.sum() / samples.depth_mm.sum()])
    return replace(model, arrays=arrays)


def _samples(
    motion: Motion, number: int, tracker: Tracker, model: PatientModel, random: np.random.Generator
) -> SimulatedFrames:
    """Some frames, through the same sensors, registration and features as in use."""
    assert model.layout.anus
    measured = measure(motion, model.layout.anus.position_mm, replace(tracker, rate_hz=1 / STEP_S), random)
    ct_from_tracker = register_points(
        measured.landmarks_tracker_mm, measured.landmarks_ct_mm
    ).fixed_from_moving
    recording = measured.recording
    chance = np.where(motion.withdrawing, 1, INSERTION_WEIGHT)[: len(recording)] / 2
    steps = np.flatnonzero(
        (random.random(len(recording)) < chance) & np.isfinite(recording.position_mm[:, 0, 0])
    )
    patient, features, rows = PatientFrame(), TipFeatures(), []
    patient(next(iter(recording)))
    for poses in recording.frames(steps):
        poses = moved(patient(poses), ct_from_tracker)
        scope = model.scope(poses)
        assert scope
        rows.append(features(scope, poses.direction[0]))
    return SimulatedFrames(
        np.array(rows, np.float32),
        motion.tip_arc_mm[steps],
        motion.withdrawing[steps],
        motion.colon_mm[steps, ::-RINGS_A_MARKER],
        motion.shaft_poses(MATCHED_MM)[0][steps].astype(np.float32),
        motion.depth_mm[steps],
        np.full(len(steps), number),
        np.full(len(steps), tracker == Tracker()),
        np.full(len(steps), np.log(motion.mechanics.stiffness_nm2)),
    )


def _jittered(features: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each frame with a registration error of its own, so that the few in the simulations are not learned."""
    count = len(features)
    turn = Rotation.from_rotvec(random.normal(0, JITTER_RAD, (count, 3))).as_matrix()
    columns = np.r_[:LENGTH, LENGTH + 1 : LENGTH + 1 + 3 * MEMORIES]
    vectors = features[:, columns].reshape(count, -1, 3).astype(float)
    middle_mm = vectors[:, 0].mean(axis=0)
    vectors[:, :POINTS] -= middle_mm
    vectors = vectors @ turn
    vectors[:, :POINTS] += middle_mm + random.normal(0, JITTER_MM, (count, 1, 3))
    jittered = features.copy()
    jittered[:, columns] = vectors.reshape(count, -1)
    return jittered


def _fit(samples: SimulatedFrames, random: np.random.Generator) -> dict[str, np.ndarray]:
    mean_mm = samples.markers_mm.mean(axis=0, dtype=float)
    moved_mm = (samples.markers_mm - mean_mm.astype(np.float32)).reshape(len(samples.arc_mm), -1)
    modes = np.linalg.eigh(moved_mm.T @ moved_mm)[1][:, -MODES:].T
    inputs = _jittered(samples.features, random) / SCALE
    outputs = np.column_stack([samples.arc_mm, moved_mm @ modes.T, samples.stiffness])
    # Frames are alike if the tip's pose, the length, the arc and the way that the shaft is moving are.
    alike = np.r_[:3, 3 * POINTS : 3 * POINTS + 3, LENGTH, -2]
    places = np.column_stack([inputs[:, alike], samples.arc_mm / 15])
    responsibilities = soft_assignments(
        places, min(MOST_COMPONENTS, len(places) // SAMPLES_A_COMPONENT + 1), random
    )

    # Intervals and the usual novelty score come from withdrawals that the model has not seen.
    errors, novelties, misses_mm = [], [], []
    for fold in range(FOLDS):
        held = samples.procedure % FOLDS == fold
        mixture = fit_mixture(inputs, outputs, responsibilities * ~held)
        for row in np.flatnonzero(held & samples.withdrawing & samples.usual_probe)[::4]:
            mean, spread, novelty = predict(mixture, samples.features[row] / SCALE)
            errors.append(abs(mean[0] - samples.arc_mm[row]) / spread)
            novelties.append(novelty)
            misses_mm.append(np.linalg.norm((mean[1:-1] @ modes - moved_mm[row]).reshape(-1, 3), axis=1))
    return {
        **fit_mixture(inputs, outputs, responsibilities),
        **_curves(samples, responsibilities * ~_is_unusual(samples.procedure)),
        "mean_mm": mean_mm,
        "modes": modes,
        "radius_mm": np.quantile(misses_mm, COVERAGE, axis=0),
        "margin_per_spread": np.quantile(errors, [COVERAGE]),
        "usual_novelty": np.quantile(novelties, [0.995]),
    }


def _curves(samples: SimulatedFrames, responsibilities: np.ndarray) -> dict[str, np.ndarray]:
    """Each component's mean shaft, and its variance on each axis, which is infinite outside the body."""
    responsibilities = responsibilities[responsibilities.any(axis=1)]
    responsibilities = responsibilities / responsibilities.sum(axis=1, keepdims=True)
    centre_mm = samples.curve_mm[0, 0]
    curves_mm = samples.curve_mm - centre_mm
    means_mm = np.tensordot(responsibilities, curves_mm, 1)
    variance_mm2 = (
        responsibilities @ np.vecdot(curves_mm, curves_mm) - np.vecdot(means_mm, means_mm)
    ) / 3 + 5.0**2
    variance_mm2[(responsibilities @ samples.depth_mm + 30)[:, None] < MATCHED_MM] = np.inf
    return {
        "curves_mm": (means_mm + centre_mm).astype(float),
        "curve_variance_mm2": variance_mm2.astype(float),
    }
