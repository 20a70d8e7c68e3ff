"""Label Studio's JSON and JSON-MIN exports. Its coordinates are percentages of the image's sides."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import Field, FiniteFloat

from haustra.labels.annotations import (
    Box,
    ImageAnnotation,
    around,
    around_ellipse,
    around_turned,
    from_corner,
)
from haustra.labels.classes import kind_of
from haustra.labels.formats.schema import Schema, Side, checked, size_of
from haustra.labels.types import MERGED_CLASS
from haustra.video.images import is_image

NOT_SHAPES = ("choices", "textarea", "rating", "number", "taxonomy", "datetime", "relation")


class _Region(Schema):
    x: FiniteFloat = 0
    y: FiniteFloat = 0
    width: FiniteFloat = 0
    height: FiniteFloat = 0
    radiusX: FiniteFloat = 0
    radiusY: FiniteFloat = 0
    rotation: FiniteFloat = 0
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field([])
    original_width: Side = None
    original_height: Side = None


class _StudioResult(Schema):
    id: str = ""
    type: str = ""
    value: dict[str, Any] = Field({})
    original_width: Side = None
    original_height: Side = None


class _StudioAnnotation(Schema):
    result: list[_StudioResult] = Field([])
    was_cancelled: bool = False


class _StudioTask(Schema):
    data: dict[str, Any]
    annotations: list[_StudioAnnotation] = Field([])


def is_label_studio(content: object) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and ({"data", "annotations"} <= first.keys() or "annotation_id" in first)


def read_label_studio(path: Path, content: list[Any]) -> list[ImageAnnotation]:
    """A task that was skipped, or that no one has annotated, is unlabelled."""
    tasks = [
        task if "data" in task else _in_full(task) for task in checked(list[dict[str, Any]], content, path)
    ]
    return [
        _annotation(path, _image_name(task.data), each.result)
        for task in checked(list[_StudioTask], tasks, path)
        for each in task.annotations
        if not each.was_cancelled
    ]


def _in_full(task: dict[str, Any]) -> dict[str, Any]:
    """JSON-MIN has the regions and the choices beside the task's data."""
    results: list[dict[str, Any]] = []
    for value in task.values():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict) and "original_width" in each:
                results.append(each | {"value": each})
            elif isinstance(each, str) and each.isalpha():
                results.append({"type": "choices", "value": {"choices": [each]}})
    return {"data": task, "annotations": [{"result": results}] if task.get("annotation_id") else []}


def _image_name(data: dict[str, Any]) -> str:
    """From `/data/upload/3/8f3a21c4-a.jpg`, `/data/local-files/?d=set/a.jpg` or a signed address."""
    names = [
        unquote(str(value).rpartition("?d=")[2].partition("?")[0])
        for value in (data.get("image", ""), *data.values())
    ]
    return next((name for name in names if is_image(Path(name))), names[0])


def _annotation(path: Path, name: str, results: list[_StudioResult]) -> ImageAnnotation:
    boxes: dict[object, Box] = {}
    choices: list[str] = []
    for number, result in enumerate(results):
        choices += checked(list[str], result.value.get("choices", []), path)
        if result.type not in NOT_SHAPES:
            region = checked(_Region, result.model_dump(exclude={"value"}) | result.value, path)
            named: object = next((each for key, each in result.value.items() if key.endswith("labels")), [])
            labels = checked(list[str], named, path)
            if labels or (result.id or number) not in boxes:  # A shape and its label may be two results.
                boxes[result.id or number] = Box(_corners(region), labels[0] if labels else MERGED_CLASS)
    chosen = [Box([], choice) for choice in choices if kind_of(choice) == "polyp"]
    return ImageAnnotation(path, (name,), list(boxes.values()) or chosen, normalized=True)


def _corners(region: _Region) -> list[float]:
    """As fractions. A shape turns in pixels, not in percentages."""
    width, height = size_of(region.original_width, region.original_height) or (1, 1)
    x, y = region.x * width, region.y * height
    if region.points:
        xyxy = around([value for x, y in region.points for value in (x * width, y * height)])
    elif region.radiusX:
        xyxy = around_ellipse(x, y, region.radiusX * width, region.radiusY * height, region.rotation)
    elif region.width and region.height:
        xyxy = around_turned(
            from_corner(x, y, region.width * width, region.height * height), (x, y), region.rotation
        )
    else:
        return []
    return [value / side / 100 for value, side in zip(xyxy, (width, height) * 2, strict=True)]
