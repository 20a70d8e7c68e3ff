"""The sink that writes a record: its events, its redacted video and its gallery."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from haustra.detection.result import FrameResult, TrackedBox
from haustra.detection.summary import VIDEO as ANNOTATED_VIDEO
from haustra.errors import one_line
from haustra.procedure import events
from haustra.procedure.finding_writer import FindingWriter
from haustra.procedure.gallery import annotated
from haustra.procedure.log import EventLog
from haustra.procedure.pipeline import Event, FindingUpdate, PoseResult
from haustra.procedure.record import COLON, EVENTS, PLAIN_VIDEO, keep_private, review_file
from haustra.procedure.state import Procedure
from haustra.procedure.view_state import ViewMonitor
from haustra.progress import log
from haustra.video.redaction import CANVAS, HOLD_S, Redacted, Redactor, View, shows_endoscopy
from haustra.video.writer import writing_video

if TYPE_CHECKING:
    from haustra.colon.anatomy import Colon

MOST_HELD_FRAMES = 96  # Bounds memory at very high frame rates.
TICK_S = 0.5
SAVE_TIP_EVERY_S = 0.095
SHAPE_POINTS = 60


@dataclass(slots=True)
class _Held:
    """A frame waits `HOLD_S` to be stored, so that a mask or a finding's number reaches back to its start."""

    boxes: events.StoredBoxes
    tracked: dict[int, TrackedBox]
    view: View | None
    sample: FrameResult | None
    """The frame, if it is one of those that tell the state of the view."""
    best_of: dict[int, tuple[FrameResult, np.ndarray]] = field(default_factory=dict)
    """The findings whose best view this was when it came, with their boxes."""


