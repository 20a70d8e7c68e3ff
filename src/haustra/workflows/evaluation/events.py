"""A test on whole recordings with time-slice labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haustra.errors import HaustraError
from haustra.evaluation.bootstrap import Estimate, bootstrap, defined, differences, with_few_cases
from haustra.evaluation.events import CURVE_THRESHOLDS, Events
from haustra.evaluation.tracking import weakest_followed
from haustra.labels.footage import Interval
from haustra.storage.outputs import Output
from haustra.video.sources import Source
from haustra.workflows.evaluation.predictors import Predictor


@dataclass(frozen=True)
class EventEvaluation:
    """What `evaluate` returns for a time sheet. The evaluation page of the manual defines each figure.

    Attributes:
        polyps: How many the sheet labels.
        clear_minutes: Of video that it labels clear.
        threshold: The operating point.
        intervals: Each figure with its 95% interval.
        groups: The patients or recordings that the intervals were drawn from.
        curve: The same figures at other thresholds.
        difference: `system` minus `against`.
        system: The model or the detections that were scored.
        against: Those that they were compared with.
        too_few_cases: The figures that rest on fewer than ten groups.
    """

    polyps: int
    clear_minutes: float
    threshold: float
    intervals: dict[str, Estimate]
    groups: int
    curve: list[dict[str, float | None]]
    difference: dict[str, Estimate] | None
    system: str
    against: str | None
    too_few_cases: list[str]


def _events(intervals: Sequence[Interval], system: Predictor) -> Events:
    by_source: dict[Source, list[Interval]] = {}
    for interval in intervals:
        by_source.setdefault(interval.source, []).append(interval)
    videos = zip(by_source.values(), system.on_videos(list(by_source)), strict=True)
    reachable = (each for each in CURVE_THRESHOLDS if weakest_followed(each) >= system.min_score)
    thresholds = sorted({*reachable, system.threshold})
    return Events.joined([Events.of(own, video, thresholds) for own, video in videos])


def _curve(events: Events) -> list[dict[str, float | None]]:
    once = np.ones(len(events.intervals))
    return [
        {"threshold": threshold}
        | {name: defined(figure(once)) for name, figure in events.statistics(threshold).items()}
        for threshold in events.thresholds
    ]


def evaluate_events(
    footage: Sequence[Interval], system: Predictor, against: Predictor | None, out: Output | None
) -> EventEvaluation:
    if not (intervals := [interval for interval in footage if interval.label != "unlabelled"]):
        raise HaustraError("The sheet labels no time as polyp or clear.")
    events = _events(intervals, system)
    groups, figures = [interval.group for interval in events.intervals], events.statistics(system.threshold)
    curves, difference = [(system.name, _curve(events))], None
    if against:
        other = _events(intervals, against)
        curves.append((against.name, _curve(other)))
        difference = bootstrap(differences(figures, other.statistics(against.threshold)), groups)
    labels = np.array([interval.label for interval in events.intervals])
    evaluation = EventEvaluation(
        len(events.polyps),
        float(events.clear_minutes.sum()),
        system.threshold,
        bootstrap(figures, groups),
        len(set(groups)),
        curves[0][1],
        difference,
        system.name,
        against.name if against else None,
        with_few_cases(figures, groups, labels == "polyp", labels == "clear"),
    )
    if out:
        from haustra.pages.evaluation_report import write_event_report

        with out.writing() as draft:
            write_event_report(draft, evaluation, curves)
    return evaluation
