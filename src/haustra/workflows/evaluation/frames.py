"""A test on boxed stills and frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.detection import statistics
from haustra.detection.figures import FrameFigures
from haustra.detection.metrics import Matches
from haustra.detection.statistics import CalibrationBin, Estimate, Share
from haustra.labels.types import LabelledImage
from haustra.workflows.evaluation.systems import System


@dataclass(frozen=True)
class FrameEvaluation(FrameFigures):
    intervals: dict[str, Estimate]
    groups: int
    """The patients, sequences or, failing those, images that the intervals were drawn from."""
    by_size: dict[str, Share]
    by_class: dict[str, Share]
    by_centre: dict[str, FrameFigures]
    by_sequence: dict[str, FrameFigures]
    calibration: list[CalibrationBin]
    difference: dict[str, Estimate] | None
    """This system minus the one that it is compared against."""


def evaluate_frames(
    images: Sequence[LabelledImage], system: System, against: System | None, out: Path | None
) -> FrameEvaluation:
    truths, found = [image.xyxy for image in images], system.on_images(images)
    matches, threshold = Matches.of(truths, found), system.threshold
    groups = [image.group or image.sequence or f"\0{number}" for number, image in enumerate(images)]
    figures = statistics.frame_statistics(matches, threshold, images)
    curves, difference = {"this system": matches}, None
    if against:
        other = curves["compared system"] = Matches.of(truths, against.on_images(images))
        paired = statistics.differences(
            figures, statistics.frame_statistics(other, against.threshold, images)
        )
        difference = statistics.bootstrap(paired, groups)

    def by(names: list[str]) -> dict[str, FrameFigures]:
        named = np.array(names)
        return {
            name: FrameFigures.of(matches, threshold, named == name) for name in dict.fromkeys(names) if name
        }

    evaluation = FrameEvaluation(
        **vars(FrameFigures.of(matches, threshold)),
        intervals=statistics.bootstrap(figures, groups),
        groups=len(set(groups)),
        by_size=statistics.sensitivity_by(statistics.size_names(images), matches, threshold),
        by_class=statistics.sensitivity_by(
            [name for image in images for name in image.classes], matches, threshold
        ),
        by_centre=by([image.centre for image in images]),
        by_sequence=by([image.sequence for image in images]),
        calibration=statistics.calibration(matches),
        difference=difference,
    )
    if out:
        from haustra.pages.evaluation_report import write_frame_report

        write_frame_report(out, evaluation, curves, images, found)
    return evaluation
