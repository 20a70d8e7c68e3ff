"""The headline figures of a test set, as plain numbers. An undefined one is None."""

from dataclasses import dataclass

import numpy as np

from haustra.evaluation.bootstrap import defined
from haustra.evaluation.matching import IOU_LEVELS, TOLERATED_FALSE_RATE, Matches


@dataclass(frozen=True)
class BoxMetrics:
    """A detector's figures on boxed images. One that is undefined, such as AP with no polyp, is None."""

    images: int
    clear_images: int
    boxes: int
    ap50: float | None
    ap50_95: float | None
    threshold: float
    sensitivity: float | None
    """The fraction of true boxes found at IoU 0.5, at the threshold."""
    false_share: float | None
    """The fraction of polyp-free images with a box, at the threshold."""
    sensitivity_at_5_percent: float | None
    """At the threshold that leaves a false box on 5% of the polyp-free images."""

    @classmethod
    def of(cls, matches: Matches, threshold: float, chosen: np.ndarray | None = None) -> "BoxMetrics":
        # Of all the images, or of those that the mask `chosen` marks.
        chosen = np.ones(len(matches.top_scores), bool) if chosen is None else chosen
        return cls(
            int(chosen.sum()),
            int((chosen & matches.clear).sum()),
            int(chosen[matches.true_images].sum()),
            defined(matches.average_precision(chosen)),
            defined(matches.average_precision(chosen, len(IOU_LEVELS))),
            threshold,
            defined(matches.sensitivity(threshold, chosen)),
            defined(matches.false_positive_rate(threshold, chosen)),
            defined(matches.sensitivity_at(TOLERATED_FALSE_RATE, chosen)),
        )
