"""The one loop. Timed frames and poses go in, and events come out to the sinks."""

import heapq
import math
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from haustra.detection.detector import AnyModel, Detector
from haustra.detection.findings import Finding
from haustra.detection.result import FrameResult, TrackedBox
from haustra.detection.tracker import PolypTracker
from haustra.errors import HaustraError
from haustra.procedure.events import (
    Cecum,
    End,
    Health,
    Joined,
    Note,
    PolypFields,
    ProcedureFields,
    Sensitivity,
    Verdict,
)
from haustra.threads import SPARE_ITEMS, read_ahead
from haustra.video.field_of_view import FieldOfView, FieldOfViewFinder, find_field_of_view
from haustra.video.picture import Frame, ImageLike
from haustra.video.redaction import Redactor
from haustra.video.sources import Source

if TYPE_CHECKING:  # They bring in SciPy, which video alone does not need.
    from haustra.navigation.navigator import Fix, Navigator
    from haustra.scope.recording import Poses, Recording

SENSITIVITY_STEP = 0.87  # Each level up multiplies the threshold by this.


@dataclass(frozen=True, slots=True)
class PoseResult:
    """The answer for one frame of poses.

    Attributes:
        poses: As they came.
        fix: The tip's place in the CT, or None if the pipeline has no navigator.
    """

    poses: "Poses"
    fix: "Fix | None"


@dataclass(frozen=True, slots=True)
class FindingUpdate:
    """A finding is new, or was seen again. It follows the `FrameResult` of that frame.

    Attributes:
        finding: A copy of it as it stands now.
        track: The track that it was seen in.
        since_frame: The first frame in which that track counts for it. A new finding reaches a little back.
        best: The result for its best frame, if that has just changed.
    """

    finding: Finding
    track: int
    since_frame: int
    best: FrameResult | None


Event = (
    FrameResult
    | FindingUpdate
    | Joined
    | PoseResult
    | Verdict
    | Note
    | Cecum
    | PolypFields
    | ProcedureFields
    | Sensitivity
    | Health
    | End
)
Sink = Callable[[Event], object]


