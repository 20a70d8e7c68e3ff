"""Training pictures: cropped to the field of view, square, and kept in memory as JPEG."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from haustra.labels.types import LabelledImage
from haustra.progress import progress
from haustra.video.field_of_view import find_field_of_view
from haustra.video.images import read_image
from haustra.video.picture import RgbPicture, scaled


@dataclass(frozen=True, eq=False)
class Sample:
    jpeg: bytes
    xyxy: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    """As fractions of the picture."""
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    hints: np.ndarray | None = None
    """What a teacher saw in each part of the picture: (rows, columns, features)."""


Triplet = tuple[Sample, Sample, Sample]


@dataclass(frozen=True)
class TrainingSamples:
    stills: Sequence[Sample]
    clear_frames: Sequence[Sample]
    triplets: Sequence[Triplet]
    instruments: Sequence[np.ndarray] = ()
    """Cut-outs, as RGBA."""


def to_jpeg(rgb: np.ndarray, quality: int = 95) -> bytes:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return jpeg.tobytes()


def from_jpeg(jpeg: bytes) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)


def resized(sample: Sample, size_px: int) -> np.ndarray:
    return scaled(from_jpeg(sample.jpeg), (size_px, size_px))


def still_samples(images: Sequence[LabelledImage], class_names: Sequence[str], side_px: int) -> list[Sample]:
    samples = []
    with progress("Reading stills", len(images)) as advance:
        for image in images:
            picture = RgbPicture(read_image(image.path))
            xyxy = image.xyxy / np.tile(image.size, 2)
            # The crop never cuts a labelled polyp, however dark its corner is.
            corners = np.vstack([find_field_of_view(picture).region, xyxy]).reshape(-1, 2)
            low, high = corners.min(axis=0), corners.max(axis=0)
            view = picture.view((low[0], low[1], high[0], high[1]), (side_px, side_px))
            classes = np.array([class_names.index(name) for name in image.classes], np.int64)
            samples.append(Sample(to_jpeg(view), (xyxy - np.tile(low, 2)) / np.tile(high - low, 2), classes))
            advance(1)
    return samples
