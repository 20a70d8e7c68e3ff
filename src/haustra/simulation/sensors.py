"""What an electromagnetic tracker makes of a simulated colonoscopy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from haustra.geometry.transforms import rigid, transform_points
from haustra.scope.recording import Recording

if TYPE_CHECKING:
    from haustra.simulation.motion import Motion

DISTORTION_WAVE_MM = 600.0  # Metal in the couch bends the field smoothly.
DROPOUT_S = 1.5  # The mean length of one.
LANDMARKS_MM = {  # From the anus.
    "left iliac spine": (115.0, -130.0, 150.0),
    "right iliac spine": (-115.0, -130.0, 150.0),
    "pubis": (0.0, -100.0, 45.0),
    "xiphoid": (0.0, -165.0, 400.0),
}
REFERENCE_MM = (0.0, 50.0, 130.0)  # From the anus: taped over the sacrum.


@dataclass(frozen=True)
class Tracker:
    """A simulated electromagnetic tracker: its sensors along the shaft, its rate, and its errors."""

    sensors: int = 10
    spacing_mm: float = 150.0
    rate_hz: float = 10.0
    noise_mm: float = 0.5
    noise_deg: float = 0.4
    distortion_mm: float = 2.5
    dropouts_per_min: float = 0.4
    """For each sensor; and the whole tracker drops out half as often."""
    landmark_error_mm: float = 5.0
    """On each axis, in touching a landmark through the skin."""
    reference: bool = True
    """Whether a sensor is fixed to the patient."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(number + 1) for number in range(self.sensors))

    @property
    def offset_mm(self) -> np.ndarray:
        return np.arange(self.sensors) * self.spacing_mm


@dataclass(frozen=True)
class Measurement:
    """What a simulated tracker measured."""

    recording: Recording
    """In the tracker's coordinates."""
    landmarks_tracker_mm: np.ndarray
    landmarks_ct_mm: np.ndarray
    """`LANDMARKS_MM` as touched just before the first frame, and as marked on the CT."""


def measure(
    motion: "Motion", anus_mm: np.ndarray, tracker: Tracker, random: np.random.Generator
) -> Measurement:
    time_s = (np.arange(int(motion.time_s[-1] * tracker.rate_hz) + 1) / tracker.rate_hz).round(6)
    position_mm, direction, roll_rad = (
        make_interp_spline(motion.time_s, values, k=1)(time_s)
        for values in (*motion.shaft_poses(tracker.offset_mm), motion.roll_rad)
    )
    # The field generator stands anywhere; the patient rolls about the spine and along the couch.
    turn = (Rotation.random(rng=random) * Rotation.from_rotvec(np.outer(roll_rad, [0, 0, 1]))).as_matrix()
    moved_mm = np.outer(roll_rad, random.normal(0, 50, 3)) + random.normal(0, 150, 3)
    tracker_from_ct = rigid(turn, moved_mm - turn @ anus_mm)
    waves, phases = (
        random.normal(0, 2 * np.pi / DISTORTION_WAVE_MM / np.sqrt(3), (3, 3)),
        random.uniform(0, 7, 3),
    )

    def seen(points_mm: np.ndarray) -> np.ndarray:
        bent_mm = np.sin(points_mm @ waves + phases) * tracker.distortion_mm * np.sqrt(2 / 3)
        return points_mm + bent_mm + random.normal(0, tracker.noise_mm, points_mm.shape)

    position_mm = seen(position_mm @ turn.mT + tracker_from_ct[:, None, :3, 3])
    direction = direction @ turn.mT + random.normal(0, np.radians(tracker.noise_deg), direction.shape)
    direction /= np.linalg.norm(direction, axis=2, keepdims=True)
    lost = np.column_stack(
        [_dropouts(time_s, tracker.dropouts_per_min, random) for _ in range(tracker.sensors + 1)]
    )
    lost |= _dropouts(time_s, tracker.dropouts_per_min / 2, random)[:, None]
    reference = None
    if tracker.reference:
        # The skin slips by a few degrees as the patient turns.
        wobble = np.outer(roll_rad - roll_rad[0], random.normal(0, 0.015, 3))
        wobble += random.normal(0, np.radians(tracker.noise_deg) / 2, wobble.shape)
        place_mm = seen(turn @ (anus_mm + REFERENCE_MM) + tracker_from_ct[:, :3, 3])
        reference = rigid(turn @ Rotation.from_rotvec(wobble).as_matrix(), place_mm)
        reference[lost[:, -1]] = np.nan
    recording = Recording(
        "simulated", tracker.names, time_s, position_mm, direction, tracker_from_reference=reference
    )
    marked_mm = anus_mm + np.array(list(LANDMARKS_MM.values()))
    touched_mm = marked_mm + random.normal(0, tracker.landmark_error_mm, marked_mm.shape)
    touched_mm = seen(transform_points(tracker_from_ct[0], touched_mm))
    return Measurement(recording.without_poses(lost[:, :-1]), touched_mm, marked_mm)


def _dropouts(time_s: np.ndarray, per_min: float, random: np.random.Generator) -> np.ndarray:
    starts_s = random.uniform(0, time_s[-1], random.poisson(per_min * time_s[-1] / 60))
    since_s = time_s[:, None] - starts_s
    return ((since_s >= 0) & (since_s < random.exponential(DROPOUT_S, len(starts_s)))).any(axis=1)
