"""`detect --join`: the files that a recorder cut a procedure into, as one video."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from haustra.errors import HaustraError
from haustra.storage.files import number_order
from haustra.video.images import is_dicom, is_image
from haustra.video.picture import Frame
from haustra.video.sources import Source, open_source
from haustra.video.striding import EVERY_FRAME


def by_folder(inputs: Sequence[Path]) -> tuple[list[tuple[Path, ...]], list[Path]]:
    """The videos of each folder in name order, and the inputs that are no videos."""
    folders, others = defaultdict[Path, list[Path]](list), list[Path]()
    for path in inputs:
        (folders[path.parent.resolve()] if _is_video(path) else others).append(path)
    if not folders:
        raise HaustraError("--join applies to video files, and there are none among the inputs.")
    return [
        tuple(sorted(parts, key=lambda part: number_order(part.name))) for parts in folders.values()
    ], others


def _is_video(path: Path) -> bool:
    """A file that cannot be read is taken to be a part, so that its procedure is said to be partial."""
    with suppress(HaustraError, OSError):
        if not path.is_file() or is_image(path):
            return False
        return not is_dicom(path) or open_source(path).is_video
    return True


class JoinedVideo:
    """Each part starts where the one before it ends."""

    is_video = True

    def __init__(self, parts: Sequence[Path]) -> None:
        self.path, self.damage = parts[0].parent, ""
        self._parts: list[Source | None] = []
        self._errors: list[HaustraError | OSError] = []
        for part in parts:
            try:
                self._parts.append(open_source(part))
            except (HaustraError, OSError) as error:
                self._parts.append(None)
                self._errors.append(error)
        self.parts = [part for part in self._parts if part]
        """Those that could be opened."""
        if not self.parts:
            raise self._errors[0]
        self.rate_hz, self.frame_count = self.parts[-1].rate_hz, sum(part.frame_count for part in self.parts)
        self._first_frames: list[int] = []

    @property
    def duration_s(self) -> float:
        return sum(part.duration_s for part in self.parts)

    def in_part(self, frame: Frame) -> tuple[int, Frame]:
        """For a frame that has been read: its place in `parts`, and the frame with its index there."""
        number = bisect_right(self._first_frames, frame.index) - 1
        return number, replace(frame, index=frame.index - self._first_frames[number])

    def frames(self, threads: int | None = None, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        index, start_s, faults, self._first_frames = 0, 0.0, [], []
        for number, part in enumerate(self._parts, start=1):
            length_s, damage = 0.0, "It cannot be read, so its time is missing."
            if part:
                self._first_frames.append(index)
                its_own = EVERY_FRAME[(wanted.start - index) % wanted.step :: wanted.step]
                try:
                    for frame in part.frames(threads, its_own):
                        yield Frame(index, round(start_s + frame.time_s, 6), frame.picture)
                        index, length_s = index + 1, frame.time_s + 1 / part.rate_hz
                    if damage := part.damage:  # What was lost of it still took its time.
                        length_s = max(length_s, part.duration_s)
                except HaustraError as error:
                    self._errors.append(error)
            start_s += length_s
            faults += [f"Part {number} of {len(self._parts)}: {damage}"] * bool(damage)
        if not index:
            raise self._errors[0]
        self.damage = " ".join(faults)

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        return (frame for frame in self.frames() if frame.time_s >= start_s)
