"""JSON labels: COCO, and the box list that comes with Kvasir-SEG."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, FiniteFloat, RootModel, ValidationError

from haustra.errors import HaustraError
from haustra.labels.annotations import Box, ImageAnnotation, NotLabelsError, around, from_corner
from haustra.labels.types import MERGED_CLASS
from haustra.storage.formats import read_json

Side = Annotated[FiniteFloat, Field(ge=0)]
Model = TypeVar("Model", bound=BaseModel)


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class _Sized(_Part):
    width: Side | None = None
    height: Side | None = None

    @property
    def size(self) -> tuple[float, float] | None:
        return (self.width, self.height) if self.width and self.height else None


class _Image(_Sized):
    id: int | str = Field(union_mode="left_to_right")
    file_name: str
    group: str | None = Field(None, validation_alias=AliasChoices("group", "patient_id", "patient"))
    sequence: str | None = None
    frame: int | None = None
    source: str | None = None


class _Attributes(_Part):
    track_id: str | None = None


class _Annotation(_Part):
    image_id: int | str = Field(union_mode="left_to_right")
    category_id: int | str | None = Field(None, union_mode="left_to_right")
    bbox: list[FiniteFloat] | None = None
    segmentation: Any = None
    polyp_id: str | None = Field(None, validation_alias=AliasChoices("polyp_id", "track_id", "unique_id"))
    attributes: _Attributes | list | None = None


class _Category(_Part):
    id: int | str = Field(union_mode="left_to_right")
    name: str


class _Coco(_Part):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] | None = None


class _KvasirBox(_Part):
    label: str = MERGED_CLASS
    xmin: FiniteFloat
    ymin: FiniteFloat
    xmax: FiniteFloat
    ymax: FiniteFloat


class _KvasirImage(_Sized):
    bbox: list[_KvasirBox]


_Kvasir = RootModel[dict[str, _KvasirImage]]
_Polygons = RootModel[list[list[FiniteFloat]]]


def read_json_labels(path: Path) -> list[ImageAnnotation]:
    content = read_json(path)
    if isinstance(content, dict) and {"images", "annotations"} & content.keys():
        return _coco(path, _checked(_Coco, content, path))
    if isinstance(content, dict) and any(
        isinstance(each, dict) and "bbox" in each for each in content.values()
    ):
        return [
            ImageAnnotation(
                path, (name,), [Box([b.xmin, b.ymin, b.xmax, b.ymax], b.label) for b in each.bbox], each.size
            )
            for name, each in _checked(_Kvasir, content, path).root.items()
        ]
    raise NotLabelsError(f"{path}: this JSON has no `images` and `annotations`. Export the labels as COCO.")


def _checked(model: type[Model], content: object, path: Path) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = "/".join(map(str, first["loc"])).replace(":", "")
        raise HaustraError(
            f"{path}, {place}: {first['msg'].lower()}. Correct it, or export it again."
        ) from None


def _coco(path: Path, coco: _Coco) -> list[ImageAnnotation]:
    names: dict[object, str] = {category.id: category.name for category in coco.categories or ()}
    annotations: dict[object, ImageAnnotation] = {}
    for image in coco.images:
        if image.id in annotations:
            raise HaustraError(f"{path}: two images have the id {image.id}. Give each its own.")
        annotations[image.id] = ImageAnnotation(
            path,
            (image.file_name,),
            size=image.size,
            group=image.group or "",
            sequence=image.sequence or "",
            frame=image.frame or 0,
            centre=image.source or "",
            image_id=str(image.id),
        )
    for number, each in enumerate(coco.annotations):
        where = f"{path}, annotations/{number}"
        if each.image_id not in annotations:
            raise HaustraError(f"{where}: no image has the id {each.image_id}. Add it, or remove the box.")
        if names and each.category_id not in names:
            raise HaustraError(f"{where}: no category has the id {each.category_id}. Add it to `categories`.")
        track = each.attributes.track_id if isinstance(each.attributes, _Attributes) else None
        name = names.get(each.category_id, MERGED_CLASS)
        annotations[each.image_id].boxes.append(
            Box(_corners(each, path, where), name, each.polyp_id or track or "")
        )
    return list(annotations.values())


def _corners(shape: _Annotation, path: Path, where: str) -> list[float]:
    if shape.bbox and len(shape.bbox) == 4:
        return from_corner(*shape.bbox)
    if not shape.bbox and isinstance(shape.segmentation, list):
        polygons = _checked(_Polygons, shape.segmentation, path).root
        if any(polygons) and not any(len(polygon) % 2 for polygon in polygons):
            return around([value for polygon in polygons for value in polygon])
    raise HaustraError(f"{where}: it has no box and no polygon. Give `bbox` as x, y, width and height.")
