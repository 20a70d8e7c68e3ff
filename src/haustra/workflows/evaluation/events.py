"""A test on whole recordings with time-slice labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.detection.events import CURVE_THRESHOLDS, Events
from haustra.detection.figures import defined
from haustra.detection.statistics import Estimate, bootstrap, differences
from haustra.errors import HaustraError
from haustra.labels.footage import Stretch
from haustra.video.sources import Source
from haustra.workflows.evaluation.systems import System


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


def _events(stretches: Sequence[Stretch], system: System) -> Events:
    by_source: dict[Source, list[Stretch]] = {}
    for stretch in stretches:
        by_source.setdefault(stretch.source, []).append(stretch)
    thresholds = sorted({*CURVE_THRESHOLDS, system.threshold})
    videos = zip(by_source.values(), system.on_videos(list(by_source)), strict=True)
    return Events.joined([Events.of(own, sightings, thresholds) for own, sightings in videos])


def _curve(events: Events) -> list[dict[str, float | None]]:
    once = np.ones(len(events.stretches))
    return [
        {"threshold": threshold}
        | {name: defined(figure(once)) for name, figure in events.statistics(threshold).items()}
        for threshold in events.thresholds
    ]


def evaluate_events(
    footage: Sequence[Stretch], system: System, against: System | None, out: Path | None
) -> EventEvaluation:
    if not (stretches := [stretch for stretch in footage if stretch.label != "unlabelled"]):
        raise HaustraError("The sheet labels no time as polyp or clear.")
    events = _events(stretches, system)
    groups, figures = [stretch.group for stretch in events.stretches], events.statistics(system.threshold)
    curves, difference = {"this system": _curve(events)}, None
    if against:
        other = _events(stretches, against)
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
