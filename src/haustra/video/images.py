"""Stills, upright and as RGB bytes, whatever their mode."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from haustra.errors import FileError, HaustraError
from haustra.storage import limits
from haustra.storage.files import existing, number_order
from haustra.video.parsing import parsing
from haustra.video.picture import WHOLE

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", *TIFF_SUFFIXES, ".bmp", ".jfif", ".webp", ".jp2", ".ppm")
# Under any of those suffixes. Pillow has dozens more, and runs another program for one of them.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "PPM", "GIF")
DICOM_SUFFIXES = (".dcm", ".dicom")
THUMBNAIL = 1  # TIFF's subfile type for a smaller copy of another page.

# CVC-ClinicDB's TIFFs hold red, green and blue, but are tagged as grey. Pillow has no mode for that.
for _order, _extra_samples in product((TiffImagePlugin.II, TiffImagePlugin.MM), ((), (0, 0))):
    TiffImagePlugin.OPEN_INFO.setdefault((_order, 1, (1,), 1, (8, 8, 8), _extra_samples), ("RGB", "RGB"))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def is_dicom(path: Path) -> bool:
    """By its content: archives give DICOM files any name."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        start = file.read(132)
    lacks_preamble = path.suffix.lower() in DICOM_SUFFIXES and start[:2] in (b"\2\0", b"\x08\0", b"\0\x08")
    return start[128:] == b"DICM" or lacks_preamble


def images_in(folder: Path) -> list[Path]:
    return sorted(filter(is_image, folder.iterdir()), key=lambda path: number_order(path.name))


def _damaged(path: Path) -> FileError:
    return FileError(path, "this is not an image, or it is damaged.", "Export it again.")


@contextmanager
def _opened(path: Path, page: int = 0) -> Iterator[ImageFile.ImageFile]:
    with parsing(_damaged(path), "PIL"), existing(path).open("rb") as file:
        try:
            image = Image.open(file, formats=FORMATS)
        except Image.DecompressionBombError:
            raise FileError(path, f"it is over the limit of {limits.PIXELS.most:,} pixels.") from None
        if page:
            image.seek(page)
        limits.PIXELS.check(image.width * image.height, path)
        yield image


def pages_of(path: Path) -> list[int]:
    """The pages to read: of a TIFF, all but its thumbnails. A damaged page is listed, to fail later."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return [0]
    pages, page = [], 0
    try:
        with _opened(path) as image:
            while isinstance(image, TiffImagePlugin.TiffImageFile):
                pages += [] if image.tag_v2.get(ExifTags.Base.NewSubfileType) == THUMBNAIL else [page]
                try:
                    image.seek(page := page + 1)
                except EOFError:
                    break
    except (HaustraError, OSError):
        pages.append(page)
    return pages or [0]


def pages_in(files: Iterable[Path]) -> list[tuple[Path, int]]:
    """A file and a page for each frame."""
    return [(file, page) for file in files for page in pages_of(file)]


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as displayed, from the header alone."""
    if is_dicom(path):
        return _dicom_still(path).shape[1::-1]
    with _opened(path) as image:
        return image.size[::-1] if _on_its_side(image) else image.size


def _on_its_side(image: Image.Image) -> bool:
    # Pillow's TIFF reader reports the upright size already.
    return image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def read_image(path: Path, page: int = 0) -> np.ndarray:
    """A still, or one page of a TIFF, as (height, width, 3) RGB bytes. Raises `HaustraError`."""
    if is_dicom(path):
        return _dicom_still(path)
    with _opened(path, page) as image:
        if (
            image.mode == "RGB"
            and not page
            and any(re.search(";16[BLN]", str(tile.args)) for tile in image.tile)
        ):
            # Of 16-bit colour, Pillow keeps only the high byte.
            deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
            if deep is None:
                raise _damaged(path)
            return _to_bytes(deep)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return np.repeat(_to_bytes(np.asarray(image))[..., None], 3, axis=2)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _dicom_still(path: Path) -> np.ndarray:
    from haustra.video.dicom import open_dicom

    picture = next(open_dicom(path).frames()).picture
    return picture.view(WHOLE, picture.size)


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Scale deep pixels to 0-255 by the bits in use: 10 and 12 bits are often stored in 16."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0)
        values = np.rint(values * 255) if values.max() <= 1 else values
    bits = max(int(values.max()).bit_length(), 8)
    return (np.maximum(values, 0) / 2 ** (bits - 8)).astype(np.uint8)
