"""What a label file says of one image, and how that is fitted to the image itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from haustra.errors import HaustraError
from haustra.labels.patients import dicom_patient
from haustra.labels.types import MERGED_CLASS, Fault, LabelledImage
from haustra.video.images import image_size, is_dicom

LEAST_INSIDE = 0.25  # With less of itself in the image, a box does not merely overhang.
SAME_SHAPE = 0.02  # Aspect ratios of an image and of its scaled copy differ by rounding only.
MIRRORED_AXES = {5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}  # After x and y swap, by EXIF orientation.


class NotLabelsError(HaustraError):
    """The file is sound, but it is of some other kind."""


@dataclass(frozen=True, slots=True)
class Box:
    xyxy: Sequence[float]
    name: str = MERGED_CLASS
    polyp_id: str = ""


@dataclass(slots=True)
class ImageAnnotation:
    file: Path
    names: tuple[str, ...]
    """What the image may be called, likeliest first."""
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    """Of the image that the boxes were drawn on, if the file tells."""
    normalized: bool = False
    group: str = ""
    sequence: str = ""
    frame: int = 0
    centre: str = ""
    image_id: str = ""


def around(points: Sequence[float]) -> list[float]:
    """The box round a polygon, given as x, y, x, y and so on."""
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def from_centre(x: float, y: float, width: float, height: float) -> list[float]:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def from_corner(x: float, y: float, width: float, height: float) -> list[float]:
    return [x, y, x + width, y + height]


def fitted(annotation: ImageAnnotation, image_file: Path) -> LabelledImage | Fault:
    """The annotation in its image's pixels as displayed, or why it does not fit."""
    try:
        size = image_size(image_file)
        group = annotation.group or dicom_patient(image_file, is_still=True)
    except (HaustraError, OSError) as error:
        return Fault.of(image_file, error)
    drawn = np.array([box.xyxy for box in annotation.boxes], float).reshape(-1, 4)
    shape = (1.0, 1.0) if annotation.normalized else annotation.size or size
    for box in annotation.boxes:
        if problem := _flaw(box.xyxy, shape, 0 if annotation.normalized else 1):
            corners = ", ".join(f"{value:g}" for value in box.xyxy)
            return Fault(
                annotation.file, f"the box ({corners}) on {image_file.name} {problem}.", "Draw it again."
            )
    xyxy = drawn.clip(0, shape * 2)
    if shape != size and len(xyxy):
        fractions = xyxy / (shape * 2)
        if not annotation.normalized and not _same_shape(shape, size):
            mirrored = _same_shape(shape[::-1], size) and MIRRORED_AXES.get(_orientation(image_file))
            if not mirrored:
                problem = "it labels {} as {:g} × {:g} pixels, but the image has {} × {}."
                remedy = "Use the image that was labelled: this one is cropped or turned."
                return Fault(annotation.file, problem.format(image_file.name, *shape, *size), remedy)
            turned = np.abs(mirrored - fractions.reshape(-1, 2, 2)[..., ::-1])
            fractions = np.sort(turned, axis=1).reshape(-1, 4)
        xyxy = fractions * (size * 2)
    ids = tuple(box.polyp_id for box in annotation.boxes)
    classes = tuple(box.name for box in annotation.boxes)
    return LabelledImage(
        image_file,
        size,
        xyxy,
        classes,
        group,
        annotation.sequence,
        annotation.frame,
        annotation.centre,
        ids * any(ids),
        annotation.image_id,
    )


def _flaw(xyxy: Sequence[float], shape: tuple[float, float], pixel: float) -> str:
    left, top, right, bottom = xyxy
    width, height = right - left, bottom - top
    if width < 0 or height < 0:
        return "has swapped corners"
    if not width * height > 0 or max(width, height) < pixel:
        return "has no area"
    inside = max(min(right, shape[0]) - max(left, 0), 0) * max(min(bottom, shape[1]) - max(top, 0), 0)
    return "" if inside >= LEAST_INSIDE * width * height else "lies outside the image"


def _same_shape(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < SAME_SHAPE


def _orientation(image_file: Path) -> int:
    if is_dicom(image_file):
        return 1
    with Image.open(image_file) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
