"""Labels as COCO, which other tools read too."""

import json
import os
from pathlib import Path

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
                    "area": round((right - left) * (bottom - top), 2),
                    "iscrowd": int(image.coco.is_crowd[at]) if image.coco else 0,
                }
                | ({"polyp_id": image.polyp_ids[at]} if image.polyp_ids else {})
            )
    categories = [{"id": number, "name": name} for name, number in category_ids.items()]
    coco = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    write_text(path, json.dumps(coco, allow_nan=False) + "\n")
