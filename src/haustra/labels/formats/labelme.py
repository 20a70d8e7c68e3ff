"""LabelMe's JSON, one file an image. X-AnyLabeling writes it too."""

import math
from pathlib import Path

from pydantic import FiniteFloat

from haustra.labels.annotations import Box, ImageAnnotation, around, around_ellipse
from haustra.labels.classes import kind_of
from haustra.labels.finder import base_name
from haustra.labels.formats.schema import Schema, Side, checked, size_of

OUTLINES = ("polygon", "rectangle", "oriented_rectangle", "rotation", "mask")


class _LabelMeShape(Schema):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None
    group_id: str | None = None


class _LabelMe(Schema):
    shapes: list[_LabelMeShape]
    flags: dict[str, bool] | None = None
    imagePath: str = ""
    imageWidth: Side = None
    imageHeight: Side = None


def read_labelme(path: Path, content: object) -> list[ImageAnnotation]:
    """Shapes of one class with one `group_id` are the parts of one polyp."""
    file = checked(_LabelMe, content, path)
    parts: dict[tuple[str, object], list[float]] = {}
    for number, shape in enumerate(file.shapes):
        parts.setdefault((shape.label, shape.group_id or number), []).extend(_points(shape))
    boxes = [Box(points and around(points), name) for (name, _), points in parts.items()]
    flagged = [
        Box([], name) for name, is_set in (file.flags or {}).items() if is_set and kind_of(name) == "polyp"
    ]
    names = tuple(filter(None, (path.stem, base_name(file.imagePath))))
    return [ImageAnnotation(path, names, boxes or flagged, size_of(file.imageWidth, file.imageHeight))]


def _points(shape: _LabelMeShape) -> list[float]:
    if shape.shape_type == "circle" and len(shape.points) == 2:
        radius = math.dist(*shape.points)
        return around_ellipse(*shape.points[0], radius, radius, 0)
    is_outline = (shape.shape_type or "polygon") in OUTLINES
    return [value for point in shape.points for value in point] if is_outline else []
