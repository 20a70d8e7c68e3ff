"""The pictures of a result: the annotated video's frames, and each finding's best view."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from haustra.detection.detector import Sighting
from haustra.detection.drawing import MARK_RGB, draw_box, draw_caption
from haustra.detection.summary import GALLERY
from haustra.detection.tracker import Finding
from haustra.storage.files import replacing
from haustra.video.privacy import CANVAS, Canvas, Redactor

NOTICE_RGB = (255, 193, 77)


def annotated(canvas: Canvas, marks: Iterable[tuple[Finding, np.ndarray]], synthetic: bool) -> np.ndarray:
    """Draw on the canvas. Each mark's box is in shares of the whole screen."""
    if canvas.view:
        for finding, xyxy in marks:
            draw_box(canvas.rgb, canvas.place(xyxy), f"{finding.id}", MARK_RGB)
    if synthetic:
        draw_caption(canvas.rgb, "SYNTHETIC", (10, CANVAS[1] - 12), NOTICE_RGB)
    return canvas.rgb


def plain_view(folder: Path, finding: Finding) -> Path:
    """The best view with nothing drawn on it, which a reviewed finding is exported with."""
    return folder / GALLERY / f"{finding.id}-plain.jpg"


def write_best_view(
    folder: Path, finding: Finding, best: Sighting, redactor: Redactor, synthetic: bool
) -> None:
    """This also sets the finding's `picture_xyxy`."""

    def save(path: Path, rgb: np.ndarray) -> None:
        with replacing(path) as draft:
            Image.fromarray(rgb).save(draft, quality=90)

    canvas = redactor.canvas(redactor.look(best.frame, best.field, best.is_colon))
    xyxy = np.divide(finding.best_xyxy, best.frame.picture.size * 2)
    finding.picture_xyxy = (
        tuple(canvas.place(xyxy).clip(0, CANVAS * 2).round(1).tolist()) if canvas.view else ()
    )
    save(plain_view(folder, finding), canvas.rgb)
    save(folder / GALLERY / f"{finding.id}.jpg", annotated(canvas, [(finding, xyxy)], synthetic))
