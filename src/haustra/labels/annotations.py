"""What a label file says of one image, and how that is fitted to the image itself."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from haustra.errors import FileError, HaustraError
from haustra.labels.patients import dicom_patient
from haustra.labels.types import MERGED_CLASS, CocoRecord, Fault, LabelledImage
from haustra.video.images import image_size, is_dicom

LEAST_INSIDE = 0.25  # With less of itself in the image, a box does not merely overhang.
SAME_SHAPE = 0.02  # Aspect ratios of an image and of its scaled copy differ by rounding only.
MIRRORED_AXES = {5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}  # After x and y swap, by EXIF orientation.

Size = tuple[float, float]


class NotLabelsError(FileError):
    """The file is sound, but it is of some other kind."""


@dataclass(frozen=True, slots=True)
class Box:
    xyxy: Sequence[float]
    """Empty for a point, a line or a tag, which is a fault only if it marks a polyp."""
    name: str = MERGED_CLASS
    polyp_id: str = ""
    is_crowd: bool = False
    place: str = ""
    """Where in the file, such as `row 14`."""


@dataclass(slots=True)
class ImageAnnotation:
    file: Path
    names: tuple[str, ...]
    """What the image may be called, likeliest first."""
    boxes: list[Box] = field(default_factory=list)
    size: Size | None = None
    """Of the image that the boxes were drawn on, if the file tells."""
    normalized: bool = False
    """Whether the boxes are in fractions of the image's sides."""
    group: str = ""
    sequence: str = ""
    frame: int = 0
    centre: str = ""
    coco_id: int | str | None = None
    categories: Mapping[int | str, str] | None = None
    """The file's numbered classes."""
    errors: tuple[FileError, ...] = ()
    """Its rows or lines that could not be read."""


def around(points: Sequence[float]) -> list[float]:
    """The box round a polygon, given as x, y, x, y and so on."""
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def from_centre(x: float, y: float, width: float, height: float) -> list[float]:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def from_corner(x: float, y: float, width: float, height: float) -> list[float]:
    return [x, y, x + width, y + height]


def around_turned(xyxy: Sequence[float], pivot: Sequence[float], degrees: float) -> list[float]:
    """The box round a rectangle that is turned clockwise about `pivot`."""
    if not degrees:
        return list(xyxy)
    centre, turn = complex(*pivot), complex(math.cos(angle := math.radians(degrees)), math.sin(angle))
    corners = [(complex(x, y) - centre) * turn + centre for x in xyxy[::2] for y in xyxy[1::2]]
    return around([value for corner in corners for value in (corner.real, corner.imag)])


def around_ellipse(x: float, y: float, across: float, down: float, degrees: float) -> list[float]:
    cos, sin = math.cos(angle := math.radians(degrees)), math.sin(angle)
    return from_centre(
        x, y, 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos)
    )


def fitted(
    annotation: ImageAnnotation, image_file: Path, is_there: bool = True
) -> LabelledImage | list[Fault]:
    """The annotation in its image's pixels as displayed, or each reason why it does not fit.

    If the image is not there, the size that the annotation states is believed.
    """
    try:
        width, height = image_size(image_file) if is_there else map(math.ceil, annotation.size or ())
        group = annotation.group or dicom_patient(image_file, is_still=True)
    except (HaustraError, OSError) as error:
        return [Fault.of(image_file, error)]
    size, boxes = (width, height), annotation.boxes
    shape = (1.0, 1.0) if annotation.normalized else annotation.size or size
    faults = []
    for box in boxes:
        if flaw := _flaw(box.xyxy, shape, 0 if annotation.normalized else 1):
            what = (
                f"the box ({', '.join(f'{value:g}' for value in box.xyxy)})" if box.xyxy else f"a {box.name}"
            )
            problem = f"{what} on {image_file} {flaw}."
            faults.append(Fault(annotation.file, problem, "Draw it again.", place=box.place))
    if faults:
        return faults
    drawn = np.array([box.xyxy for box in boxes], float).reshape(-1, 4)
    whole = drawn * (size * 2) if annotation.normalized else as_displayed(drawn, shape, image_file, size)
    if whole is None:
        problem = "it labels {} as {:g} × {:g} pixels, but the image has {} × {}.".format(
            image_file, *shape, *size
        )
        return [
            Fault(annotation.file, problem, "Use the image that was labelled: this one is cropped or turned.")
        ]
    ids, crowds = tuple(box.polyp_id for box in boxes), np.array([box.is_crowd for box in boxes], bool)
    return LabelledImage(
        image_file,
        size,
        whole.clip(0, size * 2),
        tuple(box.name for box in boxes),
        group,
        annotation.sequence,
        annotation.frame,
        annotation.centre,
        ids * any(ids),
        None if annotation.coco_id is None else CocoRecord(annotation.coco_id, shape, whole, crowds),
    )


def as_displayed(xyxy: np.ndarray, drawn_on: Size, image_file: Path, size: Size) -> np.ndarray | None:
    """Boxes from a scaled copy, or from pixels that EXIF turns. None if `drawn_on` is of another shape."""
    if drawn_on == size or not len(xyxy):
        return xyxy
    fractions = xyxy / (drawn_on * 2)
    if not _same_shape(drawn_on, size):
        if not (
            mirrored := _same_shape(drawn_on[::-1], size) and MIRRORED_AXES.get(_orientation(image_file))
        ):
            return None
        turned = fractions.reshape(-1, 2, 2)[..., ::-1]
        fractions = np.sort(np.where(mirrored, 1 - turned, turned), axis=1).reshape(-1, 4)
    return fractions * (size * 2)


def _flaw(xyxy: Sequence[float], shape: Size, pixel: float) -> str:
    if not xyxy:
        return "outlines no area: it is no box, ellipse or polygon"
    left, top, right, bottom = xyxy
    width, height = right - left, bottom - top
    if width < 0 or height < 0:
        return "has swapped corners"
    if not width * height > 0 or max(width, height) < pixel:
        return "has no area"
    inside = max(min(right, shape[0]) - max(left, 0), 0) * max(min(bottom, shape[1]) - max(top, 0), 0)
    return "" if inside >= LEAST_INSIDE * width * height else "lies outside the image"


def _same_shape(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] - first[1] * second[0]) < SAME_SHAPE * first[1] * second[0]


def _orientation(image_file: Path) -> int:
    if is_dicom(image_file):
        return 1
    with Image.open(image_file) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
