"""COCO, and the box list that comes with Kvasir-SEG."""

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, FiniteFloat

from haustra.errors import FileError
from haustra.labels.annotations import Box, ImageAnnotation, NotLabelsError, around, from_corner
from haustra.labels.formats.schema import Id, Schema, Side, checked, size_of
from haustra.labels.types import MERGED_CLASS


class _CocoImage(Schema):
    id: Id
    file_name: str
    width: Side = None
    height: Side = None
    group: str | None = Field(None, validation_alias=AliasChoices("group", "patient_id", "patient"))
    sequence: str | None = None
    frame: int | None = Field(None, ge=0, le=2**31)
    source: str | None = None


class _CocoAttributes(Schema):
    track_id: str | None = None


class _CocoAnnotation(Schema):
    image_id: Id
    category_id: Id | None = None
    bbox: list[FiniteFloat] | None = None
    segmentation: Any = None
    iscrowd: bool | None = None
    polyp_id: str | None = Field(None, validation_alias=AliasChoices("polyp_id", "track_id", "unique_id"))
    attributes: _CocoAttributes | list | None = None


class CocoCategory(Schema):
    id: Id
    name: str = ""


class _Coco(Schema):
    images: list[_CocoImage]
    annotations: list[_CocoAnnotation]
    categories: list[CocoCategory] | None = None


class _KvasirBox(Schema):
    label: str = MERGED_CLASS
    xmin: FiniteFloat
    ymin: FiniteFloat
    xmax: FiniteFloat
    ymax: FiniteFloat


class _KvasirImage(Schema):
    width: Side = None
    height: Side = None
    bbox: list[_KvasirBox]


def id_order(coco_id: int | str | None) -> tuple[bool, int | str]:
    """A sort key. pycocotools breaks ties by the ids of images and of categories."""
    return isinstance(coco_id, str), 0 if coco_id is None else coco_id


def read_kvasir(path: Path, content: object) -> list[ImageAnnotation]:
    return [
        ImageAnnotation(
            path,
            (name,),
            [Box([box.xmin, box.ymin, box.xmax, box.ymax], box.label) for box in image.bbox],
            size_of(image.width, image.height),
        )
        for name, image in checked(dict[str, _KvasirImage], content, path).items()
    ]


def read_coco(path: Path, content: object) -> list[ImageAnnotation]:
    coco = checked(_Coco, content, path)
    if path.name.startswith("image_info") and not coco.annotations:
        raise NotLabelsError(
            path, "it only lists images, and does not label them.", "Give the instances file."
        )
    categories = sorted(coco.categories or (), key=lambda category: id_order(category.id))
    names = {category.id: category.name or str(category.id) for category in categories}
    found: dict[object, ImageAnnotation] = {}
    for image in coco.images:
        if image.id in found:
            raise FileError(path, f"two images have the id {image.id}.", "Give each its own.")
        found[image.id] = ImageAnnotation(
            path,
            (image.file_name,),
            size=size_of(image.width, image.height),
            group=image.group or "",
            sequence=image.sequence or "",
            frame=image.frame or 0,
            centre=image.source or "",
            coco_id=image.id,
            categories=names,
        )
    for number, each in sorted(enumerate(coco.annotations), key=lambda pair: id_order(pair[1].category_id)):
        place = f"annotations/{number}"
        if each.image_id not in found:
            raise FileError(
                path, f"no image has the id {each.image_id}.", "Add it, or remove the box.", place
            )
        if names and each.category_id not in names:
            raise FileError(
                path, f"no category has the id {each.category_id}.", "Add it to `categories`.", place
            )
        track = each.attributes.track_id if isinstance(each.attributes, _CocoAttributes) else None
        name = (
            MERGED_CLASS if each.category_id is None else names.get(each.category_id, str(each.category_id))
        )
        box = Box(_corners(each, path), name, each.polyp_id or track or "", bool(each.iscrowd), place)
        found[each.image_id].boxes.append(box)
    return list(found.values())


def _corners(shape: _CocoAnnotation, path: Path) -> list[float]:
    if shape.bbox and len(shape.bbox) == 4:
        return from_corner(*shape.bbox)
    if not shape.bbox and isinstance(shape.segmentation, list):
        polygons = checked(list[list[FiniteFloat]], shape.segmentation, path)
        if any(polygons) and not any(len(polygon) % 2 for polygon in polygons):
            return around([value for polygon in polygons for value in polygon])
    return []
