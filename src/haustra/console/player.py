"""A record's video and its clock: seek, pause, step and loop."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from haustra.console.commands import Play

SLACK_S = 5e-4  # Times are stored rounded.
DECODE_ON_S = 1.0  # To a time that is farther ahead, a seek is quicker.


class Player:
    """It keeps the file open, since a long one opens slowly. Any thread may call it."""

    def __init__(self, video: Path | None, length_s: float) -> None:
        self._path, self._length_s, self._lock = video, length_s, threading.RLock()
        self._clock: tuple[float, float | None, tuple[float, ...]] = 0.0, None, ()
        """Where it started, when it did unless it is paused, and the loop."""
        self._file: InputContainer | None = None
        self.reopen()

    def reopen(self) -> None:
        with self._lock:
            self.close()
            self._frames: Iterator[av.VideoFrame] = iter(())
            self._frame: av.VideoFrame | None = None
            self._next: av.VideoFrame | None = None
            with suppress(av.FFmpegError):  # A record cut off in its first second has no image.
                self._file = av.open(str(self._path.absolute()), "r", "mp4") if self._path else None

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file = None

    @property
    def has_video(self) -> bool:
        return self._file is not None

    @property
    def now_s(self) -> float:
        from_s, since, loop = self._clock
        if since is None:
            return from_s
        now_s = from_s + time.monotonic() - since
        if loop and loop[0] < (end_s := min(loop[1], self._length_s)) and from_s <= end_s < now_s:
            return loop[0] + (now_s - end_s) % (end_s - loop[0])
        return min(now_s, self._length_s)

    @property
    def is_playing(self) -> bool:
        return self._clock[1] is not None and self.now_s < self._length_s

    @property
    def is_looping(self) -> bool:
        return bool(self._clock[2])

    def play(self, command: Play) -> None:
        at_s = (self.now_s if command.at_s is None else command.at_s) + command.by_s
        is_playing = self.is_playing if command.playing is None else command.playing
        if command.playing and at_s >= self._length_s:
            at_s = 0.0
        loop = self._clock[2] if command.loop_s is None else command.loop_s
        self._clock = min(max(at_s, 0), self._length_s), time.monotonic() if is_playing else None, loop

    def step(self, by: int) -> None:
        with self._lock:
            at_s = self.frame_time(self.now_s)
            if at_s is not None:
                at_s = _time_s(self._next or self._frame) if by > 0 else self.frame_time(at_s - 2 * SLACK_S)
                self.play(Play(at_s, playing=False))

    def frame_time(self, time_s: float) -> float | None:
        """Of the frame that shows at that time; None without a video."""
        with self._lock:
            if not self._file:
                return None
            if not self._frame or not -SLACK_S <= time_s - _time_s(self._frame) < DECODE_ON_S:
                is_in_a_gap = self._frame and _time_s(self._frame) < time_s < _time_s(self._next)
                if not is_in_a_gap:
                    self._frames = self._from(self._file, time_s + SLACK_S)
                    self._frame, self._next = next(self._frames, None), next(self._frames, None)
            while _time_s(self._next) <= time_s + SLACK_S:
                self._frame, self._next = self._next, next(self._frames, None)
            return _time_s(self._frame) if self._frame else None

    def image(self, time_s: float) -> tuple[float, np.ndarray] | None:
        """That frame's time, and its RGB bytes."""
        with self._lock:
            at_s = self.frame_time(time_s)
            return (
                (at_s, self._frame.to_ndarray(format="rgb24")) if self._frame and at_s is not None else None
            )

    def _from(self, file: InputContainer, time_s: float) -> Iterator[av.VideoFrame]:
        stream = file.streams.video[0]
        with suppress(av.FFmpegError):  # A kill leaves half a picture at the end.
            file.seek(int(max(time_s, 0) / (stream.time_base or 1)), stream=stream)
            yield from file.decode(stream)


def _time_s(frame: av.VideoFrame | None) -> float:
    return (frame.time or 0.0) if frame else math.inf