class Pipeline:
    """Detection, tracking and navigation for one procedure. Every command runs one of these.

    Args:
        detector: A `Detector`, or what one is made from: a model file or a callable. By default the shipped
            model.
        threshold: The score that makes a finding. By default the detector's, or a higher `min_score`.
        min_score: The weakest box in a result, if that should be weaker than the tracker needs.
        navigator: Places the tip for each frame of poses.
        sinks: Functions that are called with every `Event`, in order.

    Raises:
        HaustraError: If a score is not from 0 to 1.
    """

    def __init__(
        self,
        detector: Detector | AnyModel | None = None,
        *,
        threshold: float | None = None,
        min_score: float | None = None,
        navigator: "Navigator | None" = None,
        sinks: Iterable[Sink] = (),
    ) -> None:
        check_scores(threshold, min_score)
        self._detector = (
            detector if detector is None or isinstance(detector, Detector) else Detector(detector)
        )
        self._threshold, self._min_score = threshold, min_score
        self._navigator, self.sinks = navigator, list(sinks)
        self._finder, self._redactor = FieldOfViewFinder(), Redactor()
        self._frames, self._frame_s, self._time_s = 0, -math.inf, 0.0

    @cached_property
    def detector(self) -> Detector:
        """The detector. The shipped model is loaded at the first frame, since poses alone need none."""
        return self._detector or Detector()

    @cached_property
    def threshold(self) -> float:
        """The score that makes a finding, at the middle sensitivity."""
        return (
            max(self.detector.threshold, self._min_score or 0) if self._threshold is None else self._threshold
        )

    @cached_property
    def _detect_next(self) -> Callable[[Frame, FieldOfView, float | None], FrameResult]:
        return self.detector.for_video()

    @cached_property
    def _tracker(self) -> PolypTracker:
        return PolypTracker(self.threshold)

    @property
    def findings(self) -> list[Finding]:
        """Every finding so far: `pandas.DataFrame(pipeline.findings)`."""
        return list(self._tracker.findings)

    def process(self, image: Frame | ImageLike, time_s: float | None = None) -> FrameResult:
        """Answer for the next frame.

        Args:
            image: A `Frame`; or RGB bytes of shape (height, width, 3), a PIL image, or an image's path.
            time_s: Its time in the video, unless it is a `Frame`. With none, it is a still that stands alone.

        Raises:
            HaustraError: If `image` is not an image, or its time is not later than that of the one before.
        """
        if isinstance(image, Frame):
            frame, is_video = image if time_s is None else replace(image, time_s=time_s), True
        else:
            frame, is_video = Frame(self._frames, time_s or 0.0, image), time_s is not None
        field_of_view = self._finder.update(frame) if is_video else find_field_of_view(frame.picture)
        detect = self._detect_next if is_video else self.detector.detect
        return self._track(detect(frame, field_of_view, self._weakest()), is_video)

    def process_poses(self, poses: "Poses") -> PoseResult:
        """Answer for the next frame of poses, which is timed on the same clock as the video."""
        self._time_s = max(self._time_s, poses.time_s)
        self.emit(result := PoseResult(poses, self._navigator.update(poses) if self._navigator else None))
        return result

    def run(
        self,
        frames: Iterable[Frame] | None = None,
        poses: "Iterable[Poses]" = (),
        *,
        is_video: bool = True,
        workers: int | None = None,
    ) -> None:
        """Process recorded frames and poses in the order of their times, as fast as possible.

        Args:
            frames: From `read_video`, or your own. They are read on another thread.
            poses: From `read_recording` or a `TrackerLink`.
            is_video: False for stills.
            workers: The threads that detect ahead of the tracker; by default as many as pay.
        """
        results: Iterable[FrameResult] = ()
        if frames is not None:
            results = self.detector.scan(
                frames, is_video, self._weakest(), workers or self.detector.backend.workers
            )
        # The detector's second look then overlaps the tracker and the sinks.
        with closing(read_ahead(results, SPARE_ITEMS)) as ahead:
            streams: list[Iterable[FrameResult | Poses]] = [poses, ahead]
            for item in heapq.merge(*streams, key=_time_s):
                if isinstance(item, FrameResult):
                    self._track(item, is_video)
                else:
                    self.process_poses(item)
        self._flush()

    def emit(self, event: Event) -> None:
        """Give an event to every sink. Use it for what a person does, such as a `Verdict`."""
        if isinstance(event, Verdict):
            self._tracker.verdicts[event.id] = event.value
        elif isinstance(event, Note | PolypFields):
            self._tracker.verdicts.setdefault(event.id, "")
        elif isinstance(event, Sensitivity):
            self._tracker.threshold = self.threshold * SENSITIVITY_STEP**event.value
        elif isinstance(event, End):
            self._flush()
        for sink in self.sinks:
            sink(event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """Tell the sinks that the procedure has ended."""
        self.emit(End("It was interrupted." if error else "", time_s=self._time_s))

    def _weakest(self) -> float:
        return min(self._tracker.min_score, 1.0 if self._min_score is None else self._min_score)

    def _track(self, result: FrameResult, is_video: bool) -> FrameResult:
        frame, tracker = result.frame, self._tracker
        if is_video:
            if not self._frame_s < frame.time_s < math.inf:
                raise HaustraError(
                    f"A frame at {frame.time_s:g} s came after one at {self._frame_s:g} s. Time must go on: "
                    "make a new Pipeline for each video."
                )
            self._frame_s, self._time_s = frame.time_s, max(self._time_s, frame.time_s)
        self._frames += 1
        result = replace(result, threshold=tracker.threshold, _redactor=self._redactor if is_video else None)
        tracks = tracker.update(result) if is_video else tracker.add_still(result)
        size = frame.picture.size * 2
        tracked = tuple(
            TrackedBox(
                box, each.id, each.finding.id if each.finding else 0, each.steady_xyxy * size, each.is_due
            )
            for box, each in tracks.items()
        )
        object.__setattr__(result, "tracked", tracked)  # In place: the tracker may keep it as a best view.
        self.emit(result)
        self._emit_updates()
        return result

    def _emit_updates(self) -> None:
        for track in self._tracker.updated:
            assert track.finding
            self.emit(FindingUpdate(replace(track.finding), track.id, track.since_frame, track.best))

    def _flush(self) -> None:
        if self._frames:
            self._tracker.flush()
            self._emit_updates()
            for finding_id, ids in self._tracker.join_duplicates().items():
                self.emit(Joined(finding_id, ids, time_s=self._frame_s))


def check_scores(threshold: float | None, min_score: float | None) -> None:
    for name, score in (("min_score", min_score), ("threshold", threshold)):
        if score is not None and not 0 <= score <= 1:
            raise HaustraError(f"{name} is {score}. Scores run from 0 to 1.")


def check_one_clock(recording: "Recording", video: Source) -> None:
    first_s, last_s = recording.time_s[[0, -1]]
    if last_s < 0 or first_s > video.duration_s > 0:
        raise HaustraError(
            f"{recording.name}: its poses run from {first_s:g} to {last_s:g} s, and the video from 0 to "
            f"{video.duration_s:g} s, so they are not on one clock. Count time_s from its first frame."
        )


def _time_s(item: "FrameResult | Poses") -> float:
    return item.frame.time_s if isinstance(item, FrameResult) else item.time_s
