"""Which chambers the colon runs through, and in what order.

A shortest path cuts across wherever two loops touch. The colon's own course is the one that explains the most
lumen with the fewest necks, sharp turns and bridges, so that is what a beam search looks for.
All scores are in millimetres of colon.
"""

from collections import defaultdict
from heapq import nlargest
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from haustra.colon.chambers import Chambers

BEAM = 2  # Routes of each length that are kept at each door.
WIDEST_BEAM = 250  # And in all.
LENGTH_COST = 0.4  # A detour must be filled with new lumen to at least this fraction.
TURN_COST_MM = 10.0  # For a right angle.
NECK_COST_MM = 120.0  # For a door of no width; it falls with the square of the narrowing.
BRIDGE_COST_MM = 90.0  # In and out again must cost more than a stomach holds.
CROSSING_GAIN_MM = 100.0
LEFT_END_COST_MM = 400.0  # A mobile cecum may lie in the middle, but not in the left flank.
CECUM_WIDTH = 0.6  # Of the colon's typical radius: an appendix or an ileum is narrower.
HEIGHT_COST = 4.0  # For each millimetre that a route starts above the lowest lumen.
STRAY_MM3 = 15_000.0  # A smaller piece cannot be the rectum.


class _Route(NamedTuple):
    score: float
    ease: float
    """The part of the score that necks, turns and bridges took."""
    chambers: tuple[int, ...]
    visited: int
    """A bit for each chamber."""


def find_route(chambers: Chambers, first: int | None = None, last: int | None = None) -> list[int]:
    """Chambers from the anus to the cecum. Empty if none leads from `first` to `last`."""
    order = np.argsort(chambers.radii_mm)
    filled = np.cumsum(chambers.volumes_mm3[order])
    typical_mm = chambers.radii_mm[order[np.searchsorted(filled, filled[-1] / 2)]]
    steps = _steps(chambers, typical_mm)
    if last is None:
        left_mm = chambers.centres_mm[:, 0] - np.average(
            chambers.centres_mm[:, 0], weights=chambers.volumes_mm3
        )
        end_costs_mm = np.interp(left_mm, [30, 80], [0, LEFT_END_COST_MM])
        end_costs_mm[chambers.radii_mm < CECUM_WIDTH * typical_mm] = np.inf
    else:
        end_costs_mm = np.where(np.arange(len(steps)) == last, 0, np.inf)
    starts = _starts(chambers) if first is None else {first: 0.0}
    beam = [_Route(score, score, (start,), 1 << start) for start, score in starts.items()]
    best = _Route(-np.inf, np.inf, (), 0)
    while beam:
        ended = (route._replace(score=route.score - end_costs_mm[route.chambers[-1]]) for route in beam)
        best = max([best, *ended])
        grown = defaultdict(list)
        for score, ease, route, visited in beam:
            came = steps[route[-2]][route[-1]][2] if len(route) > 1 else None
            for there, (gain, cost, (x, y, z)) in steps[route[-1]].items():
                if not visited >> there & 1:
                    turn = 1 - (came[0] * x + came[1] * y + came[2] * z) if came else 0
                    cost += TURN_COST_MM * turn**2
                    grown[route[-1], there].append((score + gain - cost, ease - cost, route, visited))
        # A short cut to wide lumen scores well early on, so the easiest routes are kept beside the best.
        beam = [
            _Route(score, ease, (*route, there), visited | 1 << there)
            for (_, there), routes in grown.items()
            for score, ease, route, visited in {
                *nlargest(BEAM, routes),
                *nlargest(BEAM, routes, itemgetter(1)),
            }
        ]
        beam = list({*nlargest(WIDEST_BEAM, beam), *nlargest(WIDEST_BEAM, beam, itemgetter(1))})
    return _without_detours(list(best.chambers), chambers)


