"""Stand-ins for lost sensors, from the training frames that look most like the sensors that work.

A spline across a lost sensor cuts the corner, and from the tip alone it would run straight to the anus.
"""

from dataclasses import replace

import numpy as np

from haustra.scope.curve import inside, span_lengths_mm
from haustra.scope.recording import Poses
from haustra.shape.estimator import TrainingSet
from haustra.shape.layout import Layout

MOST_EXAMPLES = 600
NEIGHBOURS = 5
TURN_MM = 40.0  # Facing a radian away counts like lying this far away.
SLACK = 1.1  # A span to the anus that is this much longer than that to the next sensor has lost the sensor.


def example_scopes(training: TrainingSet) -> np.ndarray:
    """(examples, sensors, 7): each sensor's position, its direction, and whether it was in the body."""
    layout, examples = training.layout, []
    every = -(-sum(map(len, training.recordings)) // MOST_EXAMPLES)
    for recording in training.recordings:
        for poses in recording.frames(slice(None, None, every)):
            if scope := layout.shape(poses):
                within = layout.offset_mm <= scope.length_mm
                examples.append(np.column_stack([scope.position_mm, scope.direction, within]))
    return np.reshape(examples, (-1, len(layout.sensors), 7))


def _lacks_a_sensor(poses: Poses, layout: Layout, used: np.ndarray) -> bool:
    last = used[-1]
    if last >= len(used):
        return True
    if last + 1 == len(layout.sensors) or poses.working[last + 1]:
        return False
    if layout.anus is None:
        return True
    (tail_mm,) = span_lengths_mm(
        np.array([poses.position_mm[last], layout.anus.position_mm]),
        np.array([poses.direction[last], layout.anus.inward]),
    )
    return tail_mm > SLACK * (layout.offset_mm[last + 1] - layout.offset_mm[last])


def with_stand_ins(poses: Poses, layout: Layout, examples: np.ndarray) -> Poses:
    """The poses, with a guess for each sensor that is missing although it must be in the body."""
    used = inside(poses.position_mm, layout.anus)
    if not len(used) or not len(examples) or not _lacks_a_sensor(poses, layout, used):
        return poses
    away_mm = poses.position_mm[used] - examples[:, used, :3]
    turned_mm = TURN_MM * (poses.direction[used] - examples[:, used, 3:6])
    nearest = (away_mm**2 + turned_mm**2).sum(axis=(1, 2)).argsort()[:NEIGHBOURS]
    like = examples[nearest].mean(axis=0)
    shift_mm = [
        np.interp(layout.offset_mm, layout.offset_mm[used], axis) for axis in away_mm[nearest].mean(0).T
    ]
    direction = like[:, 3:6] / (np.linalg.norm(like[:, 3:6], axis=1, keepdims=True) + 1e-9)
    guessed = (~poses.working & (like[:, 6] > 0.5))[:, None]
    return replace(
        poses,
        position_mm=np.where(guessed, like[:, :3] + np.transpose(shift_mm), poses.position_mm),
        direction=np.where(guessed, direction, poses.direction),
    )
