"""A test on whole recordings with time-slice labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.evaluation.bootstrap import Estimate, bootstrap, defined, differences
from haustra.evaluation.events import CURVE_THRESHOLDS, Events
from haustra.labels.footage import Interval
from haustra.video.sources import Source
from haustra.workflows.evaluation.predictors import Predictor


@dataclass(frozen=True)
class EventEvaluation:
    polyps: int
    clear_minutes: float
    threshold: float
    intervals: dict[str, Estimate]
    groups: int
    curve: list[dict[str, float | None]]
    """The same figures at other thresholds."""
    difference: dict[str, Estimate] | None


def _events(intervals: Sequence[Interval], system: Predictor) -> Events:
    by_source: dict[Source, list[Interval]] = {}
    for interval in intervals:
        by_source.setdefault(interval.source, []).append(interval)
    thresholds = sorted({*CURVE_THRESHOLDS, system.threshold})
    videos = zip(by_source.values(), system.on_videos(list(by_source)), strict=True)
    return Events.joined([Events.of(own, sightings, thresholds) for own, sightings in videos])


def _curve(events: Events) -> list[dict[str, float | None]]:
    once = np.ones(len(events.intervals))
    return [
        {"threshold": threshold}
        | {name: defined(figure(once)) for name, figure in events.statistics(threshold).items()}
        for threshold in events.thresholds
    ]


def evaluate_events(
    footage: Sequence[Interval], system: Predictor, against: Predictor | None, out: Path | None
) -> EventEvaluation:
    if not (intervals := [interval for interval in footage if interval.label != "unlabelled"]):
        raise HaustraError("The sheet labels no time as polyp or clear.")
    events = _events(intervals, system)
    groups, figures = [interval.group for interval in events.intervals], events.statistics(system.threshold)
    curves, difference = {"this system": _curve(events)}, None
    if against:
        other = _events(intervals, against)
        curves["compared system"] = _curve(other)
        difference = bootstrap(differences(figures, other.statistics(against.threshold)), groups)
    evaluation = EventEvaluation(
        int(events.polyps.sum()),
        float(events.clear_minutes.sum()),
        system.threshold,
        bootstrap(figures, groups),
        len(set(groups)),
        curves["this system"],
        difference,
    )
    if out:
        from haustra.pages.evaluation_report import write_event_report

        write_event_report(out, evaluation, curves)
    return evaluation
