"""Boxes in a table: one table for many images, or one for each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from haustra.errors import FileError
from haustra.labels.annotations import Box, ImageAnnotation, NotLabelsError, from_centre, from_corner
from haustra.labels.classes import CLEAR_WORDS
from haustra.labels.patients import PATIENT_COLUMN, patient_key
from haustra.labels.types import MERGED_CLASS
from haustra.storage.quantities import quantity
from haustra.storage.tables import (
    BLANK_WORDS,
    Columns,
    MissingColumnsError,
    Row,
    plain_name,
    read_table,
    refuse_thousands,
)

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
SHARED_COLUMNS = {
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
    "class_id": ("category_id", "cls"),
    "image_width": ("img_width",),
    "image_height": ("img_height",),
    "score": ("confidence", "conf", "probability", "score_fraction"),
    "frame": ("frame_id", "frame_index", "frame_number"),
}
LABEL_COLUMNS = {
    "polyp_id": ("track", "track_id", "lesion_id"),
    "sequence": (),
    "centre": ("center", "hospital"),
    **PATIENT_COLUMN,
}
BESIDE_CORNERS = {"image_width": ("img_width", "width"), "image_height": ("img_height", "height")}
LARGEST_FRACTION = 1.5  # No box in pixels ends before this.


@dataclass(frozen=True)
class BoxTable:
    """A table of labels or of detections, in any of the `STYLES`."""

    rows: list[Row]
    columns: Columns
    corners: Callable[..., list[float]]
    normalized: bool

    @classmethod
    def read(cls, path: Path, optional: Columns, errors: list[FileError] | None = None) -> "BoxTable":
        for columns, corners in STYLES:
            required = {name: (*aliases, f"{name}_px") for name, aliases in columns.items()}
            others = {**SHARED_COLUMNS, **optional, **(BESIDE_CORNERS if columns is CORNERS else {})}
            with suppress(MissingColumnsError):
                rows = read_table(path, required, others, errors)
                values = (quantity(row.text(name), row.units[name]) for row in rows for name in columns)
                table = cls(rows, columns, corners, not any(value > LARGEST_FRACTION for value in values))
                if not table.normalized:
                    refuse_thousands(rows, [*columns, "image_width", "image_height"])
                return table
        remedy = "Name them xmin, ymin, xmax, ymax; or x, y, width, height; or cx, cy, width, height."
        raise NotLabelsError(path, "it has no columns for a box.", remedy)

    def box(self, row: Row) -> list[float]:
        """Empty for a row that says its image is polyp-free."""
        label = row.text("class")
        if plain_name(label) in CLEAR_WORDS or all(
            text.casefold() in BLANK_WORDS for text in (label, *map(row.text, self.columns))
        ):
            return []
        values = [row.number(column) for column in self.columns]
        if self.normalized and self.columns is CORNER:
            raise row.error("x and y may be a corner or the centre.", "Name them cx and cy, or give pixels.")
        return self.corners(*values)


def read_box_table(path: Path) -> list[ImageAnnotation]:
    errors: list[FileError] = []
    table = BoxTable.read(path, LABEL_COLUMNS, errors)
    if any(row.number("score", 1) != 1 for row in table.rows):
        raise NotLabelsError(
            path, "it has scores, so it holds detections.", "Remove that column if they are true."
        )
    named = next((name for name in ("image", "image_id") if any(name in row.cells for row in table.rows)), "")
    annotations = {} if named else {path.stem: ImageAnnotation(path, (path.stem,))}
    for row in table.rows:
        name = row.text(named) if named else path.stem
        annotation = annotations.setdefault(name, ImageAnnotation(path, (name,) * bool(name)))
        try:
            _add(annotation, row, table)
        except FileError as error:
            annotation.errors += (error,)
    return [*annotations.values(), *(ImageAnnotation(path, (), errors=(error,)) for error in errors)]


def _add(annotation: ImageAnnotation, row: Row, table: BoxTable) -> None:
    if not annotation.names:
        raise row.error("it names no image.", "Fill in the file's name on every row.")
    if len({patient_key(annotation.group), patient_key(row.text("patient"))} - {""}) > 1:
        raise row.error("an earlier row gives this image to another patient.", "Correct one of them.")
    size = row.number("image_width", 0), row.number("image_height", 0)
    annotation.size, annotation.normalized = size if min(size) >= 1 else annotation.size, table.normalized
    annotation.group = row.text("patient") or annotation.group
    annotation.centre = row.text("centre") or annotation.centre
    if row.text("sequence"):
        annotation.sequence, annotation.frame = row.text("sequence"), int(row.number("frame"))
    if xyxy := table.box(row):
        label = row.text("class") or row.text("class_id") or MERGED_CLASS
        annotation.boxes.append(Box(xyxy, label, row.text("polyp_id"), place=row.place))
