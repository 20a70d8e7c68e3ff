"""`report.html`: the video, a timeline, and a gallery of findings."""

from pathlib import Path

import numpy as np

from haustra.detection.summary import REPORT, Summary, Timeline
from haustra.pages.render import write_page
from haustra.pages.text import clock

TIMELINE_BARS = 1000  # About one a pixel.


def write_report(
    folder: Path,
    summary: Summary,
    timeline: Timeline,
    video: str | None,
    template: str = "report.html",
    **more: object,
) -> None:
    """`video` is a file in the same folder."""
    step = -(-len(timeline.scores) // TIMELINE_BARS) or 1
    bars = [
        (start * timeline.bin_s, round(score, 2))
        for start in range(0, len(timeline.scores), step)
        if (score := max(timeline.scores[start : start + step]))
    ]
    write_page(
        folder / REPORT,
        template,
        summary=summary,
        video=video,
        bars=bars,
        bar_s=step * timeline.bin_s,
        span_s=summary.duration_s or 1,
        ticks=np.linspace(0, summary.duration_s, 5).tolist(),
        clock=clock,
        **more,
    )
