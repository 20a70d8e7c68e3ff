"""A test on boxed stills and frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from haustra.detection.boxes import Detections
from haustra.evaluation import breakdowns
from haustra.evaluation.bootstrap import Estimate, bootstrap, differences, with_few_cases
from haustra.evaluation.breakdowns import CalibrationBin, Recall
from haustra.evaluation.matching import Matches
from haustra.evaluation.metrics import BoxMetrics
from haustra.evaluation.tracking import counting_statistics, findings_on_polyps
from haustra.evaluation.true_colon import Alerts
from haustra.labels.formats.coco import id_order
from haustra.labels.types import LabelledImage, Labels, sequences
from haustra.storage.outputs import Output
from haustra.workflows.evaluation.predictors import Predictor, as_frames


@dataclass(frozen=True)
class TrueColonMetrics:
    """TRUE-Colon's measures, for which any overlap with a polyp is a hit.

    Attributes:
        at_operating_point: At the system's own threshold.
        matched_threshold: The one that leaves an alert on at most 4.5% of the polyp-free frames.
        at_matched_rate: At that threshold. Empty if no frame is polyp-free.
        difference: At the matched rate, each system at its own such threshold.
        afroc: The curve, from a threshold of 0.01 up.
    """

    at_operating_point: dict[str, Estimate]
    matched_threshold: float | None
    at_matched_rate: dict[str, Estimate]
    difference: dict[str, Estimate] | None
    afroc: list[dict[str, float | None]]


@dataclass(frozen=True)
class FrameEvaluation(BoxMetrics):
    """What `evaluate` returns for boxes. The evaluation page of the manual defines each figure.

    Attributes:
        intervals: The main figures, each with its 95% interval.
        groups: The patients, sequences or, failing those, images that the intervals were drawn from.
        difference: `system` minus `against`.
        system: The model or the detections that were scored.
        against: Those that they were compared with.
        too_few_cases: The figures that rest on fewer than ten groups.
    """

    intervals: dict[str, Estimate]
    groups: int
    by_size: dict[str, Recall]
    by_class: dict[str, Recall]
    by_centre: dict[str, BoxMetrics]
    by_sequence: dict[str, BoxMetrics]
    calibration: list[CalibrationBin]
    difference: dict[str, Estimate] | None
    true_colon: TrueColonMetrics
    system: str
    against: str | None
    too_few_cases: list[str]


class _Scores:
    """One system's boxes, judged."""

    def __init__(self, labels: Labels, system: Predictor, fps: float | None) -> None:
        self.found, threshold = system.on_images(labels), system.threshold
        self.images, crowds = zip(*map(breakdowns.scored_boxes, labels.images), strict=True)
        self.matches = Matches.of([image.xyxy for image in self.images], self.found, crowds)
        self.figures = breakdowns.frame_statistics(self.matches, threshold, self.images)
        self.figures |= counting_statistics(_tracked(self.images, self.found, threshold, fps))
        self.alerts = Alerts.of(labels.images, self.found)
        self.matched_threshold = matched = self.alerts.matched_threshold()
        self.matched = {} if matched is None else self.alerts.statistics(matched, fps)


def _tracked(
    images: Sequence[LabelledImage], found: Sequence[Detections], threshold: float, fps: float | None
) -> Iterator[list[tuple[int, set[int]]]]:
    number_of = {image: number for number, image in enumerate(images)}
    for run in sequences(image for image in images if image.sequence):
        if any(image.classes for image in run) and all(image.path.is_file() for image in run):
            video = zip(as_frames(run, fps), (found[number_of[image]] for image in run), strict=True)
            yield [
                (number_of[run[0]], findings)
                for findings in findings_on_polyps(run, video, threshold).values()
            ]


def evaluate_frames(
    labels: Labels, system: Predictor, against: Predictor | None, out: Output | None, fps: float | None
) -> FrameEvaluation:
    in_order = sorted(labels.images, key=lambda image: id_order(image.coco.id if image.coco else None))
    labels = replace(labels, images=tuple(in_order))
    ours, theirs = _Scores(labels, system, fps), _Scores(labels, against, fps) if against else None
    images, matches, threshold = ours.images, ours.matches, system.threshold
    groups = [image.group or image.sequence or f"\0{number}" for number, image in enumerate(images)]
    alerts = ours.alerts.statistics(threshold, fps)

    def by(names: list[str]) -> dict[str, BoxMetrics]:
        named = np.array(names)
        return {
            name: BoxMetrics.of(matches, threshold, named == name) for name in dict.fromkeys(names) if name
        }

    evaluation = FrameEvaluation(
        **vars(BoxMetrics.of(matches, threshold)),
        intervals=bootstrap(ours.figures, groups),
        groups=len(set(groups)),
        by_size=breakdowns.sensitivity_by(breakdowns.size_names(images), matches, threshold),
        by_class=breakdowns.sensitivity_by(
            [name for each in images for name in each.classes], matches, threshold
        ),
        by_centre=by([image.centre for image in images]),
        by_sequence=by([image.sequence for image in images]),
        calibration=breakdowns.calibration(matches),
        difference=bootstrap(differences(ours.figures, theirs.figures), groups) if theirs else None,
        true_colon=TrueColonMetrics(
            bootstrap(alerts, groups),
            ours.matched_threshold,
            bootstrap(ours.matched, groups),
            bootstrap(differences(ours.matched, theirs.matched), groups) if theirs else None,
            ours.alerts.afroc(),
        ),
        system=system.name,
        against=against.name if against else None,
        too_few_cases=with_few_cases(ours.figures | alerts, groups, ~matches.clear, matches.clear),
    )
    if out:
        from haustra.pages.evaluation_report import write_frame_report

        curves = [(system.name, matches), *([(against.name, theirs.matches)] if against and theirs else [])]
        with out.writing() as draft:
            write_frame_report(draft, evaluation, curves, images, ours.found)
    return evaluation
