"""CVAT's XML 1.1, for images and for video."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from haustra.errors import HaustraError
from haustra.labels.annotations import Box, ImageAnnotation, around, from_centre, from_corner
from haustra.labels.formats.markup import text_of
from haustra.labels.formats.numbers import number, stated_size
from haustra.labels.types import MERGED_CLASS

FRAME_NAME = re.compile(r"frame_(\d{1,9})")  # As CVAT saves a video's frames.


def read_cvat(path: Path, root: Element, image_names: Callable[[], Iterable[str]]) -> list[ImageAnnotation]:
    if root.find("image") is None:
        return _video(path, root, image_names())
    annotations = []
    for image in root.iterfind("image"):
        name = image.get("name", "")
        boxes = [
            Box(_corners(shape, path), shape.get("label") or MERGED_CLASS)
            for shape in image
            if shape.tag != "tag"
        ]
        annotations.append(
            ImageAnnotation(path, (name,), boxes, stated_size(image.get("width"), image.get("height"), path))
        )
    return annotations


def _video(path: Path, root: Element, image_names: Iterable[str]) -> list[ImageAnnotation]:
    """Every saved frame of the task. One that no track passes through is polyp-free."""
    if len(root.findall("meta//task")) > 1:
        raise HaustraError(f"{path}: it holds the tracks of several videos. Export each task on its own.")
    boxes: dict[int, list[Box]] = {}
    for track in root.iterfind("track"):
        for shape in track:
            if shape.get("outside") != "1":
                box = Box(_corners(shape, path), track.get("label") or MERGED_CLASS, track.get("id", ""))
                boxes.setdefault(int(number(shape.get("frame"), path, "a frame")), []).append(box)
    first = number(text_of(root, "meta//start_frame") or "0", path, "start_frame")
    count = number(text_of(root, "meta//size") or "0", path, "size")
    last = number(text_of(root, "meta//stop_frame") or str(first + count - 1), path, "stop_frame")
    saved = {int(found[1]): name for name in image_names if (found := FRAME_NAME.fullmatch(name))}
    width, height = (text_of(root, f"meta//original_size/{side}") for side in ("width", "height"))
    size = stated_size(width, height, path)
    video = text_of(root, "meta//source") or text_of(root, "meta/task/name") or path.absolute().parent.name
    return [
        ImageAnnotation(
            path,
            (saved.get(frame, f"frame_{frame:06}"),),
            boxes.get(frame, []),
            size,
            group=video,
            sequence=video,
            frame=frame,
        )
        for frame in sorted({*boxes, *(frame for frame in saved if first <= frame <= last)})
    ]


def _corners(shape: Element, path: Path) -> list[float]:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name), path, f"a {shape.tag}'s {name}") for name in names]

    angle = math.radians(number(shape.get("rotation", "0"), path, "a rotation"))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    match shape.tag:
        case "box":
            left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
            width, height = right - left, bottom - top
            turned = width * cos + height * sin, width * sin + height * cos
            return (
                from_centre(left + width / 2, top + height / 2, *turned)
                if angle
                else [left, top, right, bottom]
            )
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            return from_centre(
                x, y, 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos)
            )
        case "mask":
            return from_corner(*values("left", "top", "width", "height"))
        case "polygon":
            points = [number(value, path) for value in re.split("[,;]", shape.get("points", ""))]
            if len(points) % 2 == 0:
                return around(points)
    raise HaustraError(f"{path}: a shape of the kind {shape.tag} outlines no area. Draw a box or a polygon.")
