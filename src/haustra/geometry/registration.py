"""Rigid registration: paired points, then iterative closest point. Transforms are (4, 4) matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from haustra.errors import HaustraError
from haustra.geometry.transforms import rigid, transform_points

NARROWEST = 0.03  # Points whose width is under 3% of their length leave the turn about that line to noise.
SETTLED_MM = 0.001


@dataclass(frozen=True)
class Registration:
    fixed_from_moving: np.ndarray
    residual_mm: float
    """The root mean square of the distances that remain."""


def _check_spread(points_mm: np.ndarray, where: object) -> None:
    if len(points_mm) < 3:
        raise HaustraError(f"{where}: registration needs at least 3 points, and there are {len(points_mm)}.")
    length, width, _ = np.linalg.svd(points_mm - points_mm.mean(axis=0), compute_uv=False)
    if width <= NARROWEST * length:
        raise HaustraError(
            f"{where}: the points lie on one line, so the turn about it is unknown. "
            "Add a point well off that line."
        )


def rigid_fits(moving_mm: np.ndarray, fixed_mm: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted rigid fits of (n, 3) points to each of (fits, n, 3), all at once (Kabsch)."""
    weights = (weights + 1e-12) / (weights + 1e-12).sum(axis=1, keepdims=True)
    moving_centre, fixed_centre = weights @ moving_mm, np.vecmat(weights, fixed_mm)
    left, _, right = np.linalg.svd(((fixed_mm - fixed_centre[:, None]) * weights[..., None]).mT @ moving_mm)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    rotation = left @ right
    return rigid(rotation, fixed_centre - np.matvec(rotation, moving_centre))


def _fit(moving_mm: np.ndarray, fixed_mm: np.ndarray) -> Registration:
    (fixed_from_moving,) = rigid_fits(moving_mm, fixed_mm[None], np.ones((1, len(moving_mm))))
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

    Each round fits the fraction `keep` of the moving points that lie closest, and the residual is theirs.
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
