"""A large network scores again what the small one has boxed.

The two make different mistakes, so what they agree on is better than either. The large one is too slow for
every frame. In video, its opinion of a box moves with that box until the next look.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from haustra.detection.boxes import (
    LOWEST_SCORE,
    NOTHING,
    RIVAL_IOU,
    SAME_BOX_IOU,
    Detections,
    distinct,
    ious,
    leading,
)
from haustra.runtime.model import SECOND_LOOK, Model
from haustra.video.picture import Frame, Region

MOST_CANDIDATES = 60
WORTH_A_LOOK = 0.25
LEAST_SUPPORT = 0.05  # So that a box which only one network sees is weakened, and not lost.
LOOKS_A_SECOND = 1  # At most, over time. This bounds the cost.
LOOKS_IN_HAND = 5  # At most so many are saved up.
LOOKS_IN_RESERVE = 3  # These are kept for a new box that is strong enough to make a finding.
# A weaker one waits for its second frame, which a finding needs too: a first glimpse gives a poor opinion.
URGENT, SEEN_AGAIN_WITHIN_S = 0.4, 0.7
OPINION_LASTS_S = 1.5
FOLLOWED_IOU = 0.4  # Between one frame's box and the next one's.
FOLLOWED_SCORE = 0.1


@dataclass
class Opinions:
    """What one video's frames hand on to each other."""

    boxes: Detections = NOTHING
    """The latest frame's, with the large network's scores."""
    looked_s: float = -math.inf
    in_hand: float = LOOKS_IN_HAND
    """The looks that were left after the last one."""
    glimpsed_s: float = -math.inf
    """When a box that had no look last reached the threshold."""


class SecondLook:
    def __init__(self, device: str = "cpu", threshold: float = WORTH_A_LOOK) -> None:
        """`threshold` is the pair's operating point."""
        self.model, self.threshold = Model(SECOND_LOOK, device), threshold

    def __call__(
        self, frame: Frame, region: Region, first: Detections, min_score: float, opinions: Opinions
    ) -> Detections:
        """From the small network's `candidates` to boxes, both as fractions of `region`."""
        since_s = abs(frame.time_s - opinions.looked_s)
        opinions.boxes = _followed(opinions.boxes if since_s < 2 * OPINION_LASTS_S else NOTHING, first)
        scores, known = first.scores, np.zeros(len(first), bool)
        if len(opinions.boxes):
            overlaps = ious(first.xyxy, opinions.boxes.xyxy)
            known = overlaps.max(axis=1) > RIVAL_IOU
            scores = np.where(known, _agreed(scores, _support(overlaps, opinions.boxes)), scores)
        in_hand = min(opinions.in_hand + LOOKS_A_SECOND * since_s, LOOKS_IN_HAND)
        unchecked = first.scores[~known | (since_s >= OPINION_LASTS_S)].max(initial=0)
        new_score = first.scores[~known].max(initial=0)
        is_again = frame.time_s - opinions.glimpsed_s <= SEEN_AGAIN_WITHIN_S
        is_urgent = in_hand >= 1 and new_score >= (min(self.threshold, URGENT) if is_again else URGENT)
        if is_urgent or (in_hand >= 1 + LOOKS_IN_RESERVE and unchecked >= WORTH_A_LOOK):
            opinions.looked_s, opinions.in_hand = frame.time_s, in_hand - 1
            boxes, opinions.boxes = self._look(frame, region, first, min_score)
        else:
            opinions.glimpsed_s = frame.time_s if new_score >= self.threshold else opinions.glimpsed_s
            boxes = distinct(first.xyxy, scores[:, None], min_score)
        if first.classes.any():
            return replace(boxes, classes=first.classes[ious(boxes.xyxy, first.xyxy).argmax(axis=1)])
        return boxes

    def _look(
        self, frame: Frame, region: Region, first: Detections, min_score: float
    ) -> tuple[Detections, Detections]:
        """Both networks' boxes, pooled; and those to follow, with the large network's scores."""
        second = candidates(*self.model.run(frame.picture.view(region, (self.model.info.size_px,) * 2)))
        overlaps = ious(first.xyxy, second.xyxy)
        scores = np.append(
            _agreed(first.scores, _support(overlaps, second)),
            _agreed(second.scores, _support(overlaps.T, first)),
        )
        boxes = distinct(
            np.vstack([first.xyxy, second.xyxy]), scores[:, None], min(min_score, FOLLOWED_SCORE)
        )
        kept = boxes[np.array(leading(boxes, FOLLOWED_SCORE), np.intp)]
        opinions = replace(kept, scores=_support(ious(kept.xyxy, second.xyxy), second))
        return boxes[boxes.scores >= min_score], opinions


def candidates(xyxy: np.ndarray, class_scores: np.ndarray) -> Detections:
    """A network's best cells, before suppression."""
    scores = class_scores.max(axis=1)
    best = np.flatnonzero(scores >= LOWEST_SCORE)
    best = best[np.argsort(-scores[best], kind="stable")[:MOST_CANDIDATES]]
    return Detections(xyxy[best].clip(0, 1), scores[best], class_scores[best].argmax(axis=1))


def _followed(earlier: Detections, first: Detections) -> Detections:
    """Each box moves onto the best candidate near it, or is lost."""
    if not len(earlier) or not len(first):
        return NOTHING
    near = (ious(earlier.xyxy, first.xyxy) > FOLLOWED_IOU) * first.scores
    return Detections(first.xyxy[near.argmax(axis=1)], earlier.scores, earlier.classes)[near.any(axis=1)]


def _support(overlaps: np.ndarray, others: Detections) -> np.ndarray:
    """For each box, the best score of a box like it. `overlaps` has a row of IoUs for each."""
    return (np.square(np.minimum(overlaps / SAME_BOX_IOU, 1)) * others.scores).max(axis=1, initial=0)


def _agreed(scores: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The geometric mean of one network's scores and the other's."""
    return np.sqrt(scores * (LEAST_SUPPORT + (1 - LEAST_SUPPORT) * support))
