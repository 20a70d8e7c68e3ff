"""The images of a record: each finding's best view, and the marks that are drawn on it and on the video."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from haustra.detection.drawing import draw_box, draw_caption
from haustra.detection.summary import GALLERY
from haustra.procedure.events import BestView
from haustra.storage.files import replacing
from haustra.video.redaction import CANVAS, Redacted

NOTICE_RGB = (255, 193, 77)
JPEG_QUALITY = 90


def annotated(image: Redacted, marks: Iterable[tuple[int, np.ndarray]], synthetic: bool) -> np.ndarray:
    """Draw on the image. A mark is a finding's id, and its box in the frame's pixels."""
    if not image.is_hidden:
        for finding_id, xyxy in marks:
            draw_box(image.rgb, image.place(xyxy), str(finding_id))
    if synthetic:
        draw_caption(image.rgb, "SYNTHETIC", (10, CANVAS[1] - 12), NOTICE_RGB)
    return image.rgb


def plain_view(folder: Path, finding_id: int) -> Path:
    """The best view with nothing drawn on it, which a reviewed finding is exported with."""
    return folder / GALLERY / f"{finding_id}-plain.jpg"


def marked_view(folder: Path, finding_id: int) -> Path:
    return folder / GALLERY / f"{finding_id}.jpg"


def save_image(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as draft:
        Image.fromarray(rgb).save(draft, quality=JPEG_QUALITY)


def read_view(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))


def write_marked(folder: Path, view: BestView, finding_id: int, synthetic: bool) -> None:
    """Draw its box on the view that a person chose."""
    image = Redacted(read_view(folder / view.image), not view.picture_xyxy, np.ones(2), np.zeros(2))
    save_image(
        folder / view.marked_image, annotated(image, [(finding_id, np.array(view.picture_xyxy))], synthetic)
    )


def moved(xyxy: Sequence[float], source: Sequence[float], target: Sequence[float]) -> tuple[float, ...]:
    """A box from a frame's pixels to a stored image's, or back, given another box in both. Empty if not."""
    if not (xyxy and source and target) or min(np.subtract(source[2:], source[:2])) <= 0:
        return ()
    scale = np.subtract(target[2:], target[:2]) / np.subtract(source[2:], source[:2])
    return tuple(((np.reshape(xyxy, (2, 2)) - source[:2]) * scale + target[:2]).ravel().round(1).tolist())


def write_best_view(
    folder: Path, finding_id: int, image: Redacted, xyxy: np.ndarray, synthetic: bool
) -> tuple[float, ...]:
    """Returns the box in the written image, or nothing if that is hidden."""
    marked = Redacted(image.rgb.copy(), image.is_hidden, image.scale, image.shift)
    views = {
        plain_view(folder, finding_id): image.rgb,
        marked_view(folder, finding_id): annotated(marked, [(finding_id, xyxy)], synthetic),
    }
    for path, rgb in views.items():
        save_image(path, rgb)
    return () if image.is_hidden else tuple(image.place(xyxy).clip(0, CANVAS * 2).round(1).tolist())
