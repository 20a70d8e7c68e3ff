"""What the endoscopist does: push, reduce loops, reach the cecum, and withdraw with pauses and
second looks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from haustra.simulation.phantom import Phantom

STEP_S = 0.4
STALL_MM = 70.0  # Fed in with hardly any gain at the tip: the shaft is going into a loop.
CECUM_WITHIN_MM = 25.0
MOST_ATTEMPTS = 8  # At reducing a loop. After that the colonoscopy is incomplete.


class Action(NamedTuple):
    """What is done during one `STEP_S`. The first four are the arguments of `Phantom.step`."""

    feed_mm: float
    hook_n: float = 0.0
    hook_at_mm: float = 0.0
    pressure_n_per_mm: float = 0.0
    withdrawing: bool = False


def colonoscopy(phantom: Phantom, random: np.random.Generator) -> Iterator[Action]:
    """Each action depends on the phantom as it then is, so apply one before asking for the next."""
    goal_mm = phantom.arc_mm[-1] - CECUM_WITHIN_MM
    for fraction in np.sort(random.uniform(0.3, 0.9, random.integers(1, 3))):
        yield from _advance(phantom, fraction * goal_mm, random)
        yield from _reduce(phantom, random)
    yield from _advance(phantom, goal_mm, random)
    yield from _reduce(phantom, random)
    yield from _advance(phantom, goal_mm, random, effort=2.0)
    yield from _withdraw(phantom, random)


def _advance(
    phantom: Phantom, goal_mm: float, random: np.random.Generator, effort: float = 0.0
) -> Iterator[Action]:
    """Push to `goal_mm`. Each stall brings a reduction, then more hooking and abdominal pressure."""
    for _ in range(MOST_ATTEMPTS):
        feed_mm = random.uniform(7, 10) * STEP_S
        best_mm, wasted_mm = phantom.tip_arc_mm, 0.0
        while wasted_mm < STALL_MM * (1 if phantom.depth_mm > 0.8 * best_mm else 3):
            if phantom.tip_arc_mm >= goal_mm:
                return
            pressure_n_per_mm = min(0.04 * (5**effort - 1), 3.0)
            hook_n = 0.4 + min(5 * pressure_n_per_mm, 2.0)
            yield Action(feed_mm, hook_n, phantom.tip_arc_mm + 30, pressure_n_per_mm)
            gain_mm = max(phantom.tip_arc_mm - best_mm, 0.0)
            best_mm, wasted_mm = best_mm + gain_mm, max(wasted_mm + feed_mm - 2 * gain_mm, 0.0)
            effort *= np.exp(-gain_mm / 1000)
        effort += 1
        yield from _reduce(phantom, random)


def _reduce(phantom: Phantom, random: np.random.Generator) -> Iterator[Action]:
    """Hook the tip and pull back until it slips: loops straighten, and the colon pleats onto the shaft."""
    hook_n, arc_mm = random.uniform(2.0, 4.0), phantom.tip_arc_mm
    straight_mm = random.uniform(0.5, 0.65) * arc_mm
    while phantom.tip_arc_mm > arc_mm - 50 and phantom.depth_mm > straight_mm:
        yield Action(-10 * STEP_S, hook_n, arc_mm)


def _withdraw(phantom: Phantom, random: np.random.Generator) -> Iterator[Action]:
    while True:
        moves = [(-random.uniform(2.5, 6), random.uniform(30, 120))]  # Millimetres a second, and in all.
        if random.random() < 0.35:
            moves.append((random.uniform(4, 8), random.uniform(10, 50)))
        for _ in range(round(random.exponential(3.0) / STEP_S)):
            yield Action(0.0, withdrawing=True)
        for speed, distance_mm in moves:
            for _ in range(round(distance_mm / abs(speed) / STEP_S)):
                if phantom.depth_mm < 10:
                    return
                yield Action(speed * STEP_S, withdrawing=True)
