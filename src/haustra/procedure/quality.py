"""A procedure's quality figures, from the state of its view over time and the marked cecum."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from typing import TYPE_CHECKING

from haustra.procedure.events import ViewState

if TYPE_CHECKING:
    from haustra.procedure.state import Procedure

Interval = tuple[float, float]
NOT_INSIDE = ("outside", "no picture")
SHORTEST_VISIT_S = 1.5  # No scope goes in and out again, or out and in, faster than this.
SAME_VISIT_S = 30.0  # A polyp that is back in view within this was being worked on meanwhile.


@dataclass(frozen=True)
class Quality:
    """A procedure's times, in seconds. What is not known is None.

    Attributes:
        inside_s: How long the view was of the inside of the body.
        usable_s: How much of that was not blurred, dark, red-out or flooded.
        cecum_s: When the cecum was reached.
        exit_s: When the scope last left the body; or the record's end, if it never did.
        withdrawal_s: From the cecum to `exit_s`.
        inspection_s: The withdrawal time, less the time spent on findings that are not dismissed.
        withdrawal_usable_s: How much of the withdrawal had a usable view.
    """

    inside_s: float | None = None
    usable_s: float | None = None
    cecum_s: float | None = None
    exit_s: float | None = None
    withdrawal_s: float | None = None
    inspection_s: float | None = None
    withdrawal_usable_s: float | None = None


def view_intervals(procedure: "Procedure") -> list[tuple[float, float, ViewState]]:
    """The start, end and state of each stretch of the view. None of them if it was never judged."""
    starts = [each.time_s for each in procedure.views]
    stored = (
        (start_s, end_s, each.state)
        for (start_s, end_s), each in zip(pairwise([*starts, procedure.time_s]), procedure.views, strict=True)
    )
    visits = [list(run) for _, run in groupby(stored, key=lambda each: each[2] in NOT_INSIDE)]
    intervals: list[tuple[float, float, ViewState]] = []
    for number, visit in enumerate(visits):
        start_s, end_s = visit[0][0], visit[-1][1]
        if (
            0 < number < len(visits) - 1
            and end_s - start_s < SHORTEST_VISIT_S
            and visit[0][2] != "no picture"
        ):
            is_inside = intervals[-1][2] not in NOT_INSIDE
            if is_inside == (visit[0][2] in NOT_INSIDE):  # The classifier slipped: the scope stayed put.
                visit = [(start_s, end_s, "blurred" if is_inside else "outside")]
        intervals += visit
    return intervals


def measure(procedure: "Procedure") -> Quality:
    views, cecum_s, end_s = view_intervals(procedure), procedure.cecum_s, procedure.time_s
    inside = [(start_s, stop_s) for start_s, stop_s, state in views if state not in NOT_INSIDE]
    usable = [(start_s, stop_s) for start_s, stop_s, state in views if state == "usable"]
    exit_s = end_s if not views else inside[-1][1] if inside else None
    inside_s, usable_s = (_covered_s(each, 0, end_s) if views else None for each in (inside, usable))
    if cecum_s is None or exit_s is None or cecum_s > exit_s:
        return Quality(inside_s, usable_s, cecum_s, exit_s)
    seen = [each.finding.appearances for each in procedure.reviewed() if each.verdict != "dismissed"]
    between = (
        (left_s, back_s)
        for appearances in seen
        for (_, left_s), (back_s, _) in pairwise(appearances)
        if back_s - left_s < SAME_VISIT_S
    )
    on_polyps_s = _covered_s(chain(*seen, between), cecum_s, exit_s)
    seen_s = _covered_s(usable, cecum_s, exit_s) if views else None
    withdrawal_s = round(exit_s - cecum_s, 4)
    return Quality(
        inside_s, usable_s, cecum_s, exit_s, withdrawal_s, round(withdrawal_s - on_polyps_s, 4), seen_s
    )


def _covered_s(intervals: Iterable[Interval], from_s: float, until_s: float) -> float:
    """How much of the time between the two lies in any of the intervals."""
    total_s = 0.0
    for start_s, end_s in sorted(intervals):
        total_s += max(min(end_s, until_s) - max(start_s, from_s), 0)
        from_s = max(from_s, end_s)
    return round(total_s, 4)
