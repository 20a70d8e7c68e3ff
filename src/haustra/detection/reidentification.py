"""Recognising a polyp that comes back into view, by how it looks. When in doubt, it is a new one."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from haustra.detection.result import FrameResult
from haustra.runtime import embedder
from haustra.video.picture import Region

# The similarity that makes two views one polyp. A short gap earns no discount, but over a long one the scope
# may have met many other polyps. docs/model-card.md gives the error rates.
GAPS_S, SIMILARITIES = (3.0, 8.0, 40.0), (0.28, 0.4, 0.52)
REVIEWED_SIMILARITY = 0.45  # The least for a finding with a verdict, which must not pass to another polyp.
FURTHER_S, DISCOUNTS = (0.7, 1.7), (0.0, 0.13)  # For views that lie further apart than the nearest two.
# Polyps that fade into the distance all look alike. So over a long gap, one of two views must be clear:
# it has this fraction of its finding's best score.
LONG_GAP_S, CLEAR_FRACTION = 8.0, 0.75
CUT_LEVELS = 15  # The mean change in a box, of 255.
VIEW_EVERY_S, VIEW_EVERY_FRACTION = 0.15, 0.1  # Of the time in view so far, once that is longer.
MOST_VIEWS = 32
VIEWS_A_WALL = 6
WALL_CORNERS = np.array([[0.15, 0.15], [0.55, 0.15], [0.15, 0.55], [0.55, 0.55]])  # In the field of view.
WALL_SIDE = 0.3


class Hit(NamedTuple):
    """One box of one frame."""

    result: FrameResult
    box: int

    def region(self, margin: float = 0.0) -> Region:
        low, high = self.result.boxes.xyxy[self.box].reshape(2, 2) / self.result.frame.picture.size
        return tuple(np.concatenate([low - margin * (high - low), high + margin * (high - low)]).clip(0, 1))


class _View(NamedTuple):
    """The embeddings of a box and of the wall at about that time."""

    polyp: np.ndarray
    wall: np.ndarray
    time_s: float
    score: float


# Several trackers may read one result, as when `evaluate` tries several thresholds.
_embeddings = WeakKeyDictionary[FrameResult, dict[Region, np.ndarray]]()
_thumbnails = WeakKeyDictionary[FrameResult, dict[int, np.ndarray]]()


def similarity_needed(gap_s: float, is_reviewed: bool) -> float:
    return max(float(np.interp(gap_s, GAPS_S, SIMILARITIES)), REVIEWED_SIMILARITY * is_reviewed)


def is_cut(before: Hit, now: Hit) -> bool:
    """A quick sign that two boxes in neighbouring frames may not show one thing."""
    return np.abs(_thumbnail(before) - _thumbnail(now)).mean() > CUT_LEVELS


def embed_polyp(hit: Hit) -> np.ndarray:
    return _embedding(hit.result, hit.region(embedder.CROP_MARGIN))


def embed_wall(hit: Hit) -> np.ndarray:
    """The mean of the two pieces of wall that lie farthest from the box."""
    low, high = np.reshape(hit.result.field_of_view.region, (2, 2))
    corners, side = low + WALL_CORNERS * (high - low), WALL_SIDE * (high - low)
    distances = np.abs(corners + side / 2 - np.reshape(hit.region(), (2, 2)).mean(axis=0)).sum(axis=1)
    farthest = corners[distances.argsort()[-2:]]
    return np.mean([_embedding(hit.result, (*each, *(each + side))) for each in farthest], axis=0)


def _thumbnail(hit: Hit) -> np.ndarray:
    if hit.box not in (known := _thumbnails.setdefault(hit.result, {})):
        known[hit.box] = hit.result.frame.picture.view(hit.region(), (16, 16)).astype(np.int16)
    return known[hit.box]


def _embedding(result: FrameResult, region: Region) -> np.ndarray:
    if region not in (known := _embeddings.setdefault(result, {})):
        known[region] = embedder.embedding(result.frame.picture.view(region, (embedder.SIDE_PX,) * 2))
    return known[region]


class Appearance:
    """The most varied views of one finding, and its latest."""

    def __init__(self, first: Hit | None = None) -> None:
        self._views: list[_View] = []
        self._latest = first  # It is embedded only once it is needed.
        self._count, self._due_s = 0, -math.inf

    def add(self, hit: Hit, in_view_s: float = 0.0) -> None:
        self._latest, time_s = hit, hit.result.frame.time_s
        if time_s >= self._due_s:
            self._due_s = time_s + max(VIEW_EVERY_S, VIEW_EVERY_FRACTION * in_view_s)
            self.keep_latest()

    def keep_latest(self) -> None:
        """Embed the latest view, and let go of its frame."""
        if not (hit := self._latest):
            return
        wall = self._views[-1].wall if self._count % VIEWS_A_WALL else embed_wall(hit)
        time_s, score = hit.result.frame.time_s, hit.result.boxes.scores[hit.box]
        self._views.append(_View(embed_polyp(hit), wall, time_s, score))
        self._latest, self._count = None, self._count + 1
        if len(self._views) > MOST_VIEWS:
            polyps = np.array([view.polyp for view in self._views])
            del self._views[np.triu(polyps @ polyps.T, 1).max(axis=1).argmax()]

    def absorb(self, other: "Appearance") -> None:
        self._views += other._views

    def similarity(self, hits: Sequence[Hit]) -> float:
        """Of the most alike pair of a view and a hit."""
        polyps, walls, times_s, is_clear = self._arrays()
        new, new_s = np.array([embed_polyp(hit) for hit in hits]), [hit.result.frame.time_s for hit in hits]
        return _best(_similarities(polyps, walls, new), np.subtract.outer(times_s, new_s), is_clear[:, None])

    def similarity_to(self, other: "Appearance") -> float:
        """Of the most alike pair of views."""
        ours, our_walls, our_s, our_clear = self._arrays()
        theirs, their_walls, their_s, their_clear = other._arrays()
        both_ways = _similarities(ours, our_walls, theirs) + _similarities(theirs, their_walls, ours).T
        return _best(both_ways / 2, np.subtract.outer(our_s, their_s), our_clear[:, None] | their_clear)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        """Of each view: its two embeddings, its time, and whether it is clear."""
        self.keep_latest()
        *arrays, scores = map(np.array, zip(*self._views, strict=True))
        return *arrays, scores >= CLEAR_FRACTION * scores.max()


def _best(similarities: np.ndarray, apart_s: np.ndarray, is_clear: np.ndarray) -> float:
    """Among many pairs of views some are alike by chance, so only those next to the gap count in full."""
    gap_s = np.abs(apart_s).min()
    discounted = similarities - np.interp(np.abs(apart_s) - gap_s, FURTHER_S, DISCOUNTS)
    return float(discounted.max(initial=-1, where=is_clear | (gap_s < LONG_GAP_S)))


def _similarities(own: np.ndarray, walls: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(own, new) cosines, on a scale where the two views' likeness to the wall is 0.

    All that one scope shows of one patient is alike, above all in a light that the embedder has not met.
    """
    floor = (((own * walls).sum(axis=1, keepdims=True) + walls @ new.T) / 2).clip(0, 0.9)
    return (own @ new.T - floor) / (1 - floor)
