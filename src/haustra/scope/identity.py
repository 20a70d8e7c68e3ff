"""Which sensor is which, in rows that list only the sensors that work and give no ids."""

from collections.abc import Sequence

import numpy as np

from haustra.geometry.points import FARTHEST_MM
from haustra.scope.curve import span_lengths_mm

SPAN_SPREAD = 0.06  # How far, as a fraction, a span's estimated length strays from the true one.
STEP_MM = 15.0  # How far a sensor usually moves between frames.
JUMP_COST = 25.0  # Beyond five such steps, where a sensor last was says nothing.
SKIP_COST = 1.0  # With nothing else to go by, rows start at the tip and have no gaps.


def identify_sensors(rows: Sequence[np.ndarray], spans_mm: Sequence[float]) -> np.ndarray:
    """Spread rows of (k, 2, 3) positions and directions, tip first, over (frames, sensors, 2, 3).

    A row's poses get the places that best fit the shaft's lengths between sensors, `spans_mm`, and where
    each sensor last was. No row looks at a later one. Sensors that never appear at the far end are left off.
    """
    places = max(len(spans_mm) + 1, *map(len, rows))
    offset_mm = np.cumsum([0, *np.pad(spans_mm, (0, places - 1 - len(spans_mm)), mode="edge")])
    poses = np.full((len(rows), places, 2, 3), np.nan)
    last_mm = np.full((places, 3), np.nan)
    needed = 1
    for frame, row in enumerate(rows):
        row = row[(np.abs(row) < FARTHEST_MM).all(axis=(1, 2)) & (np.abs(row[:, 1]) > 1e-9).any(axis=1)]
        if len(row):
            chosen = _cheapest_places(row, offset_mm, last_mm)
            poses[frame, chosen], last_mm[chosen] = row, row[:, 0]
            needed = max(needed, chosen[-1] + 1)
    return poses[:, :needed]


def _cheapest_places(row: np.ndarray, offset_mm: np.ndarray, last_mm: np.ndarray) -> list[int]:
    """Rising places for a row's poses, by dynamic programming."""
    place = np.arange(len(offset_mm))
    spans = place - place[:, None]
    apart_mm = np.where(spans > 0, offset_mm - offset_mm[:, None], 1.0)
    jump = np.fmin(((row[:, :1] - last_mm) ** 2).sum(axis=2) / STEP_MM**2, JUMP_COST)
    found_mm = span_lengths_mm(row[:, 0], row[:, 1] / np.linalg.norm(row[:, 1], axis=1, keepdims=True))
    cost, came_from = jump[0] + SKIP_COST * place, []
    for index, span_mm in enumerate(found_mm, start=1):
        misfit = (np.log(max(span_mm, 1.0) / apart_mm) / (SPAN_SPREAD * spans.clip(1))) ** 2
        total = np.where(spans > 0, cost[:, None] + misfit + SKIP_COST * (spans - 1), np.inf)
        came_from.append(total.argmin(axis=0))
        cost = total.min(axis=0) + jump[index]
    chosen = [int(cost.argmin())]
    for before in reversed(came_from):
        chosen.append(int(before[chosen[-1]]))
    return chosen[::-1]
