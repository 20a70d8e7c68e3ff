"""Boxes, and the step from a network's many candidates to one box a polyp."""

from dataclasses import dataclass

import numpy as np

LOWEST_SCORE = 0.01  # Boxes under this change no figure.
MOST_BOXES = 20
SAME_POLYP_IOU = 0.4
NESTED_SHARE = 0.8  # A box with this much of itself, or of a better box, inside the other is the same polyp.
VOTER_IOU = 0.6


@dataclass(frozen=True, eq=False)
class Detections:
    """Best first."""

    xyxy: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    """Indices into the model's class names."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: np.ndarray) -> "Detections":
        return Detections(self.xyxy[which], self.scores[which], self.classes[which])


NOTHING = Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64))


def areas(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) areas shared by (n, 4) and (m, 4) boxes."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    np.maximum(sides, 0, out=sides)
    return sides[..., 0] * sides[..., 1]


def ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)


def distinct(xyxy: np.ndarray, class_scores: np.ndarray, min_score: float) -> Detections:
    """Non-maximum suppression across classes. Each box is the mean of the candidates that agree on it.

    `xyxy` is (n, 4) in shares of the picture, and `class_scores` is (n, classes).
    """
    scores = class_scores.max(axis=1)
    if not (scores >= min_score).any():
        return NOTHING
    # The voters do not depend on `min_score`, so neither does a box's place.
    left = np.flatnonzero(scores >= min(min_score, LOWEST_SCORE))
    left = left[np.argsort(-scores[left], kind="stable")]
    boxes = xyxy[left].clip(0, 1)
    kept, places = list[int](), []
    while len(left) and scores[left[0]] >= min_score and len(kept) < MOST_BOXES:
        shared, sizes = intersections(boxes[:1], boxes)[0], areas(boxes) + 1e-9
        iou = shared / (sizes[0] + sizes - shared)
        votes = scores[left] ** 2 * (iou > VOTER_IOU)
        if votes[0]:
            kept.append(left[0])
            places.append(votes @ boxes / votes.sum())
        others = (iou < SAME_POLYP_IOU) & (shared < NESTED_SHARE * np.minimum(sizes[0], sizes))
        others[0] = False
        left, boxes = left[others], boxes[others]
    return Detections(np.reshape(places, (-1, 4)), scores[kept], class_scores[kept].argmax(axis=1))
