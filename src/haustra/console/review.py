"""A record, played on the console for review."""

import threading
import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from haustra.console.base import Command, Console, Finish, JpegFrame, Seek
from haustra.errors import HaustraError
from haustra.procedure.events import Cecum, Note, StoredMarks, StoredTip, Verdict
from haustra.procedure.gallery import marked_view
from haustra.procedure.guidance import LONGEST_GAP_S
from haustra.procedure.log import EventLog
from haustra.procedure.record import Record, review_file
from haustra.video.decode import VideoFile
from haustra.video.picture import Frame

IDLE_S = 0.1
LEAD_S = 0.5  # Playing starts just before a finding, to show it coming into view.


class ReviewConsole(Console):
    is_live = False

    def __init__(self, record: Record) -> None:
        super().__init__(record.folder, record.procedure, threading.RLock())
        self._record, self._log = record, EventLog(review_file(record.folder, record.procedure.header), {})
        self.fault = ""
        stored = list(record.events("marks", "tip"))
        self._marks = {round(each.time_s, 2): each.boxes for each in stored if isinstance(each, StoredMarks)}
        self._tips = [each for each in stored if isinstance(each, StoredTip)][::3]
        self._zero = time.monotonic()
        if not record.video:
            self.handle(Seek(1))

    def now_s(self) -> float:
        return min(time.monotonic() - self._zero, self.procedure.time_s)

    def run(self) -> None:
        with closing(self._log):
            while not self.stop.is_set():
                zero = self._zero
                for frame in self._frames():
                    if self.stop.wait(max(frame.time_s - self.now_s(), 0)) or zero != self._zero:
                        break
                    if frame.time_s > self.now_s() - IDLE_S:
                        self.picture.put(JpegFrame.of(frame.time_s, frame.rgb, self._boxes(frame.time_s)))
                while zero == self._zero and not self.stop.wait(IDLE_S):
                    pass

    def _frames(self) -> Iterator[Frame]:
        if self._record.video:
            with suppress(HaustraError):  # A record cut off in its first second has no image.
                yield from VideoFile(self._record.video).frames_from(self.now_s())

    def _boxes(self, time_s: float) -> list[list[int]]:
        near = (self._marks.get(round(time_s + slip_s, 2)) for slip_s in (0, -1e-4, 1e-4))
        return next(filter(None, near), [])

    def health(self) -> dict[str, str]:
        return {"saving": self.fault and f"Verdicts are not saved: {self.fault}"}

    def tip(self) -> StoredTip | None:
        now_s = self.now_s()
        place = bisect_right(self._tips, now_s, key=lambda tip: tip.time_s)
        return (
            self._tips[place - 1] if place and now_s - self._tips[place - 1].time_s < LONGEST_GAP_S else None
        )

    def handle(self, command: Command) -> None:
        match command:
            case Finish():
                self.stop.set()
            case Seek() if command.id in self.procedure.findings:
                start_s = self.procedure.findings[command.id].finding.first_s - LEAD_S
                self._zero = time.monotonic() - max(start_s, 0)
                if not self._record.video and (image := marked_view(self.folder, command.id)).exists():
                    self.picture.put(JpegFrame(0.0, image.read_bytes(), []))
            case Verdict() | Note() | Cecum() if not self.stop.is_set():
                with self.lock:
                    try:
                        self._log.append(edit := replace(command, time_s=round(self.now_s(), 4)))
                        self.procedure.apply(edit)
                    except OSError as error:
                        self.fault = error.strerror or "a write failed"
