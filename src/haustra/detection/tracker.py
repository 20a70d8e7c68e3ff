"""From boxes to findings, frame by frame. Every window is in seconds."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count

import numpy as np

from haustra.detection.boxes import ious, leading
from haustra.detection.duplicates import duplicates, joined
from haustra.detection.findings import Finding
from haustra.detection.reidentification import Appearance, Hit, is_cut, similarity_needed
from haustra.detection.result import FrameResult
from haustra.labels.classes import kind_of

FOLLOW_FRACTION = 0.5  # Of the threshold: weaker boxes keep a track alive, but cannot make a finding.
PEAK_FADES_S = 20.0  # A track's best score sinks to its present one at this pace.
CONFIRM_S = 0.1  # A finding needs this long over the threshold, and two frames,
CONFIRM_WITHIN_S = 0.7  # within this long.
FOLLOW_S = 0.4  # After this long unseen, a track's last place says nothing.
GAP_PERIODS = 2.5
FADED_S = 2.0  # A track that has been too weak to count for this long must earn a finding anew.
REACH = 0.6  # How far a box's corners may move between frames, in its own sizes,
SPEED_PER_S = 1.5  # plus this many image widths a second.
# A polyp comes back into view blurred. It gets this long to be recognised, if another has just left or if it
# lacks only a little of the similarity that it needs.
RECOGNISE_WITHIN_S, RECOGNISE_EVERY_S, JUST_LEFT_S, NEAR_MISS = 0.6, 0.1, 2.0, 0.15
STEADY_IOU = 0.3  # With less overlap from one frame to the next, a track may have jumped to another polyp.
SMOOTHING_S = 0.06


@dataclass(eq=False)
class Track:
    """One box, followed from frame to frame while it stays in view."""

    id: int
    xyxy: np.ndarray
    """The latest box, as fractions of the image."""
    steady_xyxy: np.ndarray
    """The same, smoothed for showing."""
    seen_s: float
    peak: float
    """Its best score of late. A polyp has clear moments between poor ones, and a false box seldom does."""
    steady_since_s: float = math.inf
    """Since then it has made no jump, so all its boxes are on one thing."""
    strong: deque[Hit] = field(default_factory=deque)
    """Its recent boxes over the threshold, until it has a finding."""
    last: Hit | None = None
    finding: Finding | None = None
    since_frame: int = 0
    """The first frame in which it counts for that finding."""
    best: FrameResult | None = None
    """Set if the last update gave the finding a new best frame."""
    is_due: bool = False
    """Whether a live screen shows it now. In slow video, that is a frame before it can be a finding."""

    def was_in_view_with(self, finding: Finding) -> bool:
        """Of a track that awaits its finding. Its weak boxes count too, if it was for more than a flicker."""
        return finding.last_s >= min(self.strong[0].result.frame.time_s, self.steady_since_s + CONFIRM_S)

    def move(self, xyxy: np.ndarray, score: float, time_s: float) -> None:
        passed_s = time_s - self.seen_s
        self.steady_xyxy = xyxy + (self.steady_xyxy - xyxy) * math.exp(-passed_s / SMOOTHING_S)
        self.peak = score + max(self.peak - score, 0) * math.exp(-passed_s / PEAK_FADES_S)
        self.xyxy, self.seen_s, self.best = xyxy, time_s, None


class PolypTracker:
    """Follows the boxes of one video, and counts each polyp once.

    Args:
        threshold: The score that makes a finding.
        class_names: For the findings' labels; by default the results' own.

    Attributes:
        findings: All so far, in the order of their ids.
        verdicts: A person's verdicts, by the finding's id. A verdict never passes to another polyp: a
            dismissed finding takes no box once it has left the view, and none that is in here is joined.
        joined: For each finding that was joined to an earlier one, that one's id.
    """

    def __init__(self, threshold: float, class_names: Sequence[str] = ()) -> None:
        self.threshold, self._class_names = threshold, class_names
        self.findings: list[Finding] = []
        self.verdicts: dict[int, str] = {}
        self.joined: dict[int, int] = {}
        self._appearances: dict[Finding, Appearance] = {}
        self._apart: set[frozenset[Finding]] = set()
        self.updated: list[Track] = []
        """The tracks whose findings the last update began or extended."""
        self._tracks: list[Track] = []
        self._confirmed: dict[Track, float] = {}
        """Those that await a finding, with when each was last compared."""
        self._track_ids, self._finding_ids = count(1), count(1)
        self._time_s = self._previous_s = -math.inf
        self._was_gap = True  # One gap may be a new, slower rate, and the first frames have no rate yet.

    @property
    def min_score(self) -> float:
        """The weakest box that the tracker uses."""
        return FOLLOW_FRACTION * self.threshold

    def update(self, result: FrameResult) -> dict[int, Track]:
        """Take the next frame's result, and return the track of each box that counts, by the box's index.

        A box counts if the mean of its score and its track's peak reaches the threshold.
        """
        time_s, scores = result.frame.time_s, result.boxes.scores
        step_s, usual_s = time_s - self._time_s, self._time_s - self._previous_s
        # After a gap in the video, the frame before is no neighbour.
        is_gap = not self._was_gap and step_s > max(FOLLOW_S, GAP_PERIODS * usual_s)
        self._previous_s, self._time_s, self._was_gap = (
            time_s - usual_s if is_gap else self._time_s,
            time_s,
            is_gap,
        )
        self._drop_lost()
        counted, self.updated = {}, []
        for box, track in self._follow(result):
            if track.finding and not self._is_within(FADED_S, track.finding.last_s):
                self._appearances[track.finding].keep_latest()
                track.finding = None
            if scores[box] + track.peak >= 2 * self.threshold:
                counted[box], track.is_due = track, bool(track.finding) or track in self._confirmed
                if track.finding:
                    self._extend(track, Hit(result, box))
        for box, track in counted.items():
            if scores[box] >= self.threshold:
                if track.finding:
                    in_view_s = time_s - track.finding.appearances[-1][0]
                    self._appearances[track.finding].add(Hit(result, box), in_view_s)
                else:
                    self._confirm(track, Hit(result, box))
        self._identify(self._time_s + (self._time_s - self._previous_s))
        return counted

    def flush(self) -> None:
        """At the video's end, give a finding to each track that is still waiting for one."""
        self.updated = []
        self._identify(math.inf)

    def join_duplicates(self) -> dict[int, tuple[int, ...]]:
        """After `flush`, make one of the findings that show one polyp. Returns the ids that each took in.

        A polyp that came back in a poor view was given a new finding, but later views may tell more.
        """
        untouched = {each: seen for each, seen in self._appearances.items() if each.id not in self.verdicts}
        taken_in = {}
        for first, *others in duplicates(untouched, self._apart):
            vars(first).update(vars(joined([first, *others])))
            taken_in[first.id] = ids = tuple(other.id for other in others)
            self.joined = {old: first.id if new in ids else new for old, new in self.joined.items()}
            self.joined |= dict.fromkeys(ids, first.id)
            self._apart = {
                frozenset(first if each in others else each for each in pair) for pair in self._apart
            }
            self._tracks = [track for track in self._tracks if track.finding not in others]
            for other in others:
                self.findings.remove(other)
                self._appearances[first].absorb(self._appearances.pop(other))
        return taken_in

    def add_still(self, result: FrameResult) -> dict[int, Track]:
        """In place of `update`, for an image that stands alone: each box over the threshold is a finding."""
        tracks, self.updated = {}, []
        for box in _polyp_boxes(result, self.threshold):
            xyxy = result.boxes.xyxy[box] / (result.frame.picture.size * 2)
            track = tracks[box] = Track(next(self._track_ids), xyxy, xyxy, 0.0, 0.0, is_due=True)
            track.finding, track.since_frame = self._begin(result), result.frame.index
            self._extend(track, Hit(result, box))
        return tracks

    def _is_within(self, window_s: float, time_s: float) -> bool:
        """The frame before is always within, however slow the video is."""
        return time_s >= min(self._time_s - window_s, self._previous_s)

    def _drop_lost(self) -> None:
        for track in [track for track in self._tracks if not self._is_within(FOLLOW_S, track.seen_s)]:
            self._tracks.remove(track)
            if track.finding:
                self._appearances[track.finding].keep_latest()

    def _follow(self, result: FrameResult) -> Iterator[tuple[int, Track]]:
        """Best first, each box takes the nearest track that is left, or starts one."""
        time_s, boxes, free = self._time_s, result.boxes, list(self._tracks)
        for box in _polyp_boxes(result, self.min_score):
            xyxy, score = boxes.xyxy[box] / (result.frame.picture.size * 2), float(boxes.scores[box])
            track = min(free, key=lambda track: _distance(track, xyxy, time_s), default=None)
            hit = Hit(result, box)
            if track and _distance(track, xyxy, time_s) <= 1 and self._goes_on(track, xyxy, hit):
                free.remove(track)
                track.move(xyxy, score, time_s)
            else:
                self._tracks.append(track := Track(next(self._track_ids), xyxy, xyxy, time_s, score, time_s))
            track.last = hit
            yield box, track

    def _goes_on(self, track: Track, xyxy: np.ndarray, hit: Hit) -> bool:
        """After a gap, a jump or a cut, a polyp's track goes on only with a box that looks like it."""
        assert track.last
        finding = track.finding
        is_steady = track.seen_s == self._previous_s and ious(track.xyxy[None], xyxy[None]) >= STEADY_IOU
        if not is_steady:
            track.steady_since_s = self._time_s
        if not (finding or track.strong) or (is_steady and not is_cut(track.last, hit)):
            return True
        needed = similarity_needed(0.0, is_reviewed=bool(finding and self.verdicts.get(finding.id)))
        if finding and self._appearances[finding].similarity([hit]) >= needed:
            return True
        return Appearance(track.last).similarity([hit]) >= needed  # Both may be blurred.

    def _confirm(self, track: Track, hit: Hit) -> None:
        """A track is a polyp once it has been over the threshold for long enough."""
        strong, period_s = track.strong, self._time_s - self._previous_s
        strong.append(hit)
        if track in self._confirmed:
            return
        while strong[0].result.frame.time_s < self._time_s - max(CONFIRM_WITHIN_S, 1.5 * period_s):
            strong.popleft()
        track.is_due = len(strong) * period_s >= 0.95 * CONFIRM_S
        if len(strong) >= 2 and track.is_due:
            self._confirmed[track] = -math.inf

    def _identify(self, next_s: float) -> None:
        """Give confirmed tracks their findings. Of two, the earlier may be the polyp that came back."""
        for track in sorted(self._confirmed, key=lambda track: track.id):
            start_s, last_s = (track.strong[end].result.frame.time_s for end in (0, -1))
            may_wait = next_s <= start_s + RECOGNISE_WITHIN_S
            if may_wait and last_s < self._confirmed[track] + RECOGNISE_EVERY_S:
                continue
            self._confirmed[track], margins = last_s, self._margins(track)
            best = max(margins, key=margins.__getitem__, default=None)
            just_left = (start_s - each.last_s <= JUST_LEFT_S for each in margins)
            if best and margins[best] >= 0:
                best.appearances += ((start_s, start_s),)
                self._tracks = [other for other in self._tracks if other.finding is not best]
                self._give(track, best)
            elif not (may_wait and best and (margins[best] >= -NEAR_MISS or any(just_left))):
                self._give(track, self._begin(track.strong[0].result))

    def _margins(self, track: Track) -> dict[Finding, float]:
        """For each finding that a new track may be, by how much they are more alike than they need to be."""
        start_s, hits, margins = track.strong[0].result.frame.time_s, list(track.strong)[-2:], {}
        for finding, appearance in self._appearances.items():
            verdict = self.verdicts.get(finding.id)
            if not track.was_in_view_with(finding) and verdict != "dismissed":
                needed = similarity_needed(start_s - finding.last_s, bool(verdict))
                margins[finding] = appearance.similarity(hits) - needed
        return margins

    def _give(self, track: Track, finding: Finding) -> None:
        del self._confirmed[track]
        track.finding, track.since_frame, track.best = finding, track.strong[0].result.frame.index, None
        self._apart |= {
            frozenset([finding, each]) for each in self._appearances if track.was_in_view_with(each)
        }
        appearance = self._appearances.setdefault(finding, Appearance())
        while track.strong:
            self._extend(track, hit := track.strong.popleft())
            appearance.add(hit)

    def _begin(self, result: FrameResult) -> Finding:
        frame = result.frame
        self.findings.append(
            Finding(next(self._finding_ids), frame.index, frame.time_s, frame.index, frame.time_s)
        )
        return self.findings[-1]

    def _extend(self, track: Track, hit: Hit) -> None:
        finding, frame, boxes = track.finding, hit.result.frame, hit.result.boxes
        assert finding
        self.updated += [track] * (track not in self.updated)
        finding.last_frame, finding.last_s = frame.index, frame.time_s
        finding.appearances = (*finding.appearances[:-1], (finding.appearances[-1][0], frame.time_s))
        if (score := round(float(boxes.scores[hit.box]), 4)) > finding.confidence or not finding.best_xyxy:
            finding.best_frame, finding.best_s, finding.file = frame.index, frame.time_s, frame.file
            finding.best_xyxy, finding.confidence = tuple(boxes.xyxy[hit.box].round(1).tolist()), score
            finding.label = (self._class_names or hit.result.class_names)[boxes.classes[hit.box]]
            track.best = hit.result


Tracker = PolypTracker  # Its name in the manual of release 0.1.


def _polyp_boxes(result: FrameResult, min_score: float) -> list[int]:
    """One box a polyp. A model's instruments and bubbles are listed with its boxes, but make no finding."""
    if len(result.class_names) == 1:
        return leading(result.boxes, min_score)
    is_polyp = _are_polyps(tuple(result.class_names))[result.boxes.classes]
    return np.flatnonzero(is_polyp)[leading(result.boxes[is_polyp], min_score)].tolist()


@cache
def _are_polyps(class_names: tuple[str, ...]) -> np.ndarray:
    return np.array([kind_of(name) != "other" for name in class_names])


def _distance(track: Track, xyxy: np.ndarray, time_s: float) -> float:
    """How far a box lies from a track; 1 is the farthest that the same polyp could be.

    The smaller box sets the scale, or a weak box over a whole fold would carry a polyp's track away.
    """
    boxes = track.xyxy.tolist(), xyxy.tolist()
    moved = math.dist(*boxes) / math.sqrt(2)
    size = min(max(right - left, bottom - top) for left, top, right, bottom in boxes)
    return moved / (REACH * size + SPEED_PER_S * min(time_s - track.seen_s, 0.1) + 1e-9)
