"""Labels as COCO or YOLO, which other tools read too."""

import json
import os
from pathlib import Path

import numpy as np

from haustra.labels.types import Labels
from haustra.storage.files import write_text


def write_coco(path: Path, labels: Labels) -> None:
    """Write labels as a COCO file.

    Args:
        path: The file. Image names are relative to its folder, so the two can move together.
        labels: From `read_labels`.
    """
    category_ids = {name: number for number, name in enumerate(labels.class_names, start=1)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image_id, image in enumerate(labels.images, start=1):
        name = Path(os.path.relpath(image.path.parent.resolve(), path.parent.resolve()), image.path.name)
        known = {"group": image.group, "sequence": image.sequence, "source": image.centre}
        images.append(
            {
                "id": image_id,
                "file_name": name.as_posix(),
                "width": int(image.size[0]),
                "height": int(image.size[1]),
            }
            | {key: value for key, value in known.items() if value}
            | ({"frame": int(image.frame)} if image.sequence else {})
        )
        for at, (left, top, right, bottom) in enumerate(image.xyxy.tolist()):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[image.classes[at]],
                    "bbox": [round(value, 2) for value in (left, top, right - left, bottom - top)],
                    "segmentation": [],
                    "area": round((right - left) * (bottom - top), 2),
                    "iscrowd": int(image.coco.is_crowd[at]) if image.coco else 0,
                }
                | ({"polyp_id": image.polyp_ids[at]} if image.polyp_ids else {})
            )
    categories = [{"id": number, "name": name} for name, number in category_ids.items()]
    coco = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    write_text(path, json.dumps(coco, allow_nan=False) + "\n")


def write_yolo(folder: Path, labels: Labels) -> None:
    """Write labels as Ultralytics lays them out, with an empty list of images for validation.

    Args:
        folder: The set's folder. The images must lie in its `images/train`.
        labels: Their boxes.
    """
    import yaml

    names = labels.class_names
    for image in labels.images:
        low, high = np.moveaxis(image.xyxy.reshape(-1, 2, 2) / image.size, 1, 0)
        boxes = zip(image.classes, np.hstack([(low + high) / 2, high - low]), strict=True)
        lines = (f"{names.index(name)} {' '.join(f'{each:.6f}' for each in box)}\n" for name, box in boxes)
        write_text(folder / "labels/train" / f"{image.path.stem}.txt", "".join(lines))
    write_text(folder / "train.txt", "".join(f"./images/train/{each.path.name}\n" for each in labels.images))
    write_text(folder / "val.txt", "")
    settings = {"train": "train.txt", "val": "val.txt", "names": dict(enumerate(names))}
    write_text(folder / "data.yaml", yaml.safe_dump(settings, sort_keys=False))
