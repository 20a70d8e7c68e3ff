"""A test on boxed stills and frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.evaluation import breakdowns
from haustra.evaluation.bootstrap import Estimate, bootstrap, differences
from haustra.evaluation.breakdowns import CalibrationBin, Recall
from haustra.evaluation.matching import Matches
from haustra.evaluation.metrics import BoxMetrics
from haustra.labels.types import LabelledImage
from haustra.workflows.evaluation.predictors import Predictor


@dataclass(frozen=True)
class FrameEvaluation(BoxMetrics):
    intervals: dict[str, Estimate]
    groups: int
    """The patients, sequences or, failing those, images that the intervals were drawn from."""
    by_size: dict[str, Recall]
    by_class: dict[str, Recall]
    by_centre: dict[str, BoxMetrics]
    by_sequence: dict[str, BoxMetrics]
    calibration: list[CalibrationBin]
    difference: dict[str, Estimate] | None
    """This system minus the one that it is compared against."""


def evaluate_frames(
    images: Sequence[LabelledImage], system: Predictor, against: Predictor | None, out: Path | None
) -> FrameEvaluation:
    truths, found = [image.xyxy for image in images], system.on_images(images)
    matches, threshold = Matches.of(truths, found), system.threshold
    groups = [image.group or image.sequence or f"\0{number}" for number, image in enumerate(images)]
    figures = breakdowns.frame_statistics(matches, threshold, images)
    curves, difference = {"this system": matches}, None
    if against:
        other = curves["compared system"] = Matches.of(truths, against.on_images(images))
        paired = differences(figures, breakdowns.frame_statistics(other, against.threshold, images))
        difference = bootstrap(paired, groups)

    def by(names: list[str]) -> dict[str, BoxMetrics]:
        named = np.array(names)
        return {
            name: BoxMetrics.of(matches, threshold, named == name) for name in dict.fromkeys(names) if name
        }

    evaluation = FrameEvaluation(
        **vars(BoxMetrics.of(matches, threshold)),
        intervals=bootstrap(figures, groups),
        groups=len(set(groups)),
        by_size=breakdowns.sensitivity_by(breakdowns.size_names(images), matches, threshold),
        by_class=breakdowns.sensitivity_by(
            [name for image in images for name in image.classes], matches, threshold
        ),
        by_centre=by([image.centre for image in images]),
        by_sequence=by([image.sequence for image in images]),
        calibration=breakdowns.calibration(matches),
        difference=difference,
    )
    if out:
        from haustra.pages.evaluation_report import write_frame_report

        write_frame_report(out, evaluation, curves, images, found)
    return evaluation
