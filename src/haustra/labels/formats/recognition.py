"""Which reader a label file needs."""

from collections.abc import Callable
from pathlib import Path

from haustra.errors import FileError
from haustra.labels.annotations import ImageAnnotation, NotLabelsError
from haustra.labels.finder import Finder
from haustra.labels.formats import cvat, markup, voc
from haustra.labels.formats.coco import read_coco, read_kvasir
from haustra.labels.formats.label_studio import is_label_studio, read_label_studio
from haustra.labels.formats.labelme import read_labelme
from haustra.labels.formats.lines import Names, read_lines
from haustra.labels.formats.masks import read_mask
from haustra.labels.formats.table import read_box_table
from haustra.labels.tree import TABLE_SUFFIXES, walk
from haustra.storage.formats import read_json
from haustra.video.images import is_image

FORMATS = (
    "COCO, Pascal VOC, YOLO, CVAT XML, LabelMe, Label Studio, a table of boxes, or `images` beside `masks`"
)


def read_label_file(
    file: Path, class_names: Callable[[Path], Names], images: Path | None
) -> list[ImageAnnotation]:
    suffix = file.suffix.lower()
    if suffix == ".json":
        return _json(file)
    if suffix == ".xml":
        return _xml(file, images or file.parent)
    if suffix == ".txt":
        return read_lines(file, class_names)
    if suffix in TABLE_SUFFIXES:
        return read_box_table(file)
    if is_image(file):
        return read_mask(file)
    raise FileError(file, "this is not a label file.", f"Give {FORMATS}, as a file or a folder.")


def _json(file: Path) -> list[ImageAnnotation]:
    content = read_json(file)
    if is_label_studio(content):
        return read_label_studio(file, content)
    if isinstance(content, dict):
        if "shapes" in content:
            return read_labelme(file, content)
        if {"images", "annotations"} & content.keys():
            return read_coco(file, content)
        if any(isinstance(each, dict) and "bbox" in each for each in content.values()):
            return read_kvasir(file, content)
    raise NotLabelsError(
        file, "this JSON is not COCO's, LabelMe's or Label Studio's.", "Export the labels as COCO."
    )


def _xml(file: Path, images: Path) -> list[ImageAnnotation]:
    root = markup.read_xml(file)
    if root.tag == "annotation":
        return voc.read_voc(file, root)
    if root.tag == "annotations":
        return cvat.read_cvat(file, root, lambda: Finder(walk(images).image_files).names())
    raise NotLabelsError(file, "this XML is neither Pascal VOC nor CVAT.", "Export it as one of them.")
