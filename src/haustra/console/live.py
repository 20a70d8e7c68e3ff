"""A procedure in real time: its threads, its one clock, and its health."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np

from haustra.console.latest import Latest
from haustra.console.screen import Command, Finish, Picture, Screen, Seek
from haustra.procedure.record import VIDEO_RATE_HZ, Event
from haustra.procedure.stages import Procedure, Seen, Shown
from haustra.progress import log
from haustra.scope.recording import Poses
from haustra.video.picture import Frame

SILENT_FOR_S = 0.6  # With the page's own delay, a failure shows within a second.
TICK_S = 0.5
FROZEN_LEVELS = 0.4  # The mean change, of 255, under which a picture is the same one. Sensor noise is over 1.

Timed = TypeVar("Timed", Frame, Poses)
Feed = Callable[["Live"], Iterable[Timed]]


class Live(Screen):
    is_live = True

    def __init__(self, procedure: Procedure, video: Feed[Frame] | None, tracker: Feed[Poses] | None) -> None:
        super().__init__(procedure.record.folder, procedure.examination, procedure.lock)
        self.procedure, self._video, self._tracker = procedure, video, tracker
        self.received = 0
        self.latencies_s: deque[float] = deque(maxlen=10_000)
        """From a frame's arrival to its boxes, for the latest frames."""
        self._frames, self._seen = Latest[tuple[Frame, float]](), Latest[Seen]()
        self._started = time.monotonic()
        self._frame_s = self._boxes_s = self._pose_s = self._moved_s = self._shown_s = -math.inf
        self._glance: np.ndarray | None = None
        self._faults: set[str] = set()

    def now_s(self) -> float:
        return time.monotonic() - self._started

    def paced(self, items: Iterable[Timed]) -> Iterator[Timed]:
        """A recording, at its own rate and on this clock."""
        offset_s = None
        for item in items:
            offset_s = self.now_s() - item.time_s if offset_s is None else offset_s
            if self.stop.wait(max(item.time_s + offset_s - self.now_s(), 0)):
                return
            yield replace(item, time_s=item.time_s + offset_s)

    def run(self) -> None:
        """Until every source has ended, which only files do, or until `stop` is set."""
        sources = [
            self._thread(read)
            for feed, read in ((self._video, self._read_video), (self._tracker, self._read_poses))
            if feed
        ]
        stages = [self._thread(stage) for stage in (self._detect, self._present) if self._video]
        health = None
        try:
            while not self.stop.wait(TICK_S) and any(source.is_alive() for source in sources):
                self.procedure.tick(self.now_s())
                if health != (health := self.health()):
                    self.procedure.emit("health", self.now_s(), health=health)
        finally:
            self.stop.set()
            for thread in (*stages, *sources):
                thread.join(3)
            self.procedure.end(self.now_s())

    def _thread(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._attempt, args=[work], daemon=True)
        thread.start()
        return thread

    def _attempt(self, work: Callable[..., None], *arguments: object) -> None:
        """A stage that fails on one frame goes on with the next. Its silence shows as its health."""
        try:
            work(*arguments)
        except Exception as error:
            if (fault := str(error) or type(error).__name__) not in self._faults and len(self._faults) < 20:
                self._faults.add(fault)
                log.error("Error: %s", fault)

    def _read_video(self) -> None:
        assert self._video
        for frame in self._video(self):
            self._frame_s = self.now_s()
            self._frames.put((frame, self._frame_s))
            self.received += 1

    def _read_poses(self) -> None:
        assert self._tracker
        for poses in self._tracker(self):
            if poses.working.any():
                self._pose_s = self.now_s()
            self._attempt(self.procedure.follow, poses)

    def _detect(self) -> None:
        def analyse(frame: Frame, arrived_s: float) -> None:
            self._seen.put(self.procedure.see(frame))
            self._boxes_s = self.now_s()
            self.latencies_s.append(self._boxes_s - arrived_s)

        known = None
        while not self.stop.is_set():
            if newest := self._frames.after(known, TICK_S):
                self._attempt(analyse, *(known := newest))

    def _present(self) -> None:
        def present(seen: Seen) -> None:
            shown = self.procedure.show(seen)
            self._watch(shown)
            self.picture.put(Picture.of(shown))
            self.procedure.keep(shown)

        known = None
        while not self.stop.is_set():
            if newest := self._seen.after(known, TICK_S):
                known, time_s = newest, newest.sighting.frame.time_s
                if time_s - self._shown_s > 0.8 / VIDEO_RATE_HZ:
                    self._shown_s = time_s
                    self._attempt(present, newest)

    def _watch(self, shown: Shown) -> None:
        glance = shown.rgb[::16, ::16].copy()
        if (
            shown.is_hidden
            or self._glance is None
            or cv2.absdiff(glance, self._glance).mean() > FROZEN_LEVELS
        ):
            self._glance, self._moved_s = glance, self.now_s()

    def health(self) -> dict[str, str]:
        since_s, health = self.now_s() - SILENT_FOR_S, {}
        if self._video:
            arriving, analysed = (
                self._frame_s > since_s,
                self._boxes_s > min(since_s, self._frame_s - SILENT_FOR_S / 2),
            )
            frozen = analysed and self._moved_s <= since_s
            health["picture"] = "No picture" if not arriving else "Picture frozen" if frozen else ""
            health["detector"] = "Detector stalled" if arriving and self._boxes_s <= since_s else ""
        if self._tracker:
            health["tracker"] = "" if self._pose_s > since_s else "Tracker lost"
        fault = self.procedure.record.fault
        return health | {"recording": fault and f"Not recording: {fault}"}

    def tip(self) -> Event | None:
        tips = self.examination.course.tips if self.examination.course else ()
        return tips[-1] if tips and min(self._pose_s, tips[-1]["t"]) > self.now_s() - SILENT_FOR_S else None

    def obey(self, command: Command) -> None:
        if isinstance(command, Finish):
            self.stop.set()
        elif not isinstance(command, Seek) and not self.stop.is_set():
            self.procedure.emit(time_s=self.now_s(), **command.model_dump())
