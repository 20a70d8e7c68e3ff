"""Single frames in, boxes out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from haustra.detection.boxes import Detections, distinct
from haustra.errors import HaustraError
from haustra.runtime.model import SHIPPED, Model
from haustra.storage.files import StrPath
from haustra.threads import cores, map_ahead
from haustra.video.field import Field, FieldFinder, find_field
from haustra.video.picture import Frame, RgbPicture

MOST_WORKERS = 4  # Enough for over 1,000 frames a second, which no decoder of HD video gives.
MOST_SLOW_WORKERS = 8  # For a larger network. Each holds a picture's features in memory.


@dataclass(frozen=True, slots=True)
class Sighting:
    """What the detector made of one frame."""

    frame: Frame
    field: Field
    boxes: Detections
    """In pixels of the picture as displayed."""
    is_colon: bool
    """False for a menu or a view from outside the body. Such a frame is analysed, but never shown."""


class Detector:
    """Call it with one picture, or let `scan` run it over many."""

    def __init__(self, model: StrPath | None = None, device: str = "cpu") -> None:
        cv2.setNumThreads(1)  # The stages overlap already, and a second pool would fight them for the cores.
        self.model = Model(Path(model or SHIPPED), device)
        self.class_names, self.threshold = self.model.info.class_names, self.model.info.threshold

    def __call__(self, rgb: np.ndarray, min_score: float | None = None) -> Detections:
        """The polyps in a screen or still of (height, width, 3) RGB bytes, by default over the threshold."""
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
            raise HaustraError(f"Expected (height, width, 3) RGB uint8, found {rgb.shape} {rgb.dtype}.")
        frame = Frame(0, 0.0, RgbPicture(rgb))
        return self.see(
            frame, find_field(frame.picture), self.threshold if min_score is None else min_score
        ).boxes

    def see(self, frame: Frame, field: Field, min_score: float) -> Sighting:
        side = self.model.info.size_px
        xyxy, scores, elsewhere = self.model.run(frame.picture.view(field.region, (side, side)))
        boxes = distinct(xyxy, scores, min_score)
        if len(boxes):
            (left, top, right, bottom), size = field.region, frame.picture.size
            shares = boxes.xyxy * ((right - left, bottom - top) * 2) + (left, top) * 2
            boxes = replace(boxes, xyxy=shares * (size * 2))
        return Sighting(frame, field, boxes, elsewhere <= 0)

    def scan(
        self, frames: Iterable[Frame], is_video: bool, min_score: float, workers: int | None = None
    ) -> Iterator[Sighting]:
        """`see` for each frame, in order, overlapped with their reading."""
        finder = FieldFinder()
        fields = (
            (frame, finder.update(frame) if is_video else find_field(frame.picture)) for frame in frames
        )
        return map_ahead(lambda pair: self.see(*pair, min_score), fields, workers or self._workers())

    def _workers(self) -> int:
        if self.model.info.recipe == "default":  # It is quicker than the decoder, which gets the other cores.
            return min((cores() + 1) // 2, MOST_WORKERS)
        return min(cores(), MOST_SLOW_WORKERS)
