"""Labels from a file or folder."""

from pathlib import Path

import numpy as np

from haustra.labels.types import LabelledImage, Labels
from haustra.storage.formats import read_json


def read_labels(path: Path, images: Path | None = None) -> Labels:
    """Every usable image, and every fault found on the way. `images` is where else to look for pictures."""
    coco = read_json(path)
    names = {category["id"]: category["name"] for category in coco["categories"]}
    boxes: dict[int, list[dict]] = {image["id"]: [] for image in coco["images"]}
    for annotation in coco["annotations"]:
        boxes[annotation["image_id"]].append(annotation)
    found = []
    for image in coco["images"]:
        xyxy = np.array([box["bbox"] for box in boxes[image["id"]]], float).reshape(-1, 4)
        xyxy[:, 2:] += xyxy[:, :2]
        found.append(
            LabelledImage(
                (images or path.parent) / image["file_name"],
                (image["width"], image["height"]),
                xyxy,
                tuple(names[box["category_id"]] for box in boxes[image["id"]]),
                group=image.get("group", ""),
                sequence=image.get("sequence", ""),
                frame=image.get("frame", 0),
                centre=image.get("source", ""),
            )
        )
    return Labels(tuple(found))
