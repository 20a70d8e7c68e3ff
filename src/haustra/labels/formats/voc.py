"""Pascal VOC, in which KUMC and REAL-Colon come too, and the XML of MIT's LabelMe."""

from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from haustra.labels.annotations import Box, ImageAnnotation, around
from haustra.labels.finder import base_name
from haustra.labels.formats.markup import text_of
from haustra.labels.formats.numbers import number, stated_size
from haustra.labels.types import MERGED_CLASS

CORNERS = ("xmin", "ymin", "xmax", "ymax")
KUMC_UNSORTED = ("train2019", "Annotation")  # All its videos lie in one folder; only `path` tells them apart.


def read_voc(path: Path, root: Element) -> list[ImageAnnotation]:
    boxes = [
        Box(
            xyxy,
            text_of(each, "name") or MERGED_CLASS,
            text_of(each, "unique_id") or text_of(each, "trackid"),
        )
        for each in root.iter("object")
        if text_of(each, "deleted") != "1"
        for xyxy in _outlines(each, path) or [[]]
    ]
    # Files get renamed in pairs, and `filename` is then stale, so the label's own name comes first.
    names = tuple(filter(None, (path.stem, base_name(text_of(root, "filename")))))
    width, height = (text_of(root, "size/width"), text_of(root, "size/height"))
    annotation = ImageAnnotation(path, names, boxes, stated_size(width, height, path))
    if path.absolute().parts[-3:-1] == KUMC_UNSORTED:
        video = PureWindowsPath(text_of(root, "path")).parts[1:-1][-3:]
        annotation.group, annotation.centre = "-".join(("kumc", *video)) * bool(video), "kumc"
    return [annotation]


def _outlines(thing: Element, path: Path) -> list[list[float]]:
    if boxes := thing.findall("bndbox") or thing.findall("segm/box"):
        return [[number(text_of(box, corner), path, corner) for corner in CORNERS] for box in boxes]
    points = [
        number(text_of(point, axis), path, axis) for point in thing.iterfind("polygon/pt") for axis in "xy"
    ]
    return [around(points)] if points else []
