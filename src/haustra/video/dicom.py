"""DICOM stills, multi-frame images and embedded video. Only pixels and frame times are read."""

import io
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, iter_pixels
from pydicom.uid import MPEGTransferSyntaxes

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.video.decode import USUAL_RATE_HZ, VideoFile
from haustra.video.picture import Frame, RgbPicture

# pydicom's warnings quote the values of odd tags, which can be a patient's.
warnings.filterwarnings("ignore", module="pydicom")

PIXEL_DATA_HEADER_BYTES = 12
ITEM_TAG = b"\xfe\xff\x00\xe0"


def open_dicom(path: Path) -> "DicomFrames | VideoFile":
    try:
        with path.open("rb") as file:
            header = pydicom.dcmread(file, stop_before_pixels=True)
            pixels_at = file.tell()
        limits.PIXELS.check(header.Rows * header.Columns, path)
        frames = DicomFrames(path, header)
        if header.file_meta.TransferSyntaxUID not in MPEGTransferSyntaxes:
            return frames
    except (HaustraError, PermissionError):
        raise
    except Exception:  # A damaged header fails in any way.
        raise HaustraError(f"{path}: this DICOM file holds no picture, or it is damaged.") from None
    content = _Fragments(path, pixels_at + PIXEL_DATA_HEADER_BYTES)
    video = VideoFile(path, io.BufferedReader(content), frames.stated_rate_hz)
    video.damage = "It was cut short." if content.is_cut else ""
    return video


class DicomFrames:
    def __init__(self, path: Path, header: pydicom.Dataset) -> None:
        self.path, self._header = path, header
        self.damage = ""
        self.frame_count = int(header.get("NumberOfFrames") or 1)
        self.is_video = self.frame_count > 1
        rate_hz = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
        self.stated_rate_hz = 1000 / float(header.FrameTime) if header.get("FrameTime") else rate_hz
        self.rate_hz = float(self.stated_rate_hz or USUAL_RATE_HZ)
        self._times_s = np.cumsum(np.array(header.get("FrameTimeVector") or [], float)) / 1000
        self.duration_s = self._time_s(self.frame_count - 1) + 1 / self.rate_hz

    def _time_s(self, index: int) -> float:
        return float(self._times_s[index]) if index < len(self._times_s) else index / self.rate_hz

    def frames(self, threads: int | None = None) -> Iterator[Frame]:
        count = 0
        with suppress(Exception):  # What was lost is told below, whichever way its decoder failed.
            for pixels in iter_pixels(self.path):
                file = "" if self.is_video else self.path.name
                yield Frame(count, self._time_s(count), RgbPicture(self._rgb(pixels)), file)
                count += 1
        if not count:
            coding = self._header.file_meta.TransferSyntaxUID.name
            raise HaustraError(
                f"{self.path}: its pixels ({coding}) do not decode. Export it as baseline JPEG."
            )
        if count < self.frame_count:
            self.damage = f"It was cut short, at frame {count} of {self.frame_count}."

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        return self.frames()

    def _rgb(self, pixels: np.ndarray) -> np.ndarray:
        bits, colours = self._header.BitsStored, self._header.PhotometricInterpretation
        if colours == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, self._header)
            bits = 8 * pixels.itemsize
        pixels = (np.maximum(pixels, 0) >> max(bits - 8, 0)).astype(np.uint8)
        if pixels.ndim == 2:
            pixels = np.repeat((255 - pixels if colours == "MONOCHROME1" else pixels)[..., None], 3, axis=2)
        return np.ascontiguousarray(pixels)


class _Fragments(io.RawIOBase):
    """Encapsulated pixel data (DICOM PS3.5, A.4) as one file, read in place: it can be gigabytes."""

    def __init__(self, path: Path, first_item_at: int) -> None:
        self._path, self._at = path, 0
        items = []
        with path.open("rb") as file:
            file.seek(first_item_at)
            while len(item := file.read(8)) == 8 and item.startswith(ITEM_TAG):
                items.append((file.tell(), int.from_bytes(item[4:], "little")))
                file.seek(items[-1][1], io.SEEK_CUR)
        self.is_cut = len(item) < 8
        self._items = items[1:]  # The first is the offset table.
        self._starts = list(accumulate((length for _, length in self._items), initial=0))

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
        with self._path.open("rb") as file:
            file.seek(self._items[item][0] + self._at - self._starts[item])
            count = file.readinto(buffer[: self._starts[item + 1] - self._at])
        self._at += count
        return count
