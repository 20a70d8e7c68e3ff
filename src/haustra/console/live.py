"""A pipeline in real time: its threads, its one clock, and its health."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import cv2
import numpy as np

from haustra.console.base import Console, JpegFrame
from haustra.console.commands import Command, StepSensitivity, Typed
from haustra.console.latest import Latest
from haustra.detection.result import FrameResult
from haustra.errors import explained
from haustra.procedure.events import Cecum, End, Health, Sensitivity, StoredTip, Verdict
from haustra.procedure.pipeline import Event, Pipeline
from haustra.procedure.recorder import TICK_S, Recorder
from haustra.progress import log
from haustra.scope.recording import Poses
from haustra.video.picture import WHOLE, Frame
from haustra.video.redaction import Redacted

VIDEO_RATE_HZ = 30
SILENT_FOR_S = 0.6  # With the page's own delay, a failure shows within a second.
FROZEN_LEVELS = 0.4  # The mean change, of 255, under which an image is the same one. Sensor noise is over 1.
BLANK_LEVELS = 2.0  # The same for a blue, black or test picture, which may come over a noisy cable.
GLANCE = (46, 40)
MOST_WAITING = 128  # Events. If the disk hangs, the detector stalls and says so, and memory stays bounded.
LATE_S = 0.05  # A frame that has waited this long is left out of the video, if a newer one is waiting.

TimedInput = TypeVar("TimedInput", Frame, Poses)
Feed = Callable[["LiveConsole"], Iterable[TimedInput]]


class LiveConsole(Console):
    """The detector takes the newest frame, and the recorder has a thread of its own, so lag cannot grow."""

    is_live = True

    def __init__(
        self, pipeline: Pipeline, recorder: Recorder, video: Feed[Frame] | None, tracker: Feed[Poses] | None
    ) -> None:
        super().__init__(recorder.folder, recorder.procedure, recorder.lock)
        self.pipeline, self.recorder, self._video, self._tracker = pipeline, recorder, video, tracker
        self.received = self.analysed = 0
        self.latencies_s: deque[float] = deque(maxlen=10_000)
        """From a frame's arrival to its boxes, for the latest frames."""
        self.damage = ""
        """What a source has lost."""
        self.video_fault = ""
        """Why a device or a stream gives no picture."""
        self._frames = Latest[tuple[Frame, float]]()
        self._events = queue.Queue[tuple[Event, float]](MOST_WAITING)
        self._started = time.monotonic()
        self._frame_s = self._boxes_s = self._pose_s = self._moved_s = self._queued_s = -math.inf
        self._glance: np.ndarray | None = None
        self._frame: Frame | None = None
        self._is_hidden, self._sensitivity = False, 0
        self._errors: list[str] = []
        pipeline.sinks.append(self._queue)
        recorder.on_image = self._show

    def now_s(self) -> float:
        return time.monotonic() - self._started

    def paced(self, items: Iterable[TimedInput]) -> Iterator[TimedInput]:
        """A recording, with each item at its own time."""
        for item in items:
            if self.stop.wait(max(item.time_s - self.now_s(), 0)):
                return
            yield item

    def run(self) -> None:
        """Until every source has ended, which only files do, or until `stop` is set."""
        self._started = time.monotonic()
        feeds = ((self._video, self._read_video), (self._tracker, self._read_poses))
        sources = [self._thread(read) for feed, read in feeds if feed]
        detecting, recording, health = self._thread(self._detect), self._thread(self._record), None
        try:
            while not self.stop.wait(TICK_S) and any(source.is_alive() for source in sources):
                self.recorder.sync()
                if health != (health := self.health()):
                    self.pipeline.emit(Health(health, time_s=round(self.now_s(), 4)))
        finally:
            self.stop.set()
            end_s = round(self.now_s(), 4)
            for thread in (*sources, detecting):
                thread.join(3)
            self.keep_typed()
            self.pipeline.emit(End(self._losses(), time_s=end_s))
            recording.join()

    def _losses(self) -> str:
        """An error's own words are left to the terminal, since they may hold a path."""
        losses = {
            self.damage: True,
            "An error cost some frames or poses.": self._errors,
            "No picture ever arrived.": self._video and not self.received,
        }
        return " ".join(loss for loss, happened in losses.items() if happened).strip()

    def _thread(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._attempt, args=[work], daemon=True)
        thread.start()
        return thread

    def _attempt(self, work: Callable[..., object], *arguments: object) -> None:
        """A stage that fails on one frame goes on with the next. The record then says that it is partial."""
        try:
            work(*arguments)
        except Exception as error:
            if (message := explained(error)) not in self._errors and len(self._errors) < 20:
                self._errors.append(message)
                log.error("Error: %s", message)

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
            self._attempt(self.pipeline.process_poses, poses)

    def _detect(self) -> None:
        def analyse(frame: Frame, arrived_s: float) -> None:
            self.pipeline.process(frame)
            self._boxes_s = self.now_s()
            self.latencies_s.append(self._boxes_s - arrived_s)
            self.analysed += 1

        known = None
        while not self.stop.is_set() or self._frames.value is not known:
            if newest := self._frames.after(known, TICK_S):
                self._attempt(analyse, *(known := newest))

    def _queue(self, event: Event) -> None:
        if isinstance(event, FrameResult):
            self._queued_s = event.frame.time_s
        self._events.put((event, self.now_s()))

    def _record(self) -> None:
        event, shown_s = None, -math.inf
        while not isinstance(event, End):
            event, queued_s = self._events.get()
            with_image = False
            if isinstance(event, FrameResult):
                self._frame, time_s = event.frame, event.frame.time_s
                is_late = self.now_s() - queued_s > LATE_S and self._queued_s > time_s
                if with_image := time_s - shown_s > 0.8 / VIDEO_RATE_HZ and not is_late:
                    shown_s = time_s
            self._attempt(self.recorder, event, with_image)

    def _show(self, time_s: float, image: Redacted, marks: list[list[int]]) -> None:
        # A hidden image is always the same, so the frame itself tells. Shrinking it averages its noise away.
        frame = self._frame if image.is_hidden else None
        glance = (
            frame.picture.view(WHOLE, GLANCE)
            if frame
            else cv2.resize(image.rgb, GLANCE, interpolation=cv2.INTER_NEAREST)
        )
        self._is_hidden = image.is_hidden
        if self._glance is None or cv2.absdiff(glance, self._glance).mean() > (
            BLANK_LEVELS if frame else FROZEN_LEVELS
        ):
            self._glance, self._moved_s = glance, self.now_s()
        self.picture.put(JpegFrame.of(time_s, image.rgb, marks))

    def health(self) -> dict[str, str]:
        since_s, health = self.now_s() - SILENT_FOR_S, {}
        if self._video:
            arriving = self._frame_s > since_s
            analysed = self._boxes_s > min(since_s, self._frame_s - SILENT_FOR_S / 2)
            frozen = analysed and self._moved_s <= since_s
            steady = "No picture from the endoscope" if self._is_hidden else "Picture frozen"
            no_picture = f"No picture. {self.video_fault}" if self.video_fault else "No picture"
            health["picture"] = no_picture if not arriving else steady if frozen else ""
            health["detector"] = "Detector stalled" if arriving and self._boxes_s <= since_s else ""
        if self._tracker:
            health["tracker"] = "" if self._pose_s > since_s else "Tracker lost"
        fault = self.recorder.fault
        return health | {"recording": fault and f"Not recording: {fault}"}

    def tip(self) -> StoredTip | None:
        tip = self.procedure.path.latest if self.procedure.path else None
        return tip if tip and min(self._pose_s, tip.time_s) > self.now_s() - SILENT_FOR_S else None

    def own_state(self) -> dict[str, Any]:
        return {"hidden": self._is_hidden}

    def act(self, command: Command) -> None:
        now_s = round(self.now_s(), 4)
        if isinstance(command, StepSensitivity):
            command = Sensitivity(min(max(self._sensitivity + command.by, -2), 2))
        if isinstance(command, Sensitivity):
            self._sensitivity = command.value
        if isinstance(command, Typed | Verdict | Cecum | Sensitivity):
            # The page gives the moment of a key that waited, and of a mark that is put back.
            self.pipeline.emit(
                replace(command, time_s=command.time_s if 0 < command.time_s < now_s else now_s)
            )
