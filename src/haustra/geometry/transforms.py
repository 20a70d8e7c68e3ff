"""Rigid transforms, as (4, 4) matrices named for their direction: `ct_from_tracker`."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

FLIP_RAS = np.array([-1.0, -1.0, 1.0])
"""Multiply by this to go from RAS to LPS, or back."""


def transform_directions(new_from_old: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return directions @ new_from_old[:3, :3].T


def transform_points(new_from_old: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    return transform_directions(new_from_old, points_mm) + new_from_old[:3, 3]


def rigid(rotation: np.ndarray, translation_mm: np.ndarray) -> np.ndarray:
    """(..., 4, 4) transforms from (..., 3, 3) rotations and (..., 3) translations."""
    matrix = np.zeros((*rotation.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, translation_mm, 1
    return matrix


def rigid_from_quaternion(quaternion: np.ndarray, translation_mm: np.ndarray) -> np.ndarray:
    """(n, 4, 4) transforms from (n, 4) quaternions, scalar first; NaN where one is not a rotation."""
    valid = np.abs(np.abs(quaternion).clip(max=2) ** 2 @ np.ones(4) - 1) < 0.1
    rotation = Rotation.from_quat(np.where(valid[:, None], quaternion, 1.0), scalar_first=True)
    return np.where(valid[:, None, None], rigid(rotation.as_matrix(), translation_mm), np.nan)


def pose_matrix(position_mm: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """A (4, 4) pose whose z axis is `direction`, with any turn about it."""
    across = np.cross(np.eye(3)[abs(direction).argmin()], direction)
    across /= np.linalg.norm(across)
    return np.vstack(
        [np.column_stack([across, np.cross(direction, across), direction, position_mm]), [0, 0, 0, 1]]
    )


def quaternion_of_axis(axis: np.ndarray) -> np.ndarray:
    """The shortest turn of z on to `axis`, scalar first, as a five-degree-of-freedom sensor gives it."""
    # The hair's breadth keeps it from being no turn at all, or one that has no shortest way.
    quaternion = np.array([math.hypot(*axis) + axis[2], 1e-5 * math.hypot(*axis) - axis[1], axis[0], 0.0])
    return quaternion / (math.hypot(*quaternion) or np.nan)


def is_rigid(matrix: np.ndarray, farthest_mm: float) -> bool:
    """Whether a (4, 4) matrix is a rotation and a shift of under `farthest_mm`."""
    values = matrix.ravel().tolist()  # Every frame asks, and NumPy is slow on so few numbers.
    if math.isnan(sum(values)) or max(map(abs, values)) >= farthest_mm:
        return False
    a, b, c, _, d, e, f, _, g, h, i = values[:11]
    return abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g) - 1) < 0.1