def usual_narrowing(chambers: Chambers) -> float:
    """Of each chamber's second-widest door, since a course needs two: the median over the lumen's volume."""
    seconds = []
    for here, doors in enumerate(chambers.doors):
        narrowings = [_narrowing(chambers, here, there) for there, door in doors.items() if not door.gap_mm]
        seconds.append(sorted(narrowings)[1] if len(narrowings) > 1 else 0.0)
    return float(np.quantile(seconds, 0.5, weights=chambers.volumes_mm3, method="inverted_cdf"))


def _narrowing(chambers: Chambers, here: int, there: int) -> float:
    """From 0 for a door as wide as its two chambers, to 1 for one of no width."""
    radius_mm = np.sqrt(chambers.radii_mm[here] * chambers.radii_mm[there])
    return max(0.0, 1 - chambers.doors[here][there].radius_mm / radius_mm)


def _starts(chambers: Chambers) -> dict[int, float]:
    """The lowest chamber of each piece that could hold the rectum, with a cost for its height."""
    volumes_mm3 = np.bincount(chambers.pieces, chambers.volumes_mm3)
    heights_mm = chambers.centres_mm[:, 2] - chambers.radii_mm
    lowest = [
        int(np.where(chambers.pieces == piece, heights_mm, np.inf).argmin())
        for piece in np.flatnonzero(volumes_mm3 >= min(STRAY_MM3, volumes_mm3.max()))
    ]
    return {start: HEIGHT_COST * (heights_mm[lowest].min() - heights_mm[start]) for start in lowest}


def _steps(chambers: Chambers, typical_mm: float) -> list[dict[int, tuple[float, float, list[float]]]]:
    """For each chamber and each of its doors: the gain and the cost of passing it, and the direction."""
    radii_mm = chambers.radii_mm
    # A pocket in the wall is measured against the lumen that it opens into.
    scales_mm = [
        max([radii_mm[here], *(0.8 * radii_mm[there] for there, door in doors.items() if not door.gap_mm)])
        for here, doors in enumerate(chambers.doors)
    ]
    worth_mm = chambers.volumes_mm3 / (np.pi * np.square(np.maximum(scales_mm, typical_mm / 2)))
    # The colon crosses the upper abdomen from left to right. This tells its two ends apart when both are
    # a bridge away from the rectum. Among routes that end near each other it favours none.
    left_mm, _, up_mm = (chambers.centres_mm - np.average(chambers.centres_mm, axis=0, weights=worth_mm)).T
    side = np.tanh(left_mm / 30)
    steps: list[dict[int, tuple[float, float, list[float]]]] = []
    for here, doors in enumerate(chambers.doors):
        steps.append({})
        for there, door in doors.items():
            way_mm = chambers.centres_mm[there] - chambers.centres_mm[here]
            length_mm = np.linalg.norm(way_mm)
            if door.gap_mm:
                cost_mm = BRIDGE_COST_MM + door.gap_mm
                cost_mm *= 2 if chambers.pieces[here] == chambers.pieces[there] else 1
                # From the pelvis, the cecum is often nearer than the descending colon.
                if up_mm[here] < 0 and way_mm[2] > 0:
                    cost_mm += LEFT_END_COST_MM * max(-side[there], 0)
            else:
                cost_mm = NECK_COST_MM * _narrowing(chambers, here, there) ** 2
            gain = min(worth_mm[there], 3 * length_mm) - LENGTH_COST * length_mm
            gain += CROSSING_GAIN_MM * (side[here] - side[there]) * (up_mm[here] > 0)
            steps[here][there] = float(gain), float(cost_mm), (way_mm / length_mm).tolist()
    return steps


def _without_detours(route: list[int], chambers: Chambers) -> list[int]:
    """Skip one or two chambers wherever a direct door is as wide: those lie beside the course, not on it."""
    place = 0
    while place < len(route) - 2:
        for reach in (3, 2):
            part = route[place : place + reach + 1]
            direct = chambers.doors[part[0]].get(part[-1])
            narrowest_mm = min(chambers.doors[here][there].radius_mm for here, there in pairwise(part))
            if len(part) > 2 and direct and not direct.gap_mm and direct.radius_mm >= 0.9 * narrowest_mm:
                del route[place + 1 : place + len(part) - 1]
                break
        else:
            place += 1
    return route
