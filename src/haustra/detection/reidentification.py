"""Recognising a polyp that comes back into view, by how it looks. When in doubt, it is a new one."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from haustra.detection.result import FrameResult
from haustra.runtime import encoder

# The similarity that makes two views one polyp, by the seconds between them. The longer the scope has moved,
# the more other polyps it may have met. docs/model-card.md gives the error rates.
GAPS_S, SIMILARITIES = (0.0, 1.0, 4.0, 6.0, 60.0), (0.2, 0.25, 0.5, 0.7, 0.78)
REVIEWED_SIMILARITY = 0.6  # The least for a finding with a verdict, which must not pass to another polyp.
CUT_LEVELS = 22  # The mean change in a box, of 255.
COLOUR_WEIGHT = 0.5
FIRST_EVERY_S = 0.4
MOST_VIEWS = 12
WALL_CORNERS = np.array([[0.15, 0.15], [0.55, 0.15], [0.15, 0.55], [0.55, 0.55]])  # In the field of view.
WALL_SIDE = 0.3


class Hit(NamedTuple):
    """One box of one frame."""

    result: FrameResult
    box: int


class Descriptor(NamedTuple):
    embedding: np.ndarray
    chroma: np.ndarray
    """The log ratios of its colours, to which the embedding is nearly blind."""


# Several trackers may read one result, as when `evaluate` tries several thresholds.
_described = WeakKeyDictionary[FrameResult, dict[tuple[float, ...], Descriptor]]()
_thumbnails = WeakKeyDictionary[FrameResult, dict[int, np.ndarray]]()


def similarity_needed(gap_s: float, is_reviewed: bool) -> float:
    return max(float(np.interp(gap_s, GAPS_S, SIMILARITIES)), REVIEWED_SIMILARITY * is_reviewed)


def is_cut(before: Hit, now: Hit) -> bool:
    """A quick sign that two boxes in neighbouring frames may not show one thing."""
    for hit in (before, now):
        if hit.box not in (known := _thumbnails.setdefault(hit.result, {})):
            region = tuple(_corners(hit).ravel().clip(0, 1))
            known[hit.box] = hit.result.frame.picture.view(region, (16, 16)).astype(np.int16)
    return (
        np.abs(_thumbnails[before.result][before.box] - _thumbnails[now.result][now.box]).mean() > CUT_LEVELS
    )


def describe_polyp(hit: Hit) -> Descriptor:
    low, high = _corners(hit)
    margin = encoder.CROP_MARGIN * (high - low)
    return _describe(hit.result, low - margin, high + margin)


def describe_wall(hit: Hit) -> Descriptor:
    """Of the wall that lies farthest from the box."""
    low, high = np.reshape(hit.result.field_of_view.region, (2, 2))
    corners, side = low + WALL_CORNERS * (high - low), WALL_SIDE * (high - low)
    farthest = corners[np.abs(corners + side / 2 - _corners(hit).mean(axis=0)).sum(axis=1).argmax()]
    return _describe(hit.result, farthest, farthest + side)


def _corners(hit: Hit) -> np.ndarray:
    return hit.result.boxes.xyxy[hit.box].reshape(2, 2) / hit.result.frame.picture.size


def _describe(result: FrameResult, low: np.ndarray, high: np.ndarray) -> Descriptor:
    known, region = _described.setdefault(result, {}), tuple(np.concatenate([low, high]).clip(0, 1))
    if region not in known:
        rgb, quarter = result.frame.picture.view(region, (encoder.SIDE_PX,) * 2), encoder.SIDE_PX // 4
        logs = np.log(rgb[quarter:-quarter:2, quarter:-quarter:2].reshape(-1, 3) + 8.0)
        known[region] = Descriptor(
            encoder.embedding(rgb), np.median(logs - logs.mean(axis=1, keepdims=True), axis=0)
        )
    return known[region]


class Appearance:
    """Views of one finding, spread evenly over the time that it was in view."""

    def __init__(self, first: Hit) -> None:
        self._views, self._wall = [describe_polyp(first)], describe_wall(first)
        self._every_s, self._added_s = FIRST_EVERY_S, first.result.frame.time_s

    def add(self, hit: Hit) -> None:
        if hit.result.frame.time_s - self._added_s < self._every_s:
            return
        if len(self._views) == MOST_VIEWS:
            self._views, self._every_s = self._views[::2], 2 * self._every_s
        self._views.append(describe_polyp(hit))
        self._added_s = hit.result.frame.time_s

    def similarity(self, hits: Sequence[Hit]) -> float:
        """Of the hits to the view that is most like them: the embeddings' cosine, less the colours' distance.

        All views from one scope and patient are alike. What the wall shares of that is projected out first.
        """
        own, own_chroma = map(np.array, zip(*self._views, strict=True))
        new, new_chroma = (np.mean(part, axis=0) for part in zip(*map(describe_polyp, hits), strict=True))
        wall = self._wall.embedding + describe_wall(hits[-1]).embedding
        own, new = (each - np.multiply.outer(each @ wall, wall) / (wall @ wall) for each in (own, new))
        cosines = own @ new / (np.linalg.norm(own, axis=1) * np.linalg.norm(new) + 1e-6)
        return float(np.max(cosines - COLOUR_WEIGHT * np.linalg.norm(own_chroma - new_chroma, axis=1)))
