"""Clear frames and true triplets, drawn from any length of video without unpacking it."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import cv2
import numpy as np

from haustra.labels.footage import Interval
from haustra.progress import progress
from haustra.threads import cores, map_ahead
from haustra.training.ivy.data.samples import Sample, Triplet, to_jpeg
from haustra.video.field_of_view import FieldOfViewFinder
from haustra.video.picture import Frame

DECODED_FRAMES = 9000  # About a minute's work for 1080p. Longer video is read in bursts, evenly spread.
MOST_BURSTS = 1500
BURSTS_APART_S = 2.0
PICKS_APART_S = 0.15  # Closer frames teach the same.
LONGEST_STEP = 1.5  # In frame periods; a longer one is a gap.
SAME_SHOT_CORRELATION = 0.85  # Of two frames' coarse brightness; below it lies a cut or a jump.


def draw_clips(intervals: Sequence[Interval], side_px: int) -> tuple[list[Sample], list[Triplet]]:
    """Frames from the clear intervals, and triplets from all of them."""
    frames = sum(interval.duration_s * interval.source.rate_hz for interval in intervals)
    total_s = sum(interval.duration_s for interval in intervals)
    apart_s = max(total_s / MOST_BURSTS, BURSTS_APART_S) if frames > DECODED_FRAMES else math.inf
    places = [
        (interval, interval.start_s + fraction * interval.duration_s)
        for interval in intervals
        for fraction in np.linspace(0, 1, max(round(interval.duration_s / apart_s), 1), endpoint=False)
    ]
    length = max(DECODED_FRAMES // len(places), 3) if frames > DECODED_FRAMES else DECODED_FRAMES

    def read(place: tuple[Interval, float]) -> list[tuple[float, Sample, Triplet | None]]:
        return list(_picks(islice(_inside(*place), length), place[0].source.rate_hz, side_px))

    clear: dict[tuple[Interval, float], Sample] = {}  # Two bursts can start at one key frame.
    triplets: dict[tuple[Interval, float], Triplet] = {}
    with progress("Reading video", len(places)) as advance:
        for (interval, _), picks in zip(places, map_ahead(read, places, cores()), strict=True):
            for time_s, sample, triplet in picks:
                if interval.label == "clear":
                    clear[interval, time_s] = sample
                if triplet:
                    triplets[interval, time_s] = triplet
            advance(1)
    return list(clear.values()), list(triplets.values())


def _inside(interval: Interval, from_s: float) -> Iterator[Frame]:
    for frame in interval.source.frames_from(from_s):
        if frame.time_s >= interval.end_s:
            return
        if frame.time_s >= interval.start_s:
            yield frame


def _picks(
    frames: Iterator[Frame], rate_hz: float, side_px: int
) -> Iterator[tuple[float, Sample, Triplet | None]]:
    finder, picked_s = FieldOfViewFinder(), -math.inf
    recent: deque[Frame] = deque(maxlen=3)
    for count, frame in enumerate(frames, start=1):
        recent.append(frame)
        region = finder.update(frame).region
        if frame.time_s - picked_s < PICKS_APART_S and count != 3:  # The third completes the first triplet.
            continue
        picked_s = frame.time_s
        views = [each.picture.view(region, (side_px, side_px)) for each in recent]
        samples = [Sample(to_jpeg(view)) for view in views]
        steady = all(b.time_s - a.time_s < LONGEST_STEP / rate_hz for a, b in pairwise(recent))
        is_triplet = len(recent) == 3 and steady and all(_same_shot(*pair) for pair in pairwise(views))
        yield frame.time_s, samples[-1], (samples[0], samples[1], samples[2]) if is_triplet else None


def _same_shot(first: np.ndarray, second: np.ndarray) -> bool:
    """Judged in the middle of the field: the dark corners are alike in every shot."""
    a, b = (
        cv2.resize(view, (20, 20), interpolation=cv2.INTER_AREA)[3:-3, 3:-3, 1] for view in (first, second)
    )
    return bool(a.std() and b.std() and np.corrcoef(a.ravel(), b.ravel())[0, 1] > SAME_SHOT_CORRELATION)
