"""One input, from its frames to its table of boxes, its findings, its pictures and its video."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.detection.annotation import annotated, write_best_view
from haustra.detection.boxes import Detections
from haustra.detection.detector import Detector, Sighting
from haustra.detection.summary import DETECTIONS, VIDEO, Summary, Timeline
from haustra.detection.tracker import CONFIRM_WITHIN_S, Finding, Track, Tracker
from haustra.storage.tables import writing_table
from haustra.video.privacy import CANVAS, Redactor, View
from haustra.video.sources import Source
from haustra.video.writer import writing_video

COLUMNS = ("frame", "time_s", "file", "x1", "y1", "x2", "y2", "score", "label", "track")
MOST_HELD_FRAMES = 48  # Bounds memory at very high frame rates.
STUDY_TEXT_EVERY_S = 0.5  # With no video to write, the gallery still needs to know where text is.


@dataclass(frozen=True)
class Settings:
    min_score: float | None = None
    """The weakest box that is listed; by default, the threshold."""
    threshold: float | None = None
    """The operating point for findings; by default the model's, or `min_score` if that is higher."""
    video: bool = True
    synthetic: bool = False


@dataclass(slots=True)
class _Held:
    """A frame waits a moment to be written, so that a finding is marked from its first frame on."""

    index: int
    time_s: float
    file: str
    boxes: Detections
    tracks: dict[int, tuple[Track, np.ndarray]]
    view: View | None

    def findings(self) -> dict[int, Finding]:
        found = {box: track.finding for box, (track, _) in self.tracks.items()}
        return {
            box: finding for box, finding in found.items() if finding and finding.first_frame <= self.index
        }


class Analysis:
    def __init__(
        self, source: Source, name: str, detector: Detector, settings: Settings, folder: Path
    ) -> None:
        self.source, self.detector, self.settings, self.folder = source, detector, settings, folder
        threshold = settings.threshold or max(detector.threshold, settings.min_score or 0)
        self.min_score = threshold if settings.min_score is None else settings.min_score
        self.tracker = Tracker(threshold, detector.class_names)
        self.summary = Summary(
            name, source.is_video, detector.model.digest, threshold, synthetic=settings.synthetic
        )
        self.timeline = Timeline()
        self.has_video = settings.video and source.is_video
        self._redactor = Redactor()
        self._studied_s = self._hidden_s = -np.inf

    def run(
        self, advance: Callable[[float], None], aliases: Mapping[str, str], threads: int | None
    ) -> Summary:
        """Write all but the summary and the report. `aliases` replaces the names of image files."""
        source, summary = self.source, self.summary
        min_score = min(self.min_score, self.tracker.min_score)
        sightings = self.detector.scan(source.frames(threads), source.is_video, min_score, threads)
        with ExitStack() as files:
            write_row = files.enter_context(writing_table(self.folder / DETECTIONS, COLUMNS))
            if self.has_video:
                write_frame = files.enter_context(writing_video(self.folder / VIDEO, CANVAS, source.rate_hz))
            for held, later in _delayed(map(self._track, sightings)):
                for row in self._rows(held, aliases.get(held.file, held.file)):
                    write_row(row)
                if self.has_video:
                    write_frame(self._picture(held, later), held.time_s)
                advance(1)
        self._write_gallery(everything=True)
        summary.findings = self.tracker.findings
        for finding in summary.findings:
            finding.file = aliases.get(finding.file, finding.file)
        summary.partial, summary.damage = bool(source.damage), source.damage
        return summary

    def _track(self, sighting: Sighting) -> _Held:
        frame, is_video, view = sighting.frame, self.source.is_video, None
        tracks = self.tracker.update(sighting) if is_video else self.tracker.add_still(sighting)
        if self.has_video or (tracks and is_video and frame.time_s - self._studied_s >= STUDY_TEXT_EVERY_S):
            view, self._studied_s = (
                self._redactor.look(frame, sighting.field, sighting.is_colon),
                frame.time_s,
            )
        self._write_gallery(everything=not is_video)
        if len(sighting.boxes):
            self.timeline.add(frame.time_s, float(sighting.boxes.scores[0]))
        self.summary.frames += 1
        self.summary.duration_s = round(frame.time_s + 1 / self.source.rate_hz, 4) if is_video else 0.0
        marks = {box: (track, track.steady_xyxy) for box, track in tracks.items()}
        return _Held(frame.index, frame.time_s, frame.file, sighting.boxes, marks, view)

    def _write_gallery(self, everything: bool) -> None:
        for finding, best in self.tracker.ended(everything):
            write_best_view(self.folder, finding, best, self._redactor, self.settings.synthetic)

    def _rows(self, held: _Held, file: str) -> Iterator[list[object]]:
        boxes, findings = held.boxes, held.findings()
        for box, score in enumerate(boxes.scores.tolist()):
            if score >= self.min_score:
                corners = [round(value, 1) for value in boxes.xyxy[box].tolist()]
                label, track = (
                    self.detector.class_names[boxes.classes[box]],
                    findings[box].id if box in findings else "",
                )
                yield [held.index, round(held.time_s, 4), file, *corners, round(score, 4), label, track]

    def _picture(self, held: _Held, later: Iterable[_Held]) -> np.ndarray:
        view = held.view
        if view is None:
            self._hidden_s = held.time_s
        elif held.time_s - self._hidden_s < CONFIRM_WITHIN_S and any(
            each.view is None and each.time_s - self._hidden_s < CONFIRM_WITHIN_S for each in later
        ):
            view = None  # Between two frames from outside the body, this is one too.
        self.summary.hidden_frames += view is None
        marks = [(finding, held.tracks[box][1]) for box, finding in held.findings().items()]
        return annotated(self._redactor.canvas(view), marks, self.settings.synthetic)


def _delayed(frames: Iterable[_Held]) -> Iterator[tuple[_Held, deque[_Held]]]:
    """Each frame with those that follow it, once they reach far enough to have confirmed its findings."""
    waiting: deque[_Held] = deque()
    for frame in frames:
        waiting.append(frame)
        while len(waiting) > MOST_HELD_FRAMES or frame.time_s - waiting[0].time_s > CONFIRM_WITHIN_S:
            yield waiting.popleft(), waiting
    while waiting:
        yield waiting.popleft(), waiting
