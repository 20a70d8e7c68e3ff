"""DICOM stills, multi-frame images and embedded video. Only pixels, their layout and frame times are read."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, count
from pathlib import Path

import numpy as np
from pydicom.filereader import read_file_meta_info
from pydicom.uid import UID, JPEGLSTransferSyntaxes, MPEGTransferSyntaxes

from haustra.errors import HaustraError, require_extra
from haustra.storage import limits
from haustra.video.decode import USUAL_RATE_HZ, VideoFile
from haustra.video.dicom_header import DicomHeader, parsing_dicom, read_header
from haustra.video.dicom_pixels import read_pictures
from haustra.video.picture import Frame
from haustra.video.striding import EVERY_FRAME

ITEM_TAG, END_TAG = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"


def is_document(path: Path) -> bool:
    """Whether a DICOM file says that it is something other than an image, such as a report."""
    try:
        with parsing_dicom(path):
            kind = read_file_meta_info(path).get("MediaStorageSOPClassUID")
    except (HaustraError, OSError):  # It fails alone, when it is opened.
        return False
    return isinstance(kind, UID) and kind.type == "SOP Class" and "Image" not in kind.name


def open_dicom(path: Path, fps: float | None = None) -> "DicomFrames | VideoFile":
    """`fps` is for a file of several frames that states no frame time."""
    header = read_header(path)
    if header.syntax not in MPEGTransferSyntaxes:
        return DicomFrames(header, fps)
    items, is_whole = _items(path, header.pixels_at)
    video = VideoFile(path, partial(_Fragments, path, items), header.rate_hz, header.pixel_aspect)
    video.damage = "" if is_whole else "It was cut short."
    return video


class DicomFrames:
    """Several frames are a video only if the file says so. A secondary capture may hold unrelated stills."""

    def __init__(self, header: DicomHeader, fps: float | None) -> None:
        self.path, self.frame_count, self._header = header.path, header.frame_count, header
        self.damage = ""
        rate_hz = header.rate_hz or fps or (USUAL_RATE_HZ if header.is_video_class else None)
        self.is_video, self.rate_hz = rate_hz is not None and self.frame_count > 1, rate_hz or 1.0
        self._times_s = np.cumsum([0, *header.frame_steps_ms]) / 1000
        self.duration_s = self._time_s(self.frame_count - 1) + 1 / self.rate_hz

    def _time_s(self, index: int) -> float:
        listed = min(index, len(self._times_s) - 1)
        return float(self._times_s[listed]) + (index - listed) / self.rate_hz

    def frames(self, threads: int | None = None, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        return self.frames_from(0.0, wanted)

    def frames_from(self, start_s: float, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        start = max(bisect_right(range(self.frame_count), start_s, key=self._time_s) - 1, 0)
        lost = self.frame_count - start
        for index, picture in zip(count(start), read_pictures(self._header, start, wanted)):
            if picture:
                lost -= 1
                time_s, file = (self._time_s(index), "") if self.is_video else (0.0, self.path.name)
                yield Frame(index, time_s, picture, file)
        if lost == self.frame_count:
            if self._header.syntax in JPEGLSTransferSyntaxes:  # It has no wheel for every Python.
                require_extra("jpeg-ls", "jpeg_ls", f"{self.path}: this kind of JPEG-LS")
            raise HaustraError(
                f"{self.path}: its pixels ({self._header.syntax.name}) do not decode. "
                "If it is not damaged, export it again as baseline JPEG, or uncompressed."
            )
        if lost > 0:
            self.damage = (
                f"It is damaged or cut short: {lost} of its {self.frame_count} frames did not decode."
            )


def _items(path: Path, first_at: int) -> tuple[list[tuple[int, int]], bool]:
    """The place and length of each fragment (DICOM PS3.5, A.4), and whether their end mark is there."""
    items, size = list[tuple[int, int]](), path.stat().st_size
    with path.open("rb") as file:
        file.seek(first_at)
        while len(item := file.read(8)) == 8 and item.startswith(ITEM_TAG):
            items.append((file.tell(), min(int.from_bytes(item[4:], "little"), size - file.tell())))
            limits.FRAGMENTS.check(len(items), path)
            file.seek(items[-1][1], io.SEEK_CUR)
    return items[1:], item.startswith(END_TAG)  # The first is the offset table.


class _Fragments(io.RawIOBase):
    """The fragments as one file, read in place: they can be gigabytes."""

    def __init__(self, path: Path, items: list[tuple[int, int]]) -> None:
        self._file, self._items, self._at = path.open("rb"), items, 0
        self._starts = list(accumulate((length for _, length in items), initial=0))

    def close(self) -> None:
        self._file.close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max((0, self._at, self._starts[-1])[whence] + offset, 0)
        return self._at

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        item = bisect_right(self._starts, self._at) - 1
        if item == len(self._items):
            return 0
        self._file.seek(self._items[item][0] + self._at - self._starts[item])
        length = self._file.readinto(memoryview(buffer)[: self._starts[item + 1] - self._at])
        self._at += length
        return length
