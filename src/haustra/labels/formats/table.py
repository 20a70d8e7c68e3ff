"""Boxes in a table: one table for many images, or one for each."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from haustra.labels.annotations import Box, ImageAnnotation, NotLabelsError, from_centre, from_corner
from haustra.labels.types import MERGED_CLASS
from haustra.labels.words import CLEAR_WORDS, PATIENT_COLUMN
from haustra.storage.tables import Columns, MissingColumnsError, Row, plain_name, read_table, refuse_thousands

WIDTH_HEIGHT = {
    "w": ("width", "bw", "box_width", "bbox_width", "bbox_w"),
    "h": ("height", "bh", "box_height", "bbox_height", "bbox_h"),
}
CORNERS = {
    "xmin": ("x1", "left", "xtl", "min_x"),
    "ymin": ("y1", "top", "ytl", "min_y"),
    "xmax": ("x2", "right", "xbr", "max_x"),
    "ymax": ("y2", "bottom", "ybr", "max_y"),
}
CENTRE = {
    "cx": ("xc", "x_center", "x_centre", "center_x", "centre_x"),
    "cy": ("yc", "y_center", "y_centre", "center_y", "centre_y"),
    **WIDTH_HEIGHT,
}
CORNER = {"x": ("xmin", "x1", "left", "bbox_x"), "y": ("ymin", "y1", "top", "bbox_y"), **WIDTH_HEIGHT}
STYLES: list[tuple[Columns, Callable[..., list[float]]]] = [
    (CORNERS, lambda *corners: list(corners)),
    (CENTRE, from_centre),
    (CORNER, from_corner),
]
OPTIONAL = {
    "image": (
        "file",
        "filename",
        "image_filename",
        "image_file",
        "image_name",
        "image_path",
        "path",
        "picture",
    ),
    "image_id": (),
    "class": ("label", "class_name", "label_name", "category", "type"),
    "class_id": ("category_id",),
    "image_width": ("img_width",),
    "image_height": ("img_height",),
    "polyp_id": ("track", "track_id", "lesion_id"),
    "score": ("confidence",),
    "sequence": (),
    "frame": (),
    "centre": ("center", "hospital"),
    **PATIENT_COLUMN,
}
BESIDE_CORNERS = {"image_width": ("img_width", "width"), "image_height": ("img_height", "height")}
LARGEST_FRACTION = 1.5  # No box in pixels ends before this.
BLANK = ("", "na", "nan", "null", "none")


def read_box_table(path: Path) -> list[ImageAnnotation]:
    for columns, corners in STYLES:
        with suppress(MissingColumnsError):
            rows = read_table(path, columns, OPTIONAL | (BESIDE_CORNERS if columns is CORNERS else {}))
            return _annotations(path, rows, columns, corners)
    raise NotLabelsError(
        f"{path}: it has no columns for a box. "
        "Name them xmin, ymin, xmax, ymax; or x, y, width, height; or cx, cy, width, height."
    )


def _annotations(
    path: Path, rows: list[Row], columns: Columns, corners: Callable[..., list[float]]
) -> list[ImageAnnotation]:
    if any(row.number("score", 1) != 1 for row in rows):
        raise NotLabelsError(
            f"{path}: it has scores, so it holds detections. Remove that column if they are true."
        )
    values = [_coordinates(row, columns) for row in rows]
    normalized = all(value <= LARGEST_FRACTION for box in values for value in box)
    if not normalized:
        refuse_thousands(rows, [*columns, "image_width", "image_height"])
    elif columns is CORNER and any(values):
        raise rows[0].error("x and y may be a corner or the centre. Name them cx and cy, or give pixels.")
    named = next((column for column in ("image", "image_id") if any(column in row.cells for row in rows)), "")
    annotations = {} if named else {path.stem: ImageAnnotation(path, (path.stem,))}
    for row, box in zip(rows, values, strict=True):
        if not (name := row.text(named) if named else path.stem):
            raise row.error("it names no image. Fill in the file's name on every row.")
        annotation = annotations.setdefault(name, ImageAnnotation(path, (name,)))
        if annotation.group not in ("", row.text("patient") or annotation.group):
            raise row.error("an earlier row gives this image to another patient. Correct one of them.")
        size = row.number("image_width", 0), row.number("image_height", 0)
        annotation.size, annotation.normalized = size if min(size) > 0 else annotation.size, normalized
        annotation.group, annotation.centre = (
            row.text("patient") or annotation.group,
            row.text("centre") or annotation.centre,
        )
        if row.text("sequence"):
            annotation.sequence, annotation.frame = row.text("sequence"), int(row.number("frame"))
        if box:
            label = row.text("class") or row.text("class_id") or MERGED_CLASS
            annotation.boxes.append(Box(corners(*box), label, row.text("polyp_id")))
    return list(annotations.values())


def _coordinates(row: Row, columns: Columns) -> list[float]:
    """Empty for a row that says its image is polyp-free."""
    label = plain_name(row.text("class"))
    if label in CLEAR_WORDS:
        return []
    if all(plain_name(row.text(column)) in BLANK for column in columns) and label in BLANK:
        return []
    return [row.number(column) for column in columns]
