"""Frame-by-frame figures: COCO's AP, and sensitivity against false positives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haustra.detection.boxes import NOTHING, Detections, areas, intersections, ious

IOU_LEVELS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)
BOXES_PER_IMAGE = 100  # As in COCO.
TOLERATED_FALSE_RATE = 0.05


def match(truth: np.ndarray, found: np.ndarray, iou_levels: np.ndarray = IOU_LEVELS) -> np.ndarray:
    """For each found box, best first, and each IoU level: the index of its true box, or -1."""
    owners = np.full((len(found), len(iou_levels)), -1)
    overlaps = ious(found, truth)
    taken = np.zeros((len(iou_levels), len(truth)), bool)
    levels = np.arange(len(iou_levels))
    for box in np.flatnonzero((overlaps >= iou_levels[0]).any(axis=1)):
        free = np.where(taken, -1, overlaps[box])
        best = len(truth) - 1 - free[:, ::-1].argmax(axis=1)  # COCO gives a tie to the later box.
        hit = free[levels, best] >= iou_levels
        owners[box, hit] = best[hit]
        taken[levels[hit], best[hit]] = True
    return owners


def best_boxes(found: Detections) -> Detections:
    return found[np.argsort(-found.scores, kind="stable")[:BOXES_PER_IMAGE]]


def finder_scores(count: int, owners: np.ndarray, found: Detections) -> np.ndarray:
    """For each of `count` true boxes, the score of its match at the first IoU level, or -inf."""
    scores, is_hit = np.full(count, -np.inf), owners[:, 0] >= 0
    scores[owners[is_hit, 0]] = found.scores[is_hit]
    return scores


def _in_crowd(found: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """(found boxes, IoU levels). COCO divides a box's overlap with a crowd by the box's own area."""
    inside = intersections(found, crowds).max(axis=1, initial=0) / np.maximum(areas(found), 1e-12)
    return inside[:, None] >= IOU_LEVELS


@dataclass(frozen=True, eq=False)
class Matches:
    """Every found box of a test set, best first, judged against the truth.

    Figures take `weights`, how often each image counts, which serves both subsets and the bootstrap.
    """

    scores: np.ndarray
    images: np.ndarray
    """Each found box's image."""
    hits: np.ndarray
    """(found boxes, IoU levels)."""
    true_images: np.ndarray
    """Each true box's image."""
    true_scores: np.ndarray
    """The score of the box that found each true box at IoU 0.5; -inf if none did."""
    top_scores: np.ndarray
    """Each image's highest score; -inf if it has no box."""
    ignored: np.ndarray
    """As `hits`: the boxes that are neither right nor wrong, since they lie on a crowd."""
    clear: np.ndarray
    """Which images are polyp-free."""

    @classmethod
    def of(
        cls, truths: Sequence[np.ndarray], found: Sequence[Detections], crowds: Sequence[np.ndarray] = ()
    ) -> "Matches":
        """`crowds` has each image's regions that COCO marks `iscrowd`."""
        found, crowds = [best_boxes(boxes) for boxes in found], crowds or [NOTHING.xyxy] * len(truths)
        owners = [match(truth, boxes.xyxy) for truth, boxes in zip(truths, found, strict=True)]
        in_crowd = [_in_crowd(boxes.xyxy, crowd) for boxes, crowd in zip(found, crowds, strict=True)]
        scores = np.concatenate([boxes.scores for boxes in found])
        order, numbers = np.argsort(-scores, kind="stable"), np.arange(len(truths))
        hits = np.concatenate(owners)[order] >= 0
        return cls(
            scores[order],
            np.repeat(numbers, [len(boxes) for boxes in found])[order],
            hits,
            np.repeat(numbers, [len(truth) for truth in truths]),
            np.concatenate(list(map(finder_scores, map(len, truths), owners, found))),
            np.array([boxes.scores.max(initial=-np.inf) for boxes in found]),
            np.concatenate(in_crowd)[order] & ~hits,
            np.array([not len(truth) + len(crowd) for truth, crowd in zip(truths, crowds, strict=True)]),
        )

    def _weights(self, weights: np.ndarray | None) -> np.ndarray:
        return np.ones(len(self.top_scores)) if weights is None else weights.astype(float)

    def average_precision(self, weights: np.ndarray | None = None, levels: int = 1) -> float:
        """AP over the first `levels` IoU levels: 1 gives AP50 and 10 gives AP50:95. NaN with no polyp."""
        weights = self._weights(weights)
        polyps, counted = weights[self.true_images].sum(), weights[self.images]
        if not polyps:
            return np.nan
        precisions = []
        for level in range(levels):
            kept = (counted > 0) & ~self.ignored[:, level]
            right = np.cumsum((self.hits[:, level] * counted)[kept])
            envelope = np.maximum.accumulate((right / np.cumsum(counted[kept]))[::-1])[::-1]
            precisions.append(np.append(envelope, 0)[np.searchsorted(right / polyps, RECALL_LEVELS)])
        return float(np.mean(precisions))

    def sensitivity(self, thresholds: np.ndarray | float, weights: np.ndarray | None = None) -> np.ndarray:
        """The fraction of true boxes found at IoU 0.5."""
        return fraction_reaching(self.true_scores, thresholds, self._weights(weights)[self.true_images])

    def false_positive_rate(
        self, thresholds: np.ndarray | float, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The fraction of polyp-free images with a box."""
        return fraction_reaching(self.top_scores, thresholds, self._weights(weights) * self.clear)

    def sensitivity_at(self, rate: float, weights: np.ndarray | None = None) -> float:
        """The best sensitivity with boxes on at most `rate` of the polyp-free images."""
        lowest = self._lowest_threshold(rate, weights)
        return float(self.sensitivity(lowest, weights)) if self._weights(weights) @ self.clear else np.nan

    def _lowest_threshold(self, rate: float, weights: np.ndarray | None = None) -> float:
        """Infinite if no box's score will do, or if no image is polyp-free."""
        return float(self.scores[self.false_positive_rate(self.scores, weights) <= rate].min(initial=np.inf))

    def operating_point(self) -> float:
        """`best_threshold`, raised if need be to leave 95% of the polyp-free images without a box.

        Most of a procedure is polyp-free, so F1 on a test set understates what false boxes cost.
        It lies halfway to the next lower score, or the weakest polyps of a small set would sit on its edge.
        """
        quiet = self._lowest_threshold(TOLERATED_FALSE_RATE)
        score = max(self.best_threshold(), quiet if np.isfinite(quiet) else 0.0)
        lower = self.scores[self.scores < score]
        return float(score + lower[0]) / 2 if len(lower) and self.hits.any() else score

    def best_threshold(self) -> float:
        """The score with the best F1 at IoU 0.5; a half if no box is right."""
        f1 = np.cumsum(self.hits[:, 0]) / np.maximum(
            np.cumsum(~self.ignored[:, 0]) + len(self.true_scores), 1
        )
        return float(self.scores[f1.argmax()]) if self.hits.any() else 0.5


def fraction_reaching(scores: np.ndarray, thresholds: np.ndarray | float, weights: np.ndarray) -> np.ndarray:
    """The weighted fraction of `scores` at or above each threshold; NaN if there are none."""
    order = np.argsort(scores)
    above = np.append(np.cumsum(weights[order][::-1])[::-1], 0.0)
    return above[np.searchsorted(scores[order], thresholds)] / (above[0] or np.nan)
