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

MOST_CANDIDATES = 100
WORTH_A_LOOK = 0.25
LEAST_SUPPORT = 0.05  # So that a box which only one network sees is weakened, and not lost.
LOOKS_A_SECOND = 3  # At most, over time. This bounds the cost.
LOOKS_IN_HAND = 3  # They are saved up, so that a new box seldom waits.
OPINION_LASTS_S = 0.5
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


class SecondLook:
    def __init__(self, device: str = "cpu") -> None:
        self.model = Model(SECOND_LOOK, device)

    def __call__(
        self, frame: Frame, region: Region, first: Detections, min_score: float, opinions: Opinions
    ) -> Detections:
        """From the small network's `candidates` to boxes, both as fractions of `region`."""
        if not len(first):
            opinions.boxes = NOTHING
            return NOTHING
        since_s, strong = abs(frame.time_s - opinions.looked_s), first.scores >= WORTH_A_LOOK
        seen = _followed(opinions.boxes if since_s < 2 * OPINION_LASTS_S else NOTHING, first)
        known = ious(first.xyxy, seen.xyxy).max(axis=1, initial=0) > RIVAL_IOU
        in_hand = min(opinions.in_hand + LOOKS_A_SECOND * since_s, LOOKS_IN_HAND)
        drawn = NOTHING  # The large network's own boxes, which hold only for the frame that it saw.
        if in_hand >= 1 and (strong & (~known | (since_s >= OPINION_LASTS_S))).any():
            seen = candidates(*self.model.run(frame.picture.view(region, (self.model.info.size_px,) * 2)))
            known[:], opinions.looked_s, opinions.in_hand, drawn = True, frame.time_s, in_hand - 1, seen
        scores = np.append(np.where(known, _agreed(first, seen), first.scores), _agreed(drawn, first))
        boxes = distinct(np.vstack([first.xyxy, drawn.xyxy]), scores[:, None], min(min_score, FOLLOWED_SCORE))
        sources = ious(boxes.xyxy, first.xyxy).argmax(axis=1)
        leaders = np.array(leading(boxes, FOLLOWED_SCORE), np.intp)
        kept = boxes[leaders[known[sources[leaders]]]]
        opinions.boxes = replace(kept, scores=_support(kept, seen))
        return replace(boxes, classes=first.classes[sources])[boxes.scores >= min_score]


def candidates(xyxy: np.ndarray, class_scores: np.ndarray) -> Detections:
    """A network's best cells, before suppression."""
    scores = class_scores.max(axis=1)
    best = np.flatnonzero(scores >= LOWEST_SCORE)
    best = best[np.argsort(-scores[best], kind="stable")[:MOST_CANDIDATES]]
    return Detections(xyxy[best].clip(0, 1), scores[best], class_scores[best].argmax(axis=1))


def _followed(earlier: Detections, first: Detections) -> Detections:
    """Each box moves onto the best candidate near it, or is lost."""
    near = (ious(earlier.xyxy, first.xyxy) > FOLLOWED_IOU) * first.scores
    return replace(earlier, xyxy=first.xyxy[near.argmax(axis=1)])[near.any(axis=1)]


def _agreed(boxes: Detections, others: Detections) -> np.ndarray:
    """The geometric mean of each box's score and the other network's."""
    return np.sqrt(boxes.scores * (LEAST_SUPPORT + (1 - LEAST_SUPPORT) * _support(boxes, others)))


def _support(boxes: Detections, seen: Detections) -> np.ndarray:
    """For each box, the best score of a box like it."""
    likeness = np.square(np.minimum(ious(boxes.xyxy, seen.xyxy) / SAME_BOX_IOU, 1))
    return (likeness * seen.scores).max(axis=1, initial=0)
