"""`report.html`: the video, a timeline, the findings with their verdicts, and the withdrawal."""

from pathlib import Path
from typing import get_args

import numpy as np

from haustra.detection.summary import REPORT
from haustra.pages.render import write_page
from haustra.pages.text import clock, counted
from haustra.procedure.events import Health, ViewState
from haustra.procedure.pipeline import SENSITIVITY_STEP
from haustra.procedure.quality import view_intervals
from haustra.procedure.record import Record
from haustra.procedure.state import Procedure

TIMELINE_BARS = 1000  # About one a pixel.
MAP_MARGIN_MM = 55


def write_report(record: Record, folder: Path, index: str = "") -> None:
    """`index` is the page in the folder above to link to, if there is one."""
    procedure, summary, timeline = record.procedure, record.summary, record.procedure.timeline
    step = -(-len(timeline.scores) // TIMELINE_BARS) or 1
    bars = [
        (start * timeline.bin_s, round(score, 2))
        for start in range(0, len(timeline.scores), step)
        if (score := max(timeline.scores[start : start + step]))
    ]
    write_page(
        folder / REPORT,
        "report.html",
        procedure=procedure,
        summary=summary,
        video=record.video and record.video.name,
        has_image=lambda name: (record.folder / name).is_file(),
        bars=bars,
        bar_s=step * timeline.bin_s,
        span_s=summary.duration_s or 1,
        ticks=np.linspace(0, summary.duration_s, 5).tolist(),
        clock=clock,
        counted=counted,
        index=index,
        quality=procedure.quality,
        views=_views(procedure),
        outages=_outages(procedure),
        thresholds=[
            (each, summary.threshold * SENSITIVITY_STEP**each.value) for each in procedure.sensitivity_changes
        ],
        map=_map(procedure),
    )


def _views(procedure: Procedure) -> dict[str, list[tuple[float, float]]]:
    """The start and the length of each stretch, by its state."""
    views: dict[str, list[tuple[float, float]]] = {state: [] for state in get_args(ViewState)}
    for start_s, end_s, state in view_intervals(procedure):
        views[state].append((start_s, round(end_s - start_s, 2)))
    return {state: stretches for state, stretches in views.items() if stretches}


def _outages(procedure: Procedure) -> list[tuple[float, float, str]]:
    """The start, the end and the message of each fault of a live procedure."""
    outages, since_s = [], dict[str, float]()
    for change in (*procedure.health_changes, Health({}, time_s=procedure.time_s)):
        faults = set(filter(None, change.health.values()))
        outages += [(since_s.pop(fault), change.time_s, fault) for fault in since_s.keys() - faults]
        since_s = dict.fromkeys(faults, change.time_s) | since_s
    return sorted(outages)


def _map(procedure: Procedure) -> dict[str, object] | None:
    """The colon from the front, as on a radiograph: SVG's x is the patient's left, and its y the feet."""
    if not procedure.path:
        return None
    colon = procedure.path.colon

    def flat(points_mm: np.ndarray) -> list[list[float]]:
        return (points_mm[..., [0, 2]] * [1, -1]).round(1).tolist()

    def at(arc_mm: float) -> list[float]:
        return flat(colon.centerline.at(np.array([arc_mm])))[0]

    points_mm, radius_mm = colon.centerline.points_mm, colon.radius_mm
    starts = sorted(
        range(0, len(points_mm) - 1, 12), key=lambda start: -points_mm[start, 1]
    )  # The back first.
    low, high = (
        np.min(flat(points_mm), axis=0) - MAP_MARGIN_MM,
        np.max(flat(points_mm), axis=0) + MAP_MARGIN_MM,
    )
    unseen, kept = (
        procedure.unseen_targets,
        (each for each in procedure.reviewed() if each.verdict != "dismissed"),
    )
    places = {each.finding.id: procedure.place(each.finding) for each in kept}
    return {
        "box": [*low, *(high - low)],
        "pieces": [
            (
                flat(points_mm[max(start - 1, 0) : start + 14]),
                round(1.5 * float(radius_mm[start : start + 12].mean()), 1),
            )
            for start in starts
        ],
        "targets": [(target, at(target.arc_mm), target in unseen) for target in colon.targets],
        "findings": [(finding_id, at(place.arc_mm)) for finding_id, place in places.items() if place],
    }
