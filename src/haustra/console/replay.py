"""A saved procedure or a `detect` result, played on the console for review."""

import threading
import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

from haustra.console.screen import Command, Finish, Note, Picture, Screen, Seek, Verdict
from haustra.errors import HaustraError
from haustra.procedure.guidance import LONGEST_GAP_S
from haustra.procedure.record import Event, EventLog
from haustra.procedure.saved import Saved
from haustra.procedure.stages import Shown
from haustra.video.decode import VideoFile
from haustra.video.picture import WHOLE, Frame

IDLE_S = 0.1


class Replay(Screen):
    is_live = False

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved.folder, saved.examination, threading.RLock())
        self._saved, self._log = saved, EventLog(saved.review, {})
        self._marks = {round(event["t"], 2): event["boxes"] for event in saved.events("marks")}
        self._tips = list(saved.events("tip"))[::3]
        self._zero = time.monotonic()

    def now_s(self) -> float:
        return min(time.monotonic() - self._zero, self.examination.time_s)

    def run(self) -> None:
        try:
            while not self.stop.is_set():
                zero = self._zero
                for frame in self._frames():
                    if self.stop.wait(max(frame.time_s - self.now_s(), 0)) or zero != self._zero:
                        break
                    if frame.time_s > self.now_s() - IDLE_S:
                        rgb, boxes = frame.picture.view(WHOLE, frame.picture.size), self._boxes(frame.time_s)
                        self.picture.put(Picture.of(Shown(frame.time_s, rgb, boxes)))
                while zero == self._zero and not self.stop.wait(IDLE_S):
                    pass
        finally:
            self._log.close()

    def _frames(self) -> Iterator[Frame]:
        if self._saved.video:
            with suppress(HaustraError):  # A record cut off in its first second has no picture.
                yield from VideoFile(self._saved.video).frames_from(self.now_s())

    def _boxes(self, time_s: float) -> list[list[int]]:
        near = (self._marks.get(round(time_s + slip_s, 2)) for slip_s in (0, -1e-4, 1e-4))
        return next(filter(None, near), [])

    def health(self) -> dict[str, str]:
        return {"recording": self._log.fault and f"Verdicts are not saved: {self._log.fault}"}

    def tip(self) -> Event | None:
        now_s = self.now_s()
        place = bisect_right(self._tips, now_s, key=lambda tip: tip["t"])
        return self._tips[place - 1] if place and now_s - self._tips[place - 1]["t"] < LONGEST_GAP_S else None

    def obey(self, command: Command) -> None:
        match command:
            case Finish():
                self.stop.set()
            case Seek():
                self._zero = time.monotonic() - command.value
            case Verdict() | Note() if not self.stop.is_set():
                event = {"t": self.examination.time_s, **command.model_dump()}
                with self.lock:
                    self.examination.apply(event)
                    self._log.append(event)
