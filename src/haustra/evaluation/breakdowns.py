"""Box metrics by polyp, by size and by class, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from haustra.detection.boxes import NOTHING, areas
from haustra.evaluation.bootstrap import Statistic, weighted_mean, weighted_median
from haustra.evaluation.matching import TOLERATED_FALSE_RATE, Matches
from haustra.labels.types import LabelledImage, polyp_id, sequences

SIZES = {"under 10%": 0.0, "10% to 30%": 0.1, "over 30%": 0.3}  # The root of a box's fraction of the image.
CALIBRATION_EDGES = np.linspace(0.1, 1, 10)  # Weaker boxes are many, always wrong, and would hide the rest.


def scored_boxes(image: LabelledImage) -> tuple[LabelledImage, np.ndarray]:
    """The image with the boxes that pycocotools would score, which it does not clip; and its crowds."""
    if not image.coco:
        return image, NOTHING.xyxy
    single = ~image.coco.is_crowd
    classes, ids = (tuple(compress(names, single)) for names in (image.classes, image.polyp_ids))
    return replace(image, xyxy=image.coco.xyxy[single], classes=classes, polyp_ids=ids), image.coco.xyxy[
        ~single
    ]


def frame_statistics(
    matches: Matches, threshold: float, images: Sequence[LabelledImage]
) -> dict[str, Statistic]:
    polyp_images, delays = _polyps(matches, threshold, images)
    return {
        "ap50": matches.average_precision,
        "sensitivity": lambda weights: matches.sensitivity(threshold, weights),
        "false_share": lambda weights: matches.false_positive_rate(threshold, weights),
        "sensitivity_at_5_percent": lambda weights: matches.sensitivity_at(TOLERATED_FALSE_RATE, weights),
        "polyps_found": lambda weights: weighted_mean(np.isfinite(delays), weights[polyp_images]),
        "frames_to_first_detection": lambda weights: weighted_median(delays, weights[polyp_images]),
    }


def _polyps(
    matches: Matches, threshold: float, images: Sequence[LabelledImage]
) -> tuple[np.ndarray, np.ndarray]:
    """For each polyp of a sequence: its first image, and the frames until it was found, or infinity."""
    number_of = {image: number for number, image in enumerate(images)}
    first_box = np.searchsorted(matches.true_images, np.arange(len(images)))
    first: dict[tuple[str, str], LabelledImage] = {}
    delays: dict[tuple[str, str], int] = {}
    for image in (image for run in sequences(images) for image in run if image.sequence):
        for box in range(len(image.xyxy)):
            polyp = (image.sequence, polyp_id(image, box))
            first.setdefault(polyp, image)
            if matches.true_scores[first_box[number_of[image]] + box] >= threshold:
                delays.setdefault(polyp, image.frame - first[polyp].frame)
    starts = np.array([number_of[image] for image in first.values()], int)
    return starts, np.array([delays.get(polyp, np.inf) for polyp in first])


@dataclass(frozen=True)
class Recall:
    """How many true boxes there are of one kind, and the fraction of them that were found."""

    boxes: int
    sensitivity: float


def sensitivity_by(kinds: Sequence[str], matches: Matches, threshold: float) -> dict[str, Recall]:
    """`kinds` has a name for each true box."""
    found, named = matches.true_scores >= threshold, np.array(kinds)
    return {
        kind: Recall(int((named == kind).sum()), float(found[named == kind].mean()))
        for kind in sorted(set(kinds), key=lambda kind: (SIZES.get(kind, 0), kind))
    }


def size_names(images: Sequence[LabelledImage]) -> list[str]:
    fractions = np.concatenate([np.sqrt(areas(image.xyxy) / np.prod(image.size)) for image in images])
    return [list(SIZES)[place - 1] for place in np.digitize(fractions, list(SIZES.values()))]


@dataclass(frozen=True)
class CalibrationBin:
    """The boxes in one tenth of the score range, and the fraction of them that are right."""

    boxes: int
    mean_score: float
    precision: float


def calibration(matches: Matches) -> list[CalibrationBin]:
    """How often the boxes of each tenth of the score range are right."""
    bins = np.digitize(matches.scores, CALIBRATION_EDGES[:-1]) * ~matches.ignored[:, 0]
    return [
        CalibrationBin(
            int(inside.sum()), float(matches.scores[inside].mean()), float(matches.hits[inside, 0].mean())
        )
        for place in range(1, len(CALIBRATION_EDGES))
        if (inside := bins == place).any()
    ]
