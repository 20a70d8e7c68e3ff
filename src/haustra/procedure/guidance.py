"""The tip's course through the CT: where it was, the targets it has passed, and the time in each segment."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from haustra.colon.anatomy import SEGMENTS, Colon, Target
from haustra.procedure.record import Event

REMEMBER_S = 30.0
LONGEST_GAP_S = 1.0  # An older pose says nothing of where the tip is.
IN_VIEW_MM = 20.0  # A polyp's best view is from about this far.
MATCH_WITHIN_MM = 50.0  # Beyond the ends of the tip's own interval.
PASSED_BY_MM = 60.0  # From farther back than this, a polyp is out of sight.
HERE_MM = 15.0


@dataclass(frozen=True)
class Place:
    arc_mm: float
    segment: str
    target: str
    """The name of the CT target that fits; empty if none does."""


@dataclass(frozen=True)
class SegmentTime:
    segment: str
    time_s: float
    speed_mm_s: float
    """The way made good towards the anus, over the time."""


def colon_name(segment: str) -> str:
    return segment if segment in ("rectum", "cecum") else f"{segment} colon"


class Course:
    def __init__(self, colon: Colon) -> None:
        self.colon = colon
        self.tips: deque[Event] = deque()
        self.passed: set[Target] = set()
        """Targets that the tip has reached, and then left behind on its way out."""
        self._deepest_mm = 0.0
        self._spent = np.zeros((len(SEGMENTS), 2))  # Seconds and millimetres of the withdrawal.
        self._marked = False

    def add(self, tip: Event) -> None:
        before = self.tips[-1] if self.tips else tip
        self.tips.append(tip)
        while self.tips[0]["t"] < tip["t"] - REMEMBER_S:
            self.tips.popleft()
        if tip["state"] == "lost":
            return
        if tip["arc_mm"] > self._deepest_mm:
            self._deepest_mm = tip["arc_mm"]
            if not self._marked:  # Unless the cecum is marked, the withdrawal starts at the deepest point.
                self._spent[:] = 0
                before = tip
        if before["state"] != "lost" and tip["t"] - before["t"] < LONGEST_GAP_S:
            segment = self.colon.segment_numbers(tip["arc_mm"])
            self._spent[segment] += tip["t"] - before["t"], before["arc_mm"] - tip["arc_mm"]
        for target in self.colon.targets:
            if tip["arc_mm"] > target.arc_mm - IN_VIEW_MM:
                self.passed.discard(target)
            elif self._deepest_mm >= target.arc_mm > max(tip["arc_mm"] + PASSED_BY_MM, tip["high_mm"]):
                self.passed.add(target)

    def start_withdrawal(self, marked: bool) -> None:
        self._spent[:], self._marked = 0, marked

    def place(self, time_s: float) -> Place | None:
        """Of something seen at that moment; None if the tip's own place was not known."""
        tip = min(self.tips, key=lambda tip: abs(tip["t"] - time_s), default=None)
        if tip is None or tip["state"] == "lost" or abs(tip["t"] - time_s) > LONGEST_GAP_S:
            return None
        arc_mm = min(tip["arc_mm"] + IN_VIEW_MM, self.colon.length_mm)
        low_mm, high_mm = (
            tip["low_mm"] + IN_VIEW_MM - MATCH_WITHIN_MM,
            tip["high_mm"] + IN_VIEW_MM + MATCH_WITHIN_MM,
        )
        fitting = [target for target in self.colon.targets if low_mm <= target.arc_mm <= high_mm]
        nearest = min(fitting, key=lambda target: abs(target.arc_mm - arc_mm), default=None)
        return Place(round(arc_mm, 1), self.colon.segment(arc_mm), nearest.name if nearest else "")

    def segment_times(self) -> list[SegmentTime]:
        spent = zip(SEGMENTS[::-1], self._spent[::-1].tolist(), strict=True)
        return [SegmentTime(name, time_s, way_mm / time_s) for name, (time_s, way_mm) in spent if time_s]

    def direction(self, arc_mm: float, seen: Collection[str], withdrawing: bool) -> str:
        """The way to the next target that has not been seen. Ahead is the way that the scope is going."""
        sign = -1 if withdrawing else 1
        ways = [
            (sign * (target.arc_mm - arc_mm), target)
            for target in self.colon.targets
            if target.name not in seen
        ]
        if not ways:
            return "Every target has been seen" if self.colon.targets else ""
        way_mm, target = min(ways, key=lambda way: (way[0] < -PASSED_BY_MM, abs(way[0])))
        how_far = (
            "here"
            if abs(way_mm) < HERE_MM
            else f"{abs(way_mm) / 10:.0f} cm {'ahead' if way_mm > 0 else 'behind'}"
        )
        return f"{target.name}: {how_far}, {colon_name(self.colon.segment(target.arc_mm))}"