class Recorder:
    """Writes the events that it is called with into `folder`. Call it from one thread, and end with `End`.

    A recording's video, if `rate_hz` is given, has the findings drawn on it. A live one is plain, and is
    written so that it opens after a kill. A failed write then ends the record but not the procedure, and
    `fault` says why. `aliases` replace the names of image files. Without `gallery`, no finding gets an image.
    """

    def __init__(
        self,
        folder: Path,
        header: events.Header,
        colon: "Colon | None" = None,
        rate_hz: float | None = None,
        live: bool = False,
        aliases: Mapping[str, str] | None = None,
        gallery: bool = True,
    ) -> None:
        self.folder, self.header, self.is_live = folder, header, live
        self.procedure, self.lock = Procedure(header, colon), threading.RLock()
        """Hold the lock to read the procedure from another thread."""
        self.fault, self._aliases, self._has_gallery = "", aliases or {}, gallery
        self.on_image: Callable[[float, Redacted, list[list[int]]], object] = lambda *_: None
        """Live, it gets each frame's time, its image as far as that is redacted by now, and its marks."""
        self._files, self._redactor, self._held = ExitStack(), Redactor(), deque[_Held]()
        self._monitor = ViewMonitor(self._store, live)
        self._findings = FindingWriter(folder, header, live)
        self._tick = events.Tick(0, has_endoscopy=not header.video)
        self._frames = self._hidden_frames = 0
        self._tip_s = -math.inf
        self._log = EventLog(folder / EVENTS, asdict(header), private=live)
        self._files.callback(self._log.close)
        if colon:
            colon.save(folder / COLON)
        self._write_frame = None
        if rate_hz:
            (path := folder / (PLAIN_VIDEO if live else ANNOTATED_VIDEO)).touch()
            self._write_frame = self._files.enter_context(writing_video(path, CANVAS, rate_hz, live))
        self._is_started = not live
        if live:
            keep_private(folder)

    def __call__(self, event: Event, with_image: bool = True) -> None:
        """Without `with_image`, a frame is left out of the video, as when a live recorder is behind."""
        match event:
            case FrameResult():
                self._hold(event, with_image)
            case FindingUpdate():
                self._update(event)
            case events.Joined():
                self._join(event)
            case PoseResult():
                self._store_poses(event)
            case events.End():
                while self._held:
                    self._release(self._held.popleft())
                if self.header.video:
                    self._monitor.end(event.time_s)
                self._save_findings(math.inf)
                self.tick(event.time_s)
                self._store(event)
                self.close()
            case _:
                self._store(event)
        if isinstance(event, events.Edit):
            with self._guarded():  # The log tells what happened. The review has the last word.
                (review := EventLog(review_file(self.folder, self.header), {})).append(event)
                review.close()

    def tick(self, time_s: float) -> None:
        """Store the counts, so that a record that is cut off knows how far it came."""
        self._tick = replace(
            self._tick, frames=self._frames, hidden_frames=self._hidden_frames, time_s=time_s
        )
        self._store(self._tick)

    def sync(self) -> None:
        """Against a power cut; a kill needs none. Any thread may call it."""
        with self._guarded(), suppress(FileNotFoundError, ValueError):
            self._log.sync()
            with (self.folder / PLAIN_VIDEO).open("rb+") as file:
                os.fsync(file.fileno())

    def close(self) -> None:
        with self._guarded():
            self._files.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self.is_live:
                raise
            if not self.fault:
                log.error("Recording has stopped: %s", one_line(error))
            self.fault = error.strerror or "a write failed"

    def _store(self, event: events.Stored) -> None:
        with self.lock:
            self.procedure.apply(event)
        if not self.fault:
            with self._guarded():
                self._log.append(event)

    def _hold(self, result: FrameResult, with_image: bool) -> None:
        frame, boxes, view = result.frame, result.boxes, None
        if self._write_frame and with_image:
            view = self._redactor.look(frame, result.field_of_view)
            if self.is_live:
                self._show(self._redactor.redact(view), result)
        stored = [
            events.StoredBox(xyxy, round(score, 4), result.class_names[number], "")
            for xyxy, score, number in zip(
                boxes.xyxy.round(1).tolist(), boxes.scores.tolist(), boxes.classes.tolist(), strict=True
            )
        ]
        # What waited goes first: this frame's findings are yet to come, and may reach back to the one before.
        while self._is_due(frame.time_s):
            self._release(self._held.popleft())
        self._save_findings(frame.time_s)
        tracked = {each.box: each for each in result.tracked or ()}
        time_s = round(frame.time_s, 4)
        is_sample = self.header.is_video and with_image and self._monitor.wants(time_s)
        self._held.append(
            _Held(
                events.StoredBoxes(
                    frame.index, stored, self._aliases.get(frame.file, frame.file), time_s=time_s
                ),
                tracked,
                view,
                result if is_sample else None,
            )
        )
        self._frames += 1
        is_tick = frame.time_s >= self._tick.time_s + TICK_S
        if not self._tick.has_endoscopy and (view or is_tick or not time_s):
            is_inside = not view.is_hidden if view else shows_endoscopy(frame, result.field_of_view)
            self._tick = replace(self._tick, has_endoscopy=is_inside)
        if is_tick:
            self.tick(time_s)

    def _is_due(self, now_s: float) -> bool:
        if not self.header.is_video:
            return bool(self._held)
        count = len(self._held)
        return count > MOST_HELD_FRAMES or (count > 1 and now_s - self._held[0].boxes.time_s > HOLD_S)

    def _show(self, image: Redacted, result: FrameResult) -> None:
        shown = (each for each in result.tracked or () if each.is_shown and not image.is_hidden)
        marks = [[each.finding, *image.place(each.xyxy).round().astype(int).tolist()] for each in shown]
        self.on_image(result.frame.time_s, image, marks)
        if marks:
            self._store(events.StoredMarks(marks, time_s=round(result.frame.time_s, 4)))

    def _update(self, update: FindingUpdate) -> None:
        self._findings.update(finding := update.finding)
        best = (update.best, np.array(finding.best_xyxy)) if update.best and self._has_gallery else None
        for held in reversed(self._held):
            if best and held.boxes.frame == finding.best_frame:
                held.best_of[finding.id], best = best, None
            for box, each in held.tracked.items():
                if each.track == update.track and not each.finding and held.boxes.frame >= update.since_frame:
                    held.tracked[box] = replace(each, finding=finding.id)
        if best:
            self._findings.set_view(finding.id, best)
        if self.is_live:
            self._save_findings(finding.last_s)

    def _join(self, event: events.Joined) -> None:
        """A person may have judged one of them just now, and that stands."""
        if {event.id, *event.ids} & {getattr(each, "id", 0) for each in self.procedure.decisions}:
            return
        while self._held:
            self._release(self._held.popleft())
        self._save_findings(math.inf)
        with self._guarded():
            self._findings.join(event.id, event.ids)
        self._store(event)
        self._save_findings(math.inf)

    def _release(self, held: _Held) -> None:
        marks = {box: each for box, each in held.tracked.items() if each.finding}
        if boxes := held.boxes.boxes:
            for box, each in marks.items():
                boxes[box] = replace(boxes[box], track=each.finding)
            self._store(held.boxes)
        image = self._redactor.redact(held.view) if held.view else None
        if held.sample:
            self._monitor.add(held.sample, not image.is_hidden if image else None)
        for finding_id, (result, xyxy) in held.best_of.items():
            # The gallery gets the video's own image, so the two cannot disagree.
            self._findings.set_view(
                finding_id, (replace(image, rgb=image.rgb.copy()) if image else result, xyxy)
            )
        if image and self._write_frame:
            self._hidden_frames += image.is_hidden
            if not self.is_live:
                annotated(
                    image, [(each.finding, each.xyxy) for each in marks.values()], self.header.synthetic
                )
            if not self.fault:
                with self._guarded():
                    if not self._is_started and held.boxes.time_s:  # The video's clock starts at 0 too.
                        self._write_frame(np.zeros_like(image.rgb), 0.0)
                    self._is_started = True
                    self._write_frame(image.rgb, held.boxes.time_s)

    def _save_findings(self, now_s: float) -> None:
        if not (due := self._findings.due(now_s)):
            return
        if not self.fault:
            with self._guarded():
                self._findings.write_views(due)
                if self.is_live:
                    keep_private(self.folder)
        for finding in self._findings.take(due):
            named = replace(finding, file=self._aliases.get(finding.file, finding.file))
            self._store(events.StoredFinding(named, time_s=finding.last_s))

    def _store_poses(self, result: PoseResult) -> None:
        poses, fix, time_s = result.poses, result.fix, round(result.poses.time_s, 4)
        reference = poses.tracker_from_reference
        matrices = poses.position_mm.round(4).tolist(), poses.direction.round(5).tolist()
        self._store(
            events.StoredPoses(
                *matrices, None if reference is None else reference.round(5).tolist(), time_s=time_s
            )
        )
        if fix and time_s - self._tip_s >= SAVE_TIP_EVERY_S:
            self._tip_s = time_s
            arc_mm, low_mm, high_mm = (round(each, 1) for each in (fix.arc_mm, fix.low_mm, fix.high_mm))
            markers = (
                np.column_stack([fix.markers.markers_mm, fix.markers.radius_mm]).round(1).tolist()
                if fix.markers
                else []
            )
            shapes = _thinned(fix.colon_mm), _thinned(fix.scope_mm), _thinned(fix.colon_radius_mm), markers
            self._store(
                events.StoredTip(fix.state, fix.reason, arc_mm, low_mm, high_mm, *shapes, time_s=time_s)
            )


def _thinned(points_mm: np.ndarray) -> list:
    rows = np.linspace(0, len(points_mm) - 1, min(len(points_mm), SHAPE_POINTS)).round().astype(int)
    return points_mm[rows].round().astype(int).tolist()
