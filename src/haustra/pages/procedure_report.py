"""A procedure's `report.html`: that of `detect`, with verdicts, the colon map and the withdrawal."""

import numpy as np

from haustra.pages.detection_report import write_report
from haustra.procedure.examination import Examination
from haustra.procedure.saved import Saved

MAP_MARGIN_MM = 55


def write_procedure_report(saved: Saved) -> None:
    exam = saved.examination
    write_report(
        saved.folder,
        exam.summary(),
        exam.timeline,
        saved.video.name if saved.video else None,
        "procedure.html",
        exam=exam,
        map=_map(exam),
    )


def _map(exam: Examination) -> dict[str, object] | None:
    """The colon from the front, as on a radiograph: SVG's x is the patient's left, and its y the feet."""
    if not exam.course:
        return None
    colon = exam.course.colon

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
    seen, missed = exam.seen_targets, exam.missed_targets
    return {
        "box": [*low, *(high - low)],
        "pieces": [
            (
                flat(points_mm[max(start - 1, 0) : start + 14]),
                round(1.5 * float(radius_mm[start : start + 12].mean()), 1),
            )
            for start in starts
        ],
        "targets": [
            (
                target,
                at(target.arc_mm),
                "seen" if target.name in seen else "missed" if target in missed else "open",
            )
            for target in colon.targets
        ],
        "findings": [
            (number, at(entry.place.arc_mm))
            for number, entry in exam.entries.items()
            if entry.place and entry.verdict != "dismissed"
        ],
    }
