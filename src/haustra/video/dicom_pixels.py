"""A DICOM image's frames, as a viewer shows them.

FFmpeg decodes the JPEG family, for all of which pydicom would need a package under the GPL. pydicom takes
what is uncompressed, and what FFmpeg refuses, such as JPEG-LS with interleaved samples.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import cast

import av
import cv2
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, iter_pixels
from pydicom.pixels.utils import get_j2k_parameters

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.video.dicom_header import DicomHeader, parsing_dicom
from haustra.video.picture import DecodedPicture, Picture, RgbPicture
from haustra.video.striding import SKIPPED

PROGRESSIVE_JPEG = ("1.2.840.10008.1.2.4.53", "1.2.840.10008.1.2.4.55")  # Retired, but still in archives.
CODECS = (
    dict.fromkeys([*uid.JPEGTransferSyntaxes, *PROGRESSIVE_JPEG], "mjpeg")
    | dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls")
    | dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2000")
)
END_OF_IMAGE = b"\xff\xd9"
JPEG_COLOUR_MARKERS = re.compile(rb"\xff\xe0..JFIF|\xff\xee..Adobe", re.DOTALL)


def read_pictures(header: DicomHeader, start: int, wanted: range) -> Iterator[Picture | None]:
    """The frames from `start` on, with None for one that does not decode. They end where the file does."""

    def until_damage(pictures: Iterator[Picture | None]) -> Iterator[Picture | None]:
        with suppress(HaustraError), parsing_dicom(header.path):
            yield from pictures

    pictures = until_damage(_by_ffmpeg(header, start, wanted) if header.syntax in CODECS else iter(()))
    if not (first := next(pictures, None)):
        others = until_damage(_by_pydicom(header, start))
        if first := next(others, None):
            pictures = others
    yield first
    yield from pictures


def _by_pydicom(header: DicomHeader, start: int) -> Iterator[Picture | None]:
    source: object = header.path
    if header.syntax == uid.DeflatedExplicitVRLittleEndian or not header.dataset.file_meta:
        source = whole = pydicom.dcmread(header.path, force=True)  # These cannot be read in place.
        whole.file_meta.TransferSyntaxUID = header.syntax
    indices = range(start, header.frame_count) if start else None
    for pixels in iter_pixels(source, indices=indices):  # type: ignore[arg-type]
        yield _displayed(pixels, header, header.bits, is_ybr=header.colours.startswith("YBR_PARTIAL"))


def _by_ffmpeg(header: DicomHeader, start: int, wanted: range) -> Iterator[Picture | None]:
    with header.path.open("rb") as file:
        file.seek(header.pixels_at)
        numbered = enumerate(generate_frames(file, number_of_frames=header.frame_count))
        for index, coded in islice(numbered, start, None):
            if index > start and index not in wanted:  # The first tells whether FFmpeg takes this kind.
                yield SKIPPED
                continue
            frame = _decoded(coded, CODECS[header.syntax])
            yield _from_frame(frame, coded, header) if frame else None


def _decoded(coded: bytes, codec: str) -> av.VideoFrame | None:
    decoder = av.CodecContext.create(codec, "r")
    # Without `explode`, what FFmpeg cannot decode comes out as noise.
    decoder.options = {"max_pixels": str(limits.PIXELS.most), "err_detect": "explode"}
    with suppress(av.FFmpegError):
        for frame in decoder.decode(av.Packet(coded)) if END_OF_IMAGE in coded[-16:] else ():
            return cast(av.VideoFrame, frame)
    return None


def _from_frame(frame: av.VideoFrame, coded: bytes, header: DicomHeader) -> Picture | None:
    """A JPEG's own markers say what its components are. Without them, the header does."""
    name = frame.format.name
    if name == "yuvj444p" and header.colours == "RGB" and not JPEG_COLOUR_MARKERS.search(coded[:1024]):
        return _displayed(frame.to_ndarray().transpose(1, 2, 0), header, 8)
    if name.startswith("yuv"):
        return DecodedPicture(frame, header.pixel_aspect)
    is_grey, is_deep = len(frame.format.components) == 1, frame.format.components[0].bits > 8
    samples = frame.to_ndarray(format=[["rgb24", "rgb48le"], ["gray", "gray16le"]][is_grey][is_deep])
    bits = min(_precision(coded, frame) or header.bits, 8 * samples.itemsize)
    pixels: np.ndarray = samples.astype(np.int32) >> (
        8 * samples.itemsize - bits
    )  # FFmpeg fills the high bits first.
    bits = min(bits, header.bits)
    if header.is_signed:
        is_offset = header.syntax in uid.JPEG2000TransferSyntaxes
        pixels = (pixels if is_offset else (pixels + 2 ** (bits - 1)) % 2**bits) - 2 ** (bits - 1)
    is_lossy_jpeg = header.syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, *PROGRESSIVE_JPEG)
    return _displayed(
        pixels, header, bits, is_ybr=header.colours.startswith("YBR_FULL") and not is_lossy_jpeg
    )


def _precision(coded: bytes, frame: av.VideoFrame) -> int:
    """The bits a sample in the code stream, which may be more than the header's. 0 if they are not found."""
    size = re.escape(struct.pack(">HH", frame.height % 2**16, frame.width % 2**16))
    start_of_frame = re.search(rb"\xff[\xc0-\xc3\xf7]..(.)" + size, coded, re.DOTALL)
    return start_of_frame[1][0] if start_of_frame else int(get_j2k_parameters(coded).get("precision", 0))


def _displayed(pixels: np.ndarray, header: DicomHeader, bits: int, is_ybr: bool = False) -> Picture | None:
    if pixels.shape[2:] not in ((), (3,)):
        return None
    black, white = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if header.is_signed else (0, 2**bits - 1)
    if pixels.ndim == 2 and header.colours == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header.dataset)[..., :3]
        black, white = 0, 255 if pixels.max() < 256 else 65535  # Some tables hold 8 bits in 16.
    elif pixels.ndim == 2:
        black, white = (header.window or (black, white))[:: -1 if header.colours == "MONOCHROME1" else 1]
    if (black, white) != (0, 255) or pixels.dtype != np.uint8:
        pixels = np.rint((pixels - np.float32(black)) * (255 / (white - black or 1))).clip(0, 255)
    rgb = np.ascontiguousarray(np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels, np.uint8)
    if is_ybr:
        frame = av.VideoFrame.from_ndarray(
            rgb.transpose(2, 0, 1), "yuv444p" if "PARTIAL" in header.colours else "yuvj444p"
        )
        return DecodedPicture(frame, header.pixel_aspect)
    return RgbPicture(cv2.resize(rgb, (max(round(rgb.shape[1] * header.pixel_aspect), 1), rgb.shape[0])))
