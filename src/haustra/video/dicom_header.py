"""What a DICOM file says about its pixels and their times, as checked values."""

import warnings
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

from haustra.errors import FileError
from haustra.storage import limits
from haustra.video.parsing import parsing

# pydicom's warnings quote the values of odd tags, which can be a patient's.
warnings.filterwarnings("ignore", module="pydicom")

VIDEO_CLASSES = (
    uid.VideoEndoscopicImageStorage,
    uid.VideoMicroscopicImageStorage,
    uid.VideoPhotographicImageStorage,
)
RATES_HZ = (1e-3, 1e3)  # A rate outside these is a placeholder, as is a pixel aspect outside the next.
PIXEL_ASPECTS = (0.2, 5.0)


@dataclass(frozen=True)
class DicomHeader:
    path: Path
    dataset: pydicom.Dataset
    syntax: uid.UID
    pixels_at: int
    """The offset of the first item of compressed pixel data."""
    size: tuple[int, int]
    frame_count: int
    colours: str
    """The photometric interpretation."""
    bits: int
    is_signed: bool
    pixel_aspect: float
    """A pixel's width over its height."""
    is_video_class: bool
    rate_hz: float | None
    frame_steps_ms: list[float]
    """From each frame to the next, if the file lists them."""
    window: tuple[float, float] | None
    """The stored values that a viewer shows as black and as white."""


def parsing_dicom(path: Path) -> AbstractContextManager[None]:
    return parsing(FileError(path, "this DICOM file is damaged.", "Export it again."), "pydicom")


def read_header(path: Path) -> DicomHeader:
    with parsing_dicom(path), path.open("rb") as file:
        dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        pixels_at = file.tell() + (12 if file.read(6)[4:].isalpha() else 8)  # With its VR stated, or not.

        def numbers(keyword: str) -> list[float]:
            """None, if the tag is missing, empty or not numeric."""
            value = dataset.get(keyword)
            with suppress(ValueError, TypeError):
                if np.isfinite(found := np.array(value, float, ndmin=1)).all():
                    return found.tolist()
            return []

        def number(keyword: str, default: float = 0) -> float:
            return (numbers(keyword) or [0])[0] or default

        size, bits = (int(number("Columns")), int(number("Rows"))), int(number("BitsStored", 8))
        if min(size) < 1 or not 1 <= bits <= 32:
            raise FileError(path, "this DICOM file holds no picture, or it is damaged.")
        heights_and_widths = (numbers(keyword) for keyword in ("PixelAspectRatio", "PixelSpacing"))
        aspects = [pair[1] / pair[0] for pair in heights_and_widths if len(pair) == 2 and pair[0]]
        pixel_aspect = _first_within(aspects, PIXEL_ASPECTS) or 1.0
        limits.PIXELS.check(size[0] * size[1] * max(pixel_aspect, 1), path)

        steps_ms = numbers("FrameTimeVector")[1:]
        steps_ms = steps_ms if steps_ms and min(steps_ms) > 0 else []
        frame_ms = sum(steps_ms) / len(steps_ms) if steps_ms else number("FrameTime", np.inf)
        rates_hz = [1000 / frame_ms, number("CineRate"), number("RecommendedDisplayFrameRate")]

        # PS3.3, C.11.1 and C.11.2.1.2.
        centre, reach = number("WindowCenter") - 0.5, (number("WindowWidth") - 1) / 2
        slope, intercept = number("RescaleSlope", 1), number("RescaleIntercept")
        window = (centre - reach - intercept) / slope, (centre + reach - intercept) / slope
        return DicomHeader(
            path,
            dataset,
            uid.UID(str(dataset.file_meta.get("TransferSyntaxUID") or _plain_syntax(dataset))),
            pixels_at,
            size,
            int(np.clip(number("NumberOfFrames"), 1, 2**31)),
            str(dataset.get("PhotometricInterpretation")).strip(),
            bits,
            number("PixelRepresentation") == 1,
            pixel_aspect,
            dataset.get("SOPClassUID") in VIDEO_CLASSES,
            _first_within(rates_hz, RATES_HZ),
            steps_ms,
            window if reach > 0 else None,
        )


def _first_within(values: list[float], ends: tuple[float, float]) -> float | None:
    return next((value for value in values if ends[0] <= value <= ends[1]), None)


def _plain_syntax(dataset: pydicom.Dataset) -> str:
    """Of a file without the preamble and meta information, as some older archives store them."""
    is_implicit, is_little_endian = dataset.original_encoding
    if is_implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
