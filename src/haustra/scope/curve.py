"""The scope's curve: a cubic Hermite spline through its sensors (SEN paper, section 2.3)."""

from functools import cache

import numpy as np

from haustra.geometry.curves import Curve
from haustra.scope.recording import Anus, Poses


def span_lengths_mm(position_mm: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The shaft between neighbouring poses, taking each span as an arc of a circle: (poses - 1,)."""
    chords = position_mm[:-1] - position_mm[1:]
    half_turn = np.arccos(np.maximum(np.minimum(np.vecdot(direction[:-1], direction[1:]), 1 - 1e-12), -1)) / 2
    return np.sqrt(np.vecdot(chords, chords)) * half_turn / np.sin(half_turn)


@cache
def _hermite_basis(steps: int) -> np.ndarray:
    u = np.arange(1, steps + 1) / steps
    return np.stack([2 * u**3 - 3 * u**2 + 1, u**3 - 2 * u**2 + u, 3 * u**2 - 2 * u**3, u**3 - u**2], axis=1)


def hermite_curve(position_mm: np.ndarray, direction: np.ndarray, steps: int = 16) -> Curve:
    """The spline through one or more poses, none missing, with `steps` straight pieces a span.

    Pose i is point i * steps. Directions point to the tip, so the curve runs against them.
    """
    speed = -span_lengths_mm(position_mm, direction)[:, None]
    controls = np.concatenate(
        [position_mm[:-1], speed * direction[:-1], position_mm[1:], speed * direction[1:]], axis=1
    )
    spans = _hermite_basis(steps) @ controls.reshape(-1, 4, 3)
    return Curve.through(np.concatenate([position_mm[:1], spans.reshape(-1, 3)]))


def slid_mm(before: Poses, now: Poses) -> float | None:
    """How far the shaft has slid in along itself; None if no sensor works in both frames."""
    if len(before.direction) != len(now.direction):
        return None
    each_mm = np.vecdot(now.position_mm - before.position_mm, now.direction)
    each_mm = each_mm[~np.isnan(each_mm)]
    return float(each_mm.mean()) if len(each_mm) else None


def inside(position_mm: np.ndarray, anus: Anus | None) -> np.ndarray:
    """The indices of the sensors that work and are in the body. All behind one outside are outside."""
    if anus is None:
        return (~np.isnan(position_mm[:, 0])).nonzero()[0]
    depth_mm = (position_mm - anus.position_mm) @ anus.inward
    return ((depth_mm > 0) & ~np.logical_or.accumulate(depth_mm <= 0)).nonzero()[0]


def scope_curve(
    position_mm: np.ndarray, direction: np.ndarray, anus: Anus | None = None, steps: int = 16
) -> Curve | None:
    """The scope in one frame, from the foremost working sensor to the anus, or else to the last sensor.

    With the tip working, its length is the paper's insertion length. With all sensors outside it is the
    anus alone, of length 0. It is None if no sensor works.
    """
    used = inside(position_mm, anus)
    if not len(used) and np.isnan(position_mm[:, 0]).all():
        return None
    position_mm, direction = position_mm.take(used, 0), direction.take(used, 0)
    if anus is not None:
        position_mm = np.concatenate([position_mm, anus.position_mm[None]])
        direction = np.concatenate([direction, anus.inward[None]])
    return hermite_curve(position_mm, direction, steps)
