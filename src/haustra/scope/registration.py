"""Rigid registration: paired points, then iterative closest point. Transforms are (4, 4) matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from haustra.errors import HaustraError

NARROWEST = 0.03  # Points whose width is under 3% of their length leave the turn about that line to noise.
SETTLED_MM = 0.001


@dataclass(frozen=True)
class Registration:
    fixed_from_moving: np.ndarray
    residual_mm: float
    """The root mean square of the distances that remain."""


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


def _check_spread(points_mm: np.ndarray, where: object) -> None:
    if len(points_mm) < 3:
        raise HaustraError(f"{where}: registration needs at least 3 points, and there are {len(points_mm)}.")
    length, width, _ = np.linalg.svd(points_mm - points_mm.mean(axis=0), compute_uv=False)
    if width <= NARROWEST * length:
        raise HaustraError(
            f"{where}: the points lie on one line, so the turn about it is unknown. "
            "Add a point well off that line."
        )


def _fit(moving_mm: np.ndarray, fixed_mm: np.ndarray) -> Registration:
    moving_centre, fixed_centre = moving_mm.mean(axis=0), fixed_mm.mean(axis=0)
    rotation = Rotation.align_vectors(fixed_mm - fixed_centre, moving_mm - moving_centre)[0]
    fixed_from_moving = rigid(rotation.as_matrix(), fixed_centre - rotation.apply(moving_centre))
    left_mm = transform_points(fixed_from_moving, moving_mm) - fixed_mm
    return Registration(fixed_from_moving, float(np.sqrt((left_mm**2).sum(axis=1).mean())))


def register_points(moving_mm: np.ndarray, fixed_mm: np.ndarray, where: object = "landmarks") -> Registration:
    """The least-squares rigid fit of (n, 3) points to their partners. `where` names them in errors."""
    if moving_mm.shape != fixed_mm.shape:
        raise HaustraError(f"{where}: {len(moving_mm)} points have {len(fixed_mm)} partners. Pair them all.")
    _check_spread(moving_mm, where)
    _check_spread(fixed_mm, where)
    return _fit(moving_mm, fixed_mm)


def register_icp(
    moving_mm: np.ndarray,
    fixed_mm: np.ndarray,
    start: np.ndarray | None = None,
    keep: float = 1.0,
    iterations: int = 100,
    where: object = "ICP",
) -> Registration:
    """Iterative closest point (Besl and McKay 1992) between two clouds, from the transform `start`.

    Each round fits the share `keep` of the moving points that lie closest, and the residual is theirs.
    It finds the nearest minimum only, so start within some 20 degrees. Points with NaN are left out.
    """
    moving_mm = moving_mm[np.isfinite(moving_mm).all(axis=1)]
    _check_spread(moving_mm, where)
    _check_spread(fixed_mm, where)
    tree, count = KDTree(fixed_mm), max(3, round(keep * len(moving_mm)))
    result = Registration(np.eye(4) if start is None else start, np.inf)
    moved_mm = transform_points(result.fixed_from_moving, moving_mm)
    for _ in range(iterations):
        distance_mm, nearest = tree.query(moved_mm)
        kept = np.argpartition(distance_mm, count - 1)[:count]
        result = _fit(moving_mm[kept], fixed_mm[nearest[kept]])
        before_mm, moved_mm = moved_mm, transform_points(result.fixed_from_moving, moving_mm)
        if np.abs(moved_mm - before_mm).max() < SETTLED_MM:
            break
    return result
