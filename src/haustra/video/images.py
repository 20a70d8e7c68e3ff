"""Stills, upright and as RGB bytes, whatever their mode."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.storage.files import existing, number_order
from haustra.video.picture import WHOLE

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def is_dicom(path: Path) -> bool:
    """By its content: archives give DICOM files any name."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def images_in(folder: Path) -> list[Path]:
    return sorted(filter(is_image, folder.iterdir()), key=lambda path: number_order(path.name))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(existing(path)) as image:
            limits.PIXELS.check(image.width * image.height, path)
            yield image
    except Image.DecompressionBombError:
        raise HaustraError(f"{path}: it is over the limit of {limits.PIXELS.most:,} pixels.") from None
    except PermissionError:
        raise
    except (OSError, ValueError, SyntaxError):
        raise HaustraError(f"{path}: this is not an image, or it is damaged. Export it again.") from None


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as displayed, from the header alone."""
    if is_dicom(path):
        return _dicom_still(path).shape[1::-1]
    with _opened(path) as image:
        return image.size[::-1] if _on_its_side(image) else image.size


def _on_its_side(image: Image.Image) -> bool:
    # Pillow's TIFF reader reports the upright size already.
    return image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def read_image(path: Path) -> np.ndarray:
    if is_dicom(path):
        return _dicom_still(path)
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return np.repeat(_to_bytes(np.asarray(image))[..., None], 3, axis=2)
        return np.asarray(image.convert("RGB"))


def _dicom_still(path: Path) -> np.ndarray:
    from haustra.video.dicom import open_dicom

    picture = next(open_dicom(path).frames()).picture
    return picture.view(WHOLE, picture.size)


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Scale deep pixels to 0-255 by the bits in use: 10 and 12 bits are often stored in 16."""
    bits = max(int(values.max()).bit_length(), 8)
    return (np.maximum(values, 0) / 2 ** (bits - 8)).astype(np.uint8)
