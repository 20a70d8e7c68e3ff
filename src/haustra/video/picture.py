"""Pictures that are cropped and scaled first, and turned into RGB last: pixels cost more than the network."""

import math
import os
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from haustra.errors import HaustraError
from haustra.storage.files import StrPath

Region = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture as displayed."""

WHOLE: Region = (0.0, 0.0, 1.0, 1.0)

PLANAR_8_BIT = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}
PLANAR_10_BIT = {f"yuv{chroma}p10le" for chroma in (420, 422, 444)}
FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG.
BT601 = (0.299, 0.114)  # Weights of red and blue in luma; FFmpeg's reading of untagged video.
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # BT.709 and BT.2020, by AVColorSpace.


class Picture(Protocol):
    """A decoded image that is cropped and scaled before it is turned into RGB."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""

    def view(self, region: Region, size: tuple[int, int], bilinear: bool = False) -> np.ndarray:
        """A region, scaled to `size` (width, height), as RGB bytes. `bilinear` aliases, as OpenCV does."""


ImageLike = np.ndarray | Image.Image | StrPath
"""(height, width, 3) RGB bytes, a PIL image, or an image file's path."""


@dataclass(frozen=True, slots=True, init=False)
class Frame:
    """One image of a video, with its time.

    Args:
        index: Its number, from 0.
        time_s: Seconds from the video's start.
        picture: RGB bytes of shape (height, width, 3), which are copied; a PIL image; or an image's path.
        file: The image file's name, where the frame came from one.

    Raises:
        HaustraError: If `picture` is none of those.
    """

    index: int
    time_s: float
    picture: Picture
    file: str

    def __init__(self, index: int, time_s: float, picture: Picture | ImageLike, file: str = "") -> None:
        lazy = picture if hasattr(picture, "view") and not isinstance(picture, np.ndarray) else None
        values = index, time_s, lazy or RgbPicture(_as_rgb(picture)), file
        for name, value in zip(self.__slots__, values, strict=True):
            object.__setattr__(self, name, value)

    @property
    def rgb(self) -> np.ndarray:
        """The whole image as displayed, not redacted: (height, width, 3) bytes."""
        return self.picture.view(WHOLE, self.picture.size)


def _as_rgb(image: object) -> np.ndarray:
    if isinstance(image, str | os.PathLike):
        from haustra.video.images import read_image  # It imports this module.

        return read_image(Path(image))
    if isinstance(image, Image.Image):
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    if isinstance(image, np.ndarray) and image.shape[2:] == (3,) and image.dtype == np.uint8 and image.size:
        return image.copy()  # A capture loop may fill the same array again.
    found = f"{image.shape} {image.dtype}" if isinstance(image, np.ndarray) else type(image).__name__
    raise HaustraError(f"Expected (height, width, 3) RGB uint8, a PIL image or a path, found {found}.")


@dataclass(frozen=True, slots=True)
class RgbPicture:
    rgb: np.ndarray

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def view(self, region: Region, size: tuple[int, int], bilinear: bool = False) -> np.ndarray:
        return scaled(cropped(self.rgb, region), size, bilinear)


class DecodedPicture:
    """A decoder's picture, shown as a player shows it: rotated, with square pixels, deinterlaced."""

    def __init__(self, frame: av.VideoFrame, pixel_aspect: float = 1.0) -> None:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        self._turns, self._is_mirrored = round(math.atan2(-b, a) / (math.pi / 2)) % 4, a * d < b * c
        self._row_step = 2 if frame.interlaced_frame else 1  # One field has no combing, and adds no delay.
        size = (round(frame.width * pixel_aspect), frame.height)
        self.size = size[::-1] if self._turns % 2 else size
        self._frame = frame
        self._planes: list[np.ndarray] = []

    def view(self, region: Region, size: tuple[int, int], bilinear: bool = False) -> np.ndarray:
        if not self._planes:
            self._unpack()
        for _ in range(self._turns):
            left, top, right, bottom = region
            region, size = (1 - bottom, left, 1 - top, right), size[::-1]
        yuv = cv2.merge([scaled(cropped(plane, region), size, bilinear) for plane in self._planes])
        if yuv.itemsize > 1:
            yuv = cv2.convertScaleAbs(yuv, alpha=1 / 4)
        return np.ascontiguousarray(np.rot90(cv2.transform(yuv, self._rgb_from_yuv), self._turns))

    def _unpack(self) -> None:
        frame = self._frame
        if frame.format.is_rgb or frame.format.has_palette:
            frame = frame.reformat(format="yuv444p", dst_colorspace="ITU601", dst_color_range="JPEG")
        elif frame.format.name not in PLANAR_8_BIT | PLANAR_10_BIT:
            frame = frame.reformat(format="yuv422p")  # It keeps the two fields' colours apart.
        full_range = frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")
        self._rgb_from_yuv = _rgb_from_yuv(*LUMA_WEIGHTS.get(frame.colorspace, BT601), full_range)
        sample = np.dtype("<u2" if frame.format.name in PLANAR_10_BIT else "u1")
        self._planes = [
            np.ndarray(
                (plane.height, plane.width), sample, memoryview(plane), 0, (plane.line_size, sample.itemsize)
            )[:: self._row_step][:: -1 if self._is_mirrored else 1]
            for plane in frame.planes
        ]


@cache
def _rgb_from_yuv(red: float, blue: float, full_range: bool) -> np.ndarray:
    """The (3, 4) affine map of ITU-R BT.601, .709 or .2020."""
    luma = np.array([red, 1 - red - blue, blue])
    yuv_from_rgb = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    black, spans = (0, [255, 255, 255]) if full_range else (16, [219, 224, 224])
    linear = np.linalg.inv(yuv_from_rgb) * 255 / spans
    return np.column_stack([linear, -linear @ [black, 128, 128]]).astype(np.float32)


def in_pixels(region: Region, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Whole ones, and at least one."""
    width, height = size
    left, top = min(round(region[0] * width), width - 1), min(round(region[1] * height), height - 1)
    right, bottom = max(round(region[2] * width), left + 1), max(round(region[3] * height), top + 1)
    return left, top, right, bottom


def cropped(image: np.ndarray, region: Region) -> np.ndarray:
    left, top, right, bottom = in_pixels(region, (image.shape[1], image.shape[0]))
    return image[top:bottom, left:right]


def scaled(image: np.ndarray, size: tuple[int, int], bilinear: bool = False) -> np.ndarray:
    """Resize with little aliasing: halving by area is ten times as fast as any other factor."""
    while not bilinear and image.shape[1] >= 2.5 * size[0] and image.shape[0] >= 2.5 * size[1]:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size)


def fitted(size: tuple[float, float], longest: int) -> tuple[int, int]:
    """`size`, shrunk if need be so that neither side is over `longest`."""
    scale = min(1.0, longest / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
