"""Boxes, and the step from a network's many candidates to a few boxes."""

from dataclasses import dataclass

import numpy as np

LOWEST_SCORE = 0.01  # Boxes under this change no figure.
MOST_BOXES = 20
SAME_BOX_IOU = 0.6
# A box that overlaps a better one this much, or is nested with it, is another guess at the same polyp's
# extent. It is sometimes the right one, so it stays, with a lower score.
RIVAL_IOU, NESTED_FRACTION, RIVAL_FRACTION = 0.3, 0.8, 0.75


@dataclass(frozen=True, eq=False)
class Detections:
    """The boxes in one image, best first. `len` counts them, and a mask or an index array picks some.

    Attributes:
        xyxy: (boxes, 4) corners in pixels. No polyp gives the shape (0, 4).
        scores: (boxes,), from 0 to 1.
        classes: (boxes,) indices into the detector's class names.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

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


def _are_rivals(shared: np.ndarray, first_area: np.ndarray, second_area: np.ndarray) -> np.ndarray:
    overlapping = shared > RIVAL_IOU * (first_area + second_area - shared)
    return overlapping | (shared > NESTED_FRACTION * np.minimum(first_area, second_area))


def leading(boxes: Detections, min_score: float) -> list[int]:
    """The indices of one box a polyp: those that are no rival of a better one, which stands earlier."""
    xyxy = boxes.xyxy[boxes.scores >= min_score]
    if len(xyxy) < 2:
        return list(range(len(xyxy)))
    rivals = _are_rivals(intersections(xyxy, xyxy), areas(xyxy)[:, None], areas(xyxy))
    return np.flatnonzero(~np.tril(rivals, -1).any(axis=1)).tolist()


def distinct(xyxy: np.ndarray, class_scores: np.ndarray, min_score: float) -> Detections:
    """Soft non-maximum suppression across classes. Each box is the mean of the candidates that agree on it.

    `xyxy` is (n, 4) in fractions of the picture, and `class_scores` is (n, classes).
    """
    scores = class_scores.max(axis=1)
    if not (scores >= min_score).any():
        return NOTHING
    # The voters do not depend on `min_score`, so neither does a box's place.
    candidates = np.flatnonzero(scores >= min(min_score, LOWEST_SCORE))
    boxes, scores = xyxy[candidates].clip(0, 1), scores[candidates].astype(float)
    sizes = areas(boxes) + 1e-9
    scores[sizes < 1e-6] = -1
    kept, places, kept_scores = list[int](), [], []
    while scores[best := int(scores.argmax())] >= min_score and len(kept) < MOST_BOXES:
        shared = intersections(boxes[best : best + 1], boxes)[0]
        iou = shared / (sizes[best] + sizes - shared)
        votes = (np.maximum(scores, 0) ** 2 + 1e-12) * (iou > SAME_BOX_IOU)
        kept.append(candidates[best])
        places.append(votes @ boxes / votes.sum())
        kept_scores.append(scores[best])
        scores[_are_rivals(shared, sizes[best], sizes)] *= RIVAL_FRACTION
        scores[iou > SAME_BOX_IOU] = -1
    return Detections(np.reshape(places, (-1, 4)), np.array(kept_scores), class_scores[kept].argmax(axis=1))
