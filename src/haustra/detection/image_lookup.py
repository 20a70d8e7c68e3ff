"""Which labelled image each of another system's boxes lies on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from haustra.detection.boxes import ious
from haustra.errors import FileError
from haustra.labels.annotations import as_displayed
from haustra.labels.finder import Finder
from haustra.labels.predictions import Prediction
from haustra.labels.types import LabelledImage
from haustra.progress import log

Matching = Literal["id", "name"]
"""What `image_id` is in a JSON file: the id in COCO labels, or the image's name without its extension."""


class ImageNames:
    """Image files by what a box calls them."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._find = cache(Finder(files).find)
        self._by_number: dict[int, list[Path]] = {}  # Ultralytics turns the name 0012 into the number 12.
        for file in files:
            if file.stem.isdecimal():
                self._by_number.setdefault(int(file.stem), []).append(file)

    def find(self, box: Prediction) -> list[Path]:
        if not box.image and isinstance(box.image_id, int):
            return self._by_number.get(box.image_id, [])
        return self._find(name_of(box))


def name_of(box: Prediction) -> str:
    return box.image or ("" if box.image_id is None else str(box.image_id))


def images_by_name(boxes: Sequence[Prediction], images: Sequence[LabelledImage]) -> list[int]:
    """By the file's name or, in a table that has none, by sequence and frame."""
    names, number_of = (
        ImageNames([image.path for image in images]),
        {image.path: at for at, image in enumerate(images)},
    )
    frames = {(image.sequence, image.frame): [image.path] for image in images if image.sequence}
    numbers = []
    for box in boxes:
        if not (name := name_of(box)) and (not box.video or box.frame is None):
            raise box.error("it names no image.", "Add a column file, or the columns video and frame.")
        files = names.find(box) if name else frames.get((box.video, box.frame or 0), [])
        if not files:
            which = f"named {name!r}" if name else f"frame {box.frame} of {box.video}"
            raise box.error(
                f"no labelled image is {which}.", "Give the labels that these detections are for."
            )
        if len(files) > 1:
            raise box.error(f"{name} could be {files[0]} or {files[1]}.", "Add its folder.")
        numbers.append(number_of[files[0]])
    return numbers


def images_by_id(boxes: Sequence[Prediction], images: Sequence[LabelledImage]) -> list[int]:
    number_of: dict[object, int | None] = {}
    for at, image in enumerate(images):
        if image.coco:
            number_of[image.coco.id] = None if image.coco.id in number_of else at
    numbers = []
    for box in boxes:
        if (number := number_of.get(box.image_id)) is None:
            count = "several images" if box.image_id in number_of else "no image"
            problem = f"the labels have {count} with the id {box.image_id}."
            raise box.error(problem, "Give the COCO file that these results are for.")
        numbers.append(number)
    return numbers


def likelier_matching(boxes: Sequence[Prediction], images: Sequence[LabelledImage]) -> Matching:
    """COCO results give an image's id where Ultralytics gives its name, which is often a number too."""
    readings: dict[Matching, list[int]] = {}
    with suppress(FileError):
        readings["id"] = images_by_id(boxes, images)
    with suppress(FileError):
        readings["name"] = images_by_name(boxes, images)
    if len(readings) < 2:  # If neither fits, the likelier one gives the clearer error.
        return next(iter(readings), "id" if images[0].coco and not boxes[0].image else "name")
    if boxes[0].image or readings["id"] == readings["name"]:
        is_ultralytics = all(
            str(box.image_id).lstrip("0") == Path(box.image).stem.lstrip("0") for box in boxes
        )
        return "name" if is_ultralytics or readings["id"] != readings["name"] else "id"
    hits = {
        reading: sum(
            (ious(np.array([box.xyxy]), images[at].xyxy) >= 0.5).any()
            for box, at in zip(boxes, numbers, strict=True)
        )
        for reading, numbers in readings.items()
    }
    worse, better = sorted(hits, key=hits.__getitem__)
    if hits[better] <= 2 * hits[worse]:
        problem = "its image_id may be the labels' id (COCO results) or the image's name (Ultralytics)."
        raise FileError(boxes[0].file, problem, "Choose with --match id or --match name.")
    message = (
        "%s: image_id is taken for the image's %s, as %d boxes then fit, against %d by %s. --match chooses."
    )
    log.warning(message, boxes[0].file, better, hits[better], hits[worse], worse)
    return better


def in_image_pixels(box: Prediction, image: LabelledImage) -> Prediction:
    """COCO results are in the pixels that the labels state, which may be those of a scaled copy."""
    xyxy = as_displayed(
        np.array([box.xyxy]), image.coco.size if image.coco else image.size, image.path, image.size
    )
    return box if xyxy is None else replace(box, xyxy=xyxy[0].tolist())


def with_class_indices(boxes: Sequence[Prediction], class_count: int) -> list[Prediction]:
    """Ultralytics counts its categories from 1. Some releases that wrote no `file_name` counted from 0."""
    ids = {box.category_id for box in boxes}
    first = int(0 not in ids and (class_count in ids or any(box.image for box in boxes)))
    return [
        replace(box, class_index=box.category_id - first) if isinstance(box.category_id, int) else box
        for box in boxes
    ]
