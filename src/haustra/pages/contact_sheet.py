"""A spread of the labelled images and video, small and safe to show, with their boxes."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from haustra.detection.drawing import draw_box
from haustra.errors import FileError, HaustraError
from haustra.labels.footage import Interval
from haustra.labels.splits import Split
from haustra.labels.types import Fault, LabelledImage
from haustra.pages.text import clock
from haustra.video.field_of_view import find_field_of_view
from haustra.video.images import read_image
from haustra.video.picture import Frame, RgbPicture
from haustra.video.redaction import redact_still

TRAINING_TILES, OTHER_TILES = 36, 12
MOST_SKIPPED_FRAMES = 600  # Key frames lie closer together than this.

Item = TypeVar("Item")


@dataclass(frozen=True)
class Tile:
    jpeg_base64: str
    file: Path
    note: str


def contact_sheet(parts: Split) -> tuple[dict[str, list[Tile]], list[Fault]]:
    """Tiles under their headings, and a fault for each video that gave no frame."""
    painter, damaged = _Painter(), {fault.file for fault in parts.damaged}

    def stills(images: Sequence[LabelledImage], most: int) -> list[Tile]:
        whole = [image for image in images if image.path not in damaged]
        # One of each class comes first, however rare it is.
        firsts = {name: image for image in reversed(whole) for name in image.classes or ("",)}
        chosen = islice(dict.fromkeys([*firsts.values(), *_spread(whole, most)]), most)
        return [painter.still(image) for image in chosen]

    pairs = [leak for leak in parts.leaks if leak.shared == "image"][: OTHER_TILES // 2]
    sheet = {
        "Near-duplicates across the split": [
            painter.image_file(path, side)
            for leak in pairs
            for path, side in ((leak.training, "training"), (leak.validation, "validation"))
        ],
        "Training stills": stills(parts.stills, TRAINING_TILES),
        "Validation stills": stills(parts.validation, OTHER_TILES),
        "Video": [],
    }
    faults = []
    for interval in _spread([*parts.footage, *parts.validation_footage], OTHER_TILES):
        try:
            sheet["Video"] += painter.video(interval)
        except HaustraError as error:
            faults.append(Fault.of(interval.source.path, error, fatal=False))
    return {heading: tiles for heading, tiles in sheet.items() if tiles}, faults


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


class _Painter:
    def still(self, image: LabelledImage) -> Tile:
        note = ", ".join(dict.fromkeys(image.classes)) or "polyp-free"
        return self.image_file(image.path, note, image.xyxy / (image.size * 2))

    def image_file(self, path: Path, note: str, fractions: np.ndarray | None = None) -> Tile:
        return Tile(self._paint(Frame(0, 0.0, RgbPicture(read_image(path))), fractions), path, note)

    def video(self, interval: Interval) -> list[Tile]:
        """The frame in the interval's middle; none, if that is far into a format that cannot seek."""
        middle_s, source = interval.start_s + interval.duration_s / 2, interval.source
        note = (
            f"{interval.label}, {clock(interval.start_s)} to {clock(interval.start_s + interval.duration_s)}"
        )
        for skipped, frame in enumerate(source.frames_from(middle_s)):
            if frame.time_s > middle_s - 1 / source.rate_hz:
                return [Tile(self._paint(frame, None), source.path, note)]
            if skipped > MOST_SKIPPED_FRAMES:
                return []
        raise FileError(source.path, f"no frame was found at {clock(middle_s)}.", "See whether it plays.")

    def _paint(self, frame: Frame, fractions: np.ndarray | None) -> str:
        boxes = () if fractions is None else fractions
        canvas = redact_still(frame, find_field_of_view(frame.picture), is_labelled=len(boxes) > 0)
        for box in boxes:
            draw_box(canvas.rgb, canvas.place(box * (frame.picture.size * 2)))
        Image.fromarray(canvas.rgb).reduce(2).save(jpeg := io.BytesIO(), "JPEG", quality=80)
        return b64encode(jpeg.getvalue()).decode()
