"""CVAT's XML 1.1, for images and for video."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

from haustra.errors import FileError
from haustra.labels.annotations import (
    Box,
    ImageAnnotation,
    around,
    around_ellipse,
    around_turned,
    from_corner,
)
from haustra.labels.classes import kind_of
from haustra.labels.finder import base_name
from haustra.labels.formats.markup import text_of
from haustra.labels.formats.numbers import number, stated_size
from haustra.labels.types import MERGED_CLASS

FRAME_NAME = re.compile(r"frame_(\d{1,9})(?:\.\w+)?")  # As CVAT saves a video's frames.


def read_cvat(path: Path, root: Element, image_names: Callable[[], Iterable[str]]) -> list[ImageAnnotation]:
    images = root.findall("image")
    if images and root.find("track") is None:
        videos = {text_of(task, "id"): _video_name(path, task) for task in root.iterfind("meta//task")}
        return [_image(path, image, videos) for image in images]
    if any(map(len, images)):
        raise FileError(path, "it holds both tracks and shapes on images.", "Export it as CVAT for images.")
    return _video(path, root, image_names())


def _video_name(path: Path, task: Element) -> str:
    return text_of(task, ".//source") or text_of(task, "name") or path.absolute().parent.name


def _image(path: Path, image: Element, videos: dict[str, str]) -> ImageAnnotation:
    name, subset = image.get("name", ""), image.get("subset")
    boxes = [
        Box(_corners(each, path), each.get("label") or MERGED_CLASS) for each in image if each.tag != "tag"
    ]
    if not boxes:  # Tagged as a polyp, it is not polyp-free.
        boxes = [Box([], tag.get("label", "")) for tag in image if kind_of(tag.get("label", "")) == "polyp"]
    size = stated_size(image.get("width"), image.get("height"), path)
    annotation = ImageAnnotation(path, (f"{subset}/{name}" if subset else name,), boxes, size)
    if frame := FRAME_NAME.fullmatch(base_name(name)):
        video = videos.get(image.get("task_id", "")) or next(
            iter(videos.values()), path.absolute().parent.name
        )
        annotation.group, annotation.sequence, annotation.frame = video, video, int(frame[1])
    return annotation


def _video(path: Path, root: Element, image_names: Iterable[str]) -> list[ImageAnnotation]:
    """Every saved frame of the task. One that no track passes through is polyp-free."""
    if len(root.findall("meta//task")) > 1:
        raise FileError(path, "it holds the tracks of several videos.", "Export each task on its own.")
    saved = {int(found[1]): name for name in image_names if (found := FRAME_NAME.fullmatch(name))}
    boxes: dict[int, list[Box]] = {}
    skipped = set[int]()
    for track in root.iterfind("track"):
        shapes = {int(number(shape.get("frame"), path, "a frame")): shape for shape in track}
        shown = {frame: shape for frame, shape in shapes.items() if shape.get("outside") != "1"}
        for frame, shape in shown.items():
            box = Box(_corners(shape, path), track.get("label") or MERGED_CLASS, track.get("id", ""))
            boxes.setdefault(frame, []).append(box)
        for frame, later in pairwise(sorted(shapes)):  # A file of key frames has no box for those between.
            if frame in shown and later > frame + 1:
                skipped.update(each for each in saved if frame < each < later)
    first = number(text_of(root, "meta//start_frame") or "0", path, "start_frame")
    count = number(text_of(root, "meta//size") or "0", path, "size")
    last = number(text_of(root, "meta//stop_frame") or str(first + count - 1), path, "stop_frame")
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
        for frame in sorted({*boxes, *(frame for frame in saved if first <= frame <= last)} - skipped)
    ]


def _corners(shape: Element, path: Path) -> list[float]:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name), path, f"a {shape.tag}'s {name}") for name in names]

    degrees = number(shape.get("rotation", "0"), path, "a rotation")
    match shape.tag:
        case "box":
            left, top, right, bottom = xyxy = values("xtl", "ytl", "xbr", "ybr")
            return around_turned(xyxy, ((left + right) / 2, (top + bottom) / 2), degrees)
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            return around_ellipse(x, y, across, down, degrees)
        case "mask":
            return from_corner(*values("left", "top", "width", "height"))
        case "polygon":
            points = [number(value, path) for value in re.split("[,;]", shape.get("points", ""))]
            if len(points) % 2 == 0:
                return around(points)
    return []
