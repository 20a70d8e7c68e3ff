"""A procedure's saved form: a folder that only grows, and opens wherever it was cut off."""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from haustra.errors import HaustraError, one_line
from haustra.progress import log
from haustra.storage.formats import Format
from haustra.video.privacy import CANVAS
from haustra.video.writer import writing_video

FORMAT = Format("haustra-procedure", 1)
EVENTS, VIDEO, COLON = "events.jsonl", "video.mp4", "colon.safetensors"
VIDEO_RATE_HZ = 30

Event = dict[str, Any]
"""Each has its `kind`, and `t`, in seconds on the procedure's one clock."""


def new_folder(out: Path, name: str) -> Path:
    """A folder that did not exist, which only its owner can enter."""
    out.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := out / f"{name}-{number}").mkdir(mode=0o700)
            break
    return folder


def keep_private(folder: Path) -> None:
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)


class EventLog:
    """Unbuffered, so a kill loses nothing. After a failed write it stops, and `fault` says why."""

    def __init__(self, path: Path, header: Mapping[str, Any]) -> None:
        self._file = open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        self._lock = threading.Lock()
        self.fault = ""
        # An earlier writer may have been cut off in mid-line.
        self._file.write(b"\n" if self._file.tell() else json.dumps(FORMAT.stamp(header)).encode() + b"\n")

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A full disk must not end the examination."""
        try:
            yield
        except OSError as error:
            if not self.fault:
                log.error("Recording has stopped: %s", one_line(error))
            self.fault = error.strerror or "a write failed"

    def append(self, event: Event) -> None:
        line = json.dumps(event, separators=(",", ":")).encode() + b"\n"
        with self._lock, self.guarded():
            while line and not self.fault:
                line = line[self._file.write(line) :]

    def sync(self) -> None:
        with self.guarded():
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def read_events(path: Path) -> tuple[dict[str, Any], Iterator[Event]]:
    """The header and the events. A line that was cut off is passed over."""

    def lines() -> Iterator[Event]:
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    yield json.loads(line)

    events = lines()
    if (header := next(events, None)) is None:
        raise HaustraError(f"{path}: the procedure was stopped before anything was recorded.")
    return FORMAT.check(header, path), events


class Record(EventLog):
    def __init__(self, folder: Path, header: Mapping[str, Any]) -> None:
        super().__init__(folder / EVENTS, header)
        self.folder = folder
        self._files = ExitStack()
        if header["video"]:
            (folder / VIDEO).touch(mode=0o600)
            self._write = self._files.enter_context(
                writing_video(folder / VIDEO, CANVAS, VIDEO_RATE_HZ, live=True)
            )
            self.add_picture(np.zeros((*CANVAS[::-1], 3), np.uint8), 0.0)  # It starts the video's clock at 0.

    def add_picture(self, rgb: np.ndarray, time_s: float) -> None:
        if not self.fault:
            with self.guarded():
                self._write(rgb, time_s)

    def sync(self) -> None:
        """Against a power cut; a kill needs none."""
        super().sync()
        with self.guarded(), suppress(FileNotFoundError), (self.folder / VIDEO).open("rb+") as file:
            os.fsync(file.fileno())

    def close(self) -> None:
        with self.guarded():
            self._files.close()
        super().close()
