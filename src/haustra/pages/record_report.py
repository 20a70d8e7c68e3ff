"""`report.html`: the video, a timeline, the findings with their verdicts, and the withdrawal."""

from pathlib import Path

import numpy as np

from haustra.detection.summary import REPORT
from haustra.pages.render import write_page
from haustra.pages.text import clock
from haustra.procedure.record import Record
from haustra.procedure.state import Procedure

TIMELINE_BARS = 1000  # About one a pixel.
MAP_MARGIN_MM = 55


def write_report(record: Record, folder: Path) -> None:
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
        bars=bars,
        bar_s=step * timeline.bin_s,
        span_s=summary.duration_s or 1,
        ticks=np.linspace(0, summary.duration_s, 5).tolist(),
        clock=clock,
        map=_map(procedure),
    )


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
