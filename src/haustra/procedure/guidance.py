"""The tip's path through the CT: where it was, the targets it has passed, and the time in each segment."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from haustra.colon.anatomy import SEGMENTS, Colon, Target
from haustra.procedure.events import StoredTip

LONGEST_GAP_S = 1.0  # An older pose says nothing of where the tip is.
IN_VIEW_MM = 20.0  # A polyp's best view is from about this far.
MATCH_WITHIN_MM = 50.0  # Beyond the ends of the tip's own interval.
PASSED_BY_MM = 60.0  # From farther back than this, a polyp is out of sight.
HERE_MM = 15.0
TURNED_BY_MM = 40.0  # Back from its deepest point by this much, the tip is on its way out.
LEAVING_MM = 30.0  # From the anus: the last chance to warn.


@dataclass(frozen=True)
class Place:
    """Where a finding lies in the CT.

    Attributes:
        arc_mm: Along the centerline, from the anus.
        segment: Such as `sigmoid`.
        target: The name of the CT target that lies there; empty if none does.
    """

    arc_mm: float
    segment: str
    target: str


@dataclass(frozen=True)
class SegmentTime:
    segment: str
    time_s: float
    speed_mm_s: float
    """The way made good towards the anus, over the time."""


def colon_name(segment: str) -> str:
    return segment if segment in ("rectum", "cecum") else f"{segment} colon"


class _Tip(NamedTuple):
    time_s: float
    arc_mm: float
    low_mm: float
    high_mm: float
    is_lost: bool


class TipPath:
    def __init__(self, colon: Colon) -> None:
        self.colon = colon
        self.latest: StoredTip | None = None
        self.passed: set[Target] = set()
        """Targets that the tip has left behind on its way out."""
        self._tips: list[_Tip] = []
        self._deepest = _Tip(0.0, 0.0, 0.0, 0.0, False)

    def add(self, stored: StoredTip, withdrawing: bool) -> None:
        self.latest = stored
        tip = _Tip(stored.time_s, stored.arc_mm, stored.low_mm, stored.high_mm, stored.state == "lost")
        self._tips.append(tip)
        if tip.is_lost:
            return
        self._deepest = max(self._deepest, tip, key=lambda each: each.arc_mm)
        deepest_mm = self._deepest.arc_mm
        has_turned = tip.arc_mm < deepest_mm - TURNED_BY_MM
        for target in self.colon.targets:
            is_behind = target.arc_mm > max(tip.arc_mm + PASSED_BY_MM, tip.high_mm)
            # The tip stops short of a target at the cecum, and never gets far from one at the anus.
            was_near = has_turned and deepest_mm > target.arc_mm - PASSED_BY_MM
            if (is_behind and (withdrawing or was_near)) or (has_turned and tip.arc_mm < LEAVING_MM):
                self.passed.add(target)
            elif tip.arc_mm > target.arc_mm - IN_VIEW_MM:
                self.passed.discard(target)

    def place(self, time_s: float) -> Place | None:
        """Of something seen at that moment; None if the tip's own place was not known."""
        after = bisect_left(self._tips, time_s, key=lambda tip: tip.time_s)
        near = self._tips[max(after - 1, 0) : after + 1]
        tip = min(near, key=lambda tip: abs(tip.time_s - time_s), default=None)
        if tip is None or tip.is_lost or abs(tip.time_s - time_s) > LONGEST_GAP_S:
            return None
        arc_mm = min(tip.arc_mm + IN_VIEW_MM, self.colon.length_mm)
        low_mm, high_mm = (
            tip.low_mm + IN_VIEW_MM - MATCH_WITHIN_MM,
            tip.high_mm + IN_VIEW_MM + MATCH_WITHIN_MM,
        )
        fitting = [target for target in self.colon.targets if low_mm <= target.arc_mm <= high_mm]
        nearest = min(fitting, key=lambda target: abs(target.arc_mm - arc_mm), default=None)
        return Place(round(arc_mm, 1), self.colon.segment(arc_mm), nearest.name if nearest else "")

    def segment_times(self, cecum_s: float | None) -> list[SegmentTime]:
        """Of the withdrawal. Unless the cecum is marked, that starts at the deepest point."""
        start_s = self._deepest.time_s if cecum_s is None else cecum_s
        spent = np.zeros((len(SEGMENTS), 2))  # Seconds and millimetres.
        for before, tip in pairwise(tip for tip in self._tips if tip.time_s >= start_s):
            if not (before.is_lost or tip.is_lost) and (step_s := tip.time_s - before.time_s) < LONGEST_GAP_S:
                spent[self.colon.segment_numbers(tip.arc_mm)] += step_s, before.arc_mm - tip.arc_mm
        named = zip(SEGMENTS[::-1], spent[::-1].tolist(), strict=True)
        return [SegmentTime(name, time_s, way_mm / time_s) for name, (time_s, way_mm) in named if time_s]

    def direction(self, arc_mm: float, unseen: Collection[Target], withdrawing: bool) -> str:
        """The way to the next unseen target. Ahead is the way that the scope is going."""
        ways = [((-1 if withdrawing else 1) * (target.arc_mm - arc_mm), target) for target in unseen]
        if not ways:
            return "Every target has been seen" if self.colon.targets else ""
        way_mm, target = min(ways, key=lambda way: (way[0] < -PASSED_BY_MM, abs(way[0])))
        how_far = (
            "here"
            if abs(way_mm) < HERE_MM
            else f"{abs(way_mm) / 10:.0f} cm {'ahead' if way_mm > 0 else 'behind'}"
        )
        return f"{target.name}: {how_far}, {colon_name(self.colon.segment(target.arc_mm))}"
