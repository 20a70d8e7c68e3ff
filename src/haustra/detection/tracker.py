"""From boxes to findings, using only the past. Every window is in seconds."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from haustra.detection.boxes import leading
from haustra.detection.detector import Sighting

FOLLOW_SHARE = 0.5  # Of the threshold: weaker boxes keep a track alive, but cannot make a finding.
PEAK_FADES_S = 20.0  # A track's best score sinks to its present one at this pace.
CONFIRM_S = 0.1  # A finding needs this long over the threshold, and two frames,
CONFIRM_WITHIN_S = 0.7  # within this long.
FOLLOW_S = 0.4  # After this long unseen, a track's last place says nothing.
RETURN_S = 2.0  # A polyp that is back within this long is the same finding.
REACH = 0.6  # How far a box's corners may move between frames, in its own sizes,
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
    peak: float
    """Its best score of late. A polyp has clear moments between poor ones, and a false box seldom does."""
    strong: deque["Hit"] = field(default_factory=deque)
    """Its recent boxes over the threshold, until it is confirmed."""
    finding: Finding | None = None
    is_due: bool = False
    """Whether a live screen shows it now. In slow video, that is a frame before it can be a finding."""

    def move(self, xyxy: np.ndarray, score: float, time_s: float) -> None:
        passed_s = time_s - self.seen_s
        self.steady_xyxy = xyxy + (self.steady_xyxy - xyxy) * math.exp(-passed_s / SMOOTHING_S)
        self.peak = score + max(self.peak - score, 0) * math.exp(-passed_s / PEAK_FADES_S)
        self.xyxy, self.seen_s = xyxy, time_s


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
        """The track of each box that counts, by the box's index.

        A box counts if the mean of its score and its track's peak reaches the threshold.
        """
        time_s, boxes = sighting.frame.time_s, sighting.boxes
        previous_s, self._time_s = self._time_s, time_s
        # What was seen in the frame before is kept however slow the video is.
        self._tracks = [t for t in self._tracks if t.seen_s >= min(time_s - FOLLOW_S, previous_s)]
        counted = {}
        for box, track in self._follow(sighting):
            if track.finding and track.finding.last_s < min(time_s - RETURN_S, previous_s):
                track.finding = None
            if boxes.scores[box] + track.peak >= 2 * self.threshold:
                counted[box], track.is_due = track, bool(track.finding)
                if track.finding:
                    self._extend(track.finding, Hit(sighting, box))
        # Of two that are confirmed together, the one seen first is the polyp that came back.
        for box, track in sorted(counted.items(), key=lambda pair: self._tracks.index(pair[1])):
            if not track.finding and boxes.scores[box] >= self.threshold:
                self._weigh(track, Hit(sighting, box), time_s - previous_s)
        return counted

    def _follow(self, sighting: Sighting) -> Iterator[tuple[int, Track]]:
        """Best first, each box takes the nearest track that is left, or starts one."""
        time_s, boxes, free = sighting.frame.time_s, sighting.boxes, list(self._tracks)
        for box in leading(boxes, self.min_score):
            xyxy, score = boxes.xyxy[box] / (sighting.frame.picture.size * 2), float(boxes.scores[box])
            track = min(free, key=lambda track: _distance(track, xyxy, time_s), default=None)
            if track and _distance(track, xyxy, time_s) <= 1:
                free.remove(track)
                track.move(xyxy, score, time_s)
            else:
                self._tracks.append(track := Track(xyxy, xyxy, time_s, score))
            yield box, track

    def ended(self, everything: bool = False) -> list[tuple[Finding, Sighting]]:
        """The findings that can no longer go on, each once, with its best frame."""
        over_s = math.inf if everything else self._time_s - RETURN_S - CONFIRM_WITHIN_S
        return [(finding, self.best.pop(finding)) for finding in list(self.best) if finding.last_s < over_s]

    def add_still(self, sighting: Sighting) -> dict[int, Track]:
        """In place of `update`, for a picture that stands alone: each box over the threshold is a finding."""
        followed = {}
        for box in leading(sighting.boxes, self.threshold):
            xyxy = sighting.boxes.xyxy[box] / (sighting.frame.picture.size * 2)
            followed[box] = Track(xyxy, xyxy, 0.0, 0.0, finding=(finding := self._begin(sighting)))
            self._extend(finding, Hit(sighting, box))
        return followed

    def _weigh(self, track: Track, hit: Hit, period_s: float) -> None:
        track.strong.append(hit)
        while len(track.strong) > 1 and track.strong[0].sighting.frame.time_s < self._time_s - max(
            CONFIRM_WITHIN_S, 1.5 * period_s
        ):
            track.strong.popleft()
        track.is_due = len(track.strong) * period_s >= 0.95 * CONFIRM_S
        if len(track.strong) < 2 or not track.is_due:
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
    """How far a box lies from a track; 1 is the farthest that the same polyp could be.

    The smaller box sets the scale, or a weak box over a whole fold would carry a polyp's track away.
    """
    boxes = track.xyxy.tolist(), xyxy.tolist()
    moved = math.dist(*boxes) / math.sqrt(2)
    size = min(max(right - left, bottom - top) for left, top, right, bottom in boxes)
    return moved / (REACH * size + SPEED_PER_S * min(time_s - track.seen_s, 0.1))
