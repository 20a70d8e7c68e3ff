"""From boxes to findings, using only the past. Every window is in seconds."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from haustra.detection.boxes import leading
from haustra.detection.detector import Sighting

FOLLOW_SHARE = 0.75  # Of the threshold: weaker boxes keep a track alive, but cannot make a finding.
CONFIRM_S = 0.1  # A finding needs this long over the threshold, and two frames,
CONFIRM_WITHIN_S = 0.7  # within this long.
FOLLOW_S = 0.4  # After this long unseen, a track's last place says nothing.
RETURN_S = 2.0  # A polyp that is back within this long is the same finding.
REACH = 0.6  # How far a box's centre may move between frames, in its own sizes,
SPEED_PER_S = 1.5  # plus this many picture widths a second.
SMOOTHING_S = 0.06


@dataclass(eq=False)
class Finding:
    """One polyp, as far as it has been seen."""

    id: int
    first_frame: int
    first_s: float
    last_frame: int
    last_s: float
    best_frame: int = 0
    best_s: float = 0.0
    best_xyxy: tuple[float, ...] = ()
    picture_xyxy: tuple[float, ...] = ()
    """The same box in the gallery's picture; empty if that is blanked."""
    confidence: float = 0.0
    """The score in its best frame."""
    label: str = ""
    file: str = ""
    """Its best frame's image file, if it came from one."""


@dataclass(eq=False)
class Track:
    xyxy: np.ndarray
    """The latest box, as shares of the picture."""
    steady_xyxy: np.ndarray
    """The same, smoothed for showing."""
    seen_s: float
    strong: deque["Hit"] = field(default_factory=deque)
    """Its recent boxes over the threshold, until it is confirmed."""
    finding: Finding | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    sighting: Sighting
    box: int


class Tracker:
    def __init__(self, threshold: float, class_names: Sequence[str] = ()) -> None:
        self.threshold, self._class_names = threshold, class_names
        self.findings: list[Finding] = []
        self.best: dict[Finding, Sighting] = {}
        """The best frame of each finding that may still go on."""
        self._tracks: list[Track] = []
        self._time_s = -math.inf

    @property
    def min_score(self) -> float:
        """The weakest box that the tracker uses."""
        return FOLLOW_SHARE * self.threshold

    def update(self, sighting: Sighting) -> dict[int, Track]:
        """The track of each box that is followed, by the box's index."""
        time_s, boxes = sighting.frame.time_s, sighting.boxes
        previous_s, self._time_s = self._time_s, time_s
        # A track seen in the frame before is kept however slow the video is.
        self._tracks = [t for t in self._tracks if t.seen_s >= min(time_s - FOLLOW_S, previous_s)]
        followed, free = {}, list(self._tracks)
        for box in leading(boxes, self.min_score):
            xyxy = boxes.xyxy[box] / (sighting.frame.picture.size * 2)
            track = min(free, key=lambda track: _distance(track, xyxy, time_s), default=None)
            if track and _distance(track, xyxy, time_s) <= 1:
                free.remove(track)
                track.steady_xyxy = xyxy + (track.steady_xyxy - xyxy) * math.exp(
                    (track.seen_s - time_s) / SMOOTHING_S
                )
                track.xyxy, track.seen_s = xyxy, time_s
            else:
                self._tracks.append(track := Track(xyxy, xyxy, time_s))
            followed[box] = track
            if track.finding:
                self._extend(track.finding, Hit(sighting, box))
        for box, track in followed.items():
            if not track.finding and boxes.scores[box] >= self.threshold:
                self._weigh(track, Hit(sighting, box), time_s - previous_s)
        return followed

    def ended(self, everything: bool = False) -> list[tuple[Finding, Sighting]]:
        """The findings that can no longer go on, each once, with its best frame."""
        over_s = math.inf if everything else self._time_s - RETURN_S - CONFIRM_WITHIN_S
        return [(finding, self.best.pop(finding)) for finding in list(self.best) if finding.last_s < over_s]

    def add_still(self, sighting: Sighting) -> dict[int, Track]:
        """In place of `update`, for a picture that stands alone: each box over the threshold is a finding."""
        followed = {}
        for box in leading(sighting.boxes, self.threshold):
            xyxy = sighting.boxes.xyxy[box] / (sighting.frame.picture.size * 2)
            followed[box] = Track(xyxy, xyxy, 0.0, finding=(finding := self._begin(sighting)))
            self._extend(finding, Hit(sighting, box))
        return followed

    def _weigh(self, track: Track, hit: Hit, period_s: float) -> None:
        track.strong.append(hit)
        while len(track.strong) > 1 and track.strong[0].sighting.frame.time_s < self._time_s - max(
            CONFIRM_WITHIN_S, 1.5 * period_s
        ):
            track.strong.popleft()
        if len(track.strong) < 2 or len(track.strong) * period_s < 0.95 * CONFIRM_S:
            return
        first = track.strong[0].sighting
        lost = [finding for finding in self.best if 0 < first.frame.time_s - finding.last_s <= RETURN_S]
        track.finding = max(lost, key=lambda finding: finding.last_s) if lost else self._begin(first)
        self._tracks = [
            other for other in self._tracks if other is track or other.finding is not track.finding
        ]
        while track.strong:
            self._extend(track.finding, track.strong.popleft())

    def _begin(self, sighting: Sighting) -> Finding:
        frame = sighting.frame
        self.findings.append(
            Finding(len(self.findings) + 1, frame.index, frame.time_s, frame.index, frame.time_s)
        )
        return self.findings[-1]

    def _extend(self, finding: Finding, hit: Hit) -> None:
        frame, boxes = hit.sighting.frame, hit.sighting.boxes
        finding.last_frame, finding.last_s = frame.index, frame.time_s
        if boxes.scores[hit.box] > finding.confidence:
            finding.best_frame, finding.best_s, finding.file = frame.index, frame.time_s, frame.file
            finding.best_xyxy = tuple(boxes.xyxy[hit.box].round(1).tolist())
            finding.confidence = round(float(boxes.scores[hit.box]), 4)
            finding.label = self._class_names[boxes.classes[hit.box]] if self._class_names else ""
            self.best[finding] = hit.sighting


def _distance(track: Track, xyxy: np.ndarray, time_s: float) -> float:
    """How far a box lies from a track; 1 is the farthest that the same polyp could be."""
    (left, top, right, bottom), (x1, y1, x2, y2) = track.xyxy.tolist(), xyxy.tolist()
    moved = math.hypot(x1 + x2 - left - right, y1 + y2 - top - bottom) / 2
    size = max(right - left, bottom - top, x2 - x1, y2 - y1)
    return moved / (REACH * size + SPEED_PER_S * min(time_s - track.seen_s, 0.1))
