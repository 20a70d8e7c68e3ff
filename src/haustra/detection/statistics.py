"""Beyond the headline: intervals, paired differences, figures by polyp, and calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from haustra.detection.boxes import areas
from haustra.detection.figures import defined
from haustra.detection.metrics import TOLERATED_FALSE_SHARE, Matches
from haustra.labels.types import LabelledImage, sequences

DRAWS = 500
SIZES = {"under 10%": 0.0, "10% to 30%": 0.1, "over 30%": 0.3}  # The root of a box's share of the image.
CALIBRATION_EDGES = np.linspace(0.1, 1, 10)  # Weaker boxes are many, always wrong, and would hide the rest.

Statistic = Callable[[np.ndarray], float | np.ndarray]
"""A figure, from how often each item counts."""


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. None is undefined."""

    value: float | None
    low: float | None
    high: float | None


def bootstrap(
    statistics: Mapping[str, Statistic], groups: Sequence[str], seed: int = 0
) -> dict[str, Estimate]:
    """Percentile intervals from drawing whole groups, since one patient's frames are not independent."""
    names, group_of = np.unique(groups, return_inverse=True)
    counts = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), DRAWS)
    estimates = {}
    for name, statistic in statistics.items():
        value = defined(statistic(np.ones(len(groups))))
        drawn = np.array(
            [statistic(count[group_of]) for count in counts if value is not None and len(names) > 1]
        )
        drawn = drawn[np.isfinite(drawn)]
        low, high = np.percentile(drawn, [2.5, 97.5]).tolist() if len(drawn) else (None, None)
        estimates[name] = Estimate(value, low, high)
    return estimates


def differences(first: Mapping[str, Statistic], second: Mapping[str, Statistic]) -> dict[str, Statistic]:
    """First minus second, on the same draw."""

    def paired(name: str) -> Statistic:
        return lambda weights: first[name](weights) - second[name](weights)

    return {name: paired(name) for name in first}


def frame_statistics(
    matches: Matches, threshold: float, images: Sequence[LabelledImage]
) -> dict[str, Statistic]:
    polyp_images, delays = _polyps(matches, threshold, images)
    return {
        "ap50": matches.average_precision,
        "sensitivity": lambda weights: matches.sensitivity(threshold, weights),
        "false_share": lambda weights: matches.false_share(threshold, weights),
        "sensitivity_at_5_percent": lambda weights: matches.sensitivity_at(TOLERATED_FALSE_SHARE, weights),
        "polyps_found": lambda weights: weighted_mean(np.isfinite(delays), weights[polyp_images]),
        "frames_to_first_detection": lambda weights: weighted_median(delays, weights[polyp_images]),
    }


def _polyps(
    matches: Matches, threshold: float, images: Sequence[LabelledImage]
) -> tuple[np.ndarray, np.ndarray]:
    """For each polyp of a sequence: its first image, and the frames until it was found, or infinity.

    Boxes without polyp ids count as one polyp a sequence.
    """
    number_of = {image: number for number, image in enumerate(images)}
    first_box = np.searchsorted(matches.true_images, np.arange(len(images)))
    first: dict[tuple[str, str], LabelledImage] = {}
    delays: dict[tuple[str, str], int] = {}
    for image in (image for run in sequences(images) for image in run if image.sequence):
        for box in range(len(image.xyxy)):
            polyp = (image.sequence, image.polyp_ids[box] if image.polyp_ids else "")
            first.setdefault(polyp, image)
            if matches.true_scores[first_box[number_of[image]] + box] >= threshold:
                delays.setdefault(polyp, image.frame - first[polyp].frame)
    starts = np.array([number_of[image] for image in first.values()], int)
    return starts, np.array([delays.get(polyp, np.inf) for polyp in first])


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(values @ weights / weights.sum()) if weights.sum() else np.nan


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """Of the finite values. The weights are counts."""
    counted = np.repeat(values, (weights * np.isfinite(values)).astype(int))
    return float(np.median(counted)) if len(counted) else np.nan


@dataclass(frozen=True)
class Share:
    boxes: int
    sensitivity: float


def sensitivity_by(kinds: Sequence[str], matches: Matches, threshold: float) -> dict[str, Share]:
    """`kinds` has a name for each true box."""
    found, named = matches.true_scores >= threshold, np.array(kinds)
    return {
        kind: Share(int((named == kind).sum()), float(found[named == kind].mean()))
        for kind in sorted(set(kinds), key=lambda kind: (SIZES.get(kind, 0), kind))
    }


def size_names(images: Sequence[LabelledImage]) -> list[str]:
    shares = np.concatenate([np.sqrt(areas(image.xyxy) / np.prod(image.size)) for image in images])
    return [list(SIZES)[place - 1] for place in np.digitize(shares, list(SIZES.values()))]


@dataclass(frozen=True)
class CalibrationBin:
    boxes: int
    mean_score: float
    precision: float


def calibration(matches: Matches) -> list[CalibrationBin]:
    """How often the boxes of each tenth of the score range are right."""
    bins = np.digitize(matches.scores, CALIBRATION_EDGES[:-1])
    return [
        CalibrationBin(
            int(inside.sum()), float(matches.scores[inside].mean()), float(matches.hits[inside, 0].mean())
        )
        for place in range(1, len(CALIBRATION_EDGES))
        if (inside := bins == place).any()
    ]
