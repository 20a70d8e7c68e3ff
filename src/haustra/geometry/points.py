"""Named points: 3D Slicer's markups (.mrk.json, .fcsv) and tables. In memory they are always LPS."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, FiniteFloat

from haustra.errors import HaustraError
from haustra.geometry.transforms import FLIP_RAS
from haustra.progress import log
from haustra.storage.files import read_text, write_text
from haustra.storage.formats import read_json, validated
from haustra.storage.tables import MissingColumnsError, Row, read_table

SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.0.json#"
)
POSITION = ("x_mm", "y_mm", "z_mm")
POSITION_COLUMNS = {"x_mm": ("x",), "y_mm": ("y",), "z_mm": ("z",)}
LPS_COLUMNS = {
    axis: (f"{axis}_mm", f"{axis}_lps_mm", letter) for axis, letter in zip("xyz", "lps", strict=True)
}
RAS_COLUMNS = {letter: (f"{letter}_mm", f"{axis}_ras_mm") for axis, letter in zip("xyz", "ras", strict=True)}

FARTHEST_MM = (
    1e5  # No tracker or scanner reaches 100 m. NDI writes -3.697314E28 for a tool that it cannot see.
)
MM_PER_UNIT = {"mm": 1.0, "um": 1e-3}

Triple = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Point = tuple[str, np.ndarray]
_Entry = tuple[str, np.ndarray | None]
"""A point that is not placed has no position."""


class _ControlPoint(BaseModel):
    label: str = ""
    position: Triple | Literal[""] | None = None
    positionStatus: Literal["defined", "undefined", "preview", "missing"] = "defined"


class _Markup(BaseModel):
    coordinateSystem: Literal["LPS", "RAS"] = "LPS"
    coordinateUnits: Literal["mm", "um"] | tuple[Literal["mm", "um"], str, str] = "mm"
    controlPoints: list[_ControlPoint] = []


class _Markups(BaseModel):
    markups: list[_Markup]


def numbers(rows: Sequence[Row], columns: Sequence[str]) -> np.ndarray:
    """(rows, columns)"""
    return np.array([[row.number(column) for column in columns] for row in rows]).reshape(-1, len(columns))


def read_points(path: Path) -> list[Point]:
    """Every placed point with its name, which may be empty."""
    entries = list({".json": _read_json, ".fcsv": _read_fcsv}.get(path.suffix.lower(), _read_table)(path))
    points = [(name, point_mm) for name, point_mm in entries if point_mm is not None]
    if unplaced := [name or "(no name)" for name, point_mm in entries if point_mm is None]:
        log.warning(
            "%s: %d left out, as skipped or not placed: %s.", path, len(unplaced), ", ".join(unplaced)
        )
    if any(np.abs(point_mm).max() > FARTHEST_MM for _, point_mm in points):
        raise HaustraError(
            f"{path}: a point lies over {FARTHEST_MM / 1000:g} m away. Give them in millimetres."
        )
    if not points:
        raise HaustraError(f"{path}: it holds no placed point. Add one, or leave the file out.")
    return points


def _read_json(path: Path) -> Iterable[_Entry]:
    remedy = "These are not Slicer markups: save the point list from Slicer as .mrk.json."
    for markup in validated(read_json(path), _Markups, path, remedy).markups:
        units = markup.coordinateUnits
        scale = MM_PER_UNIT[units if isinstance(units, str) else units[0]]
        sign = FLIP_RAS if markup.coordinateSystem == "RAS" else 1
        for point in markup.controlPoints:
            placed = point.position and point.positionStatus == "defined"
            yield point.label.strip(), np.array(point.position) * sign * scale if placed else None


def _read_fcsv(path: Path) -> Iterable[_Entry]:
    """Slicer's older format. Its rows may have more cells than its header names, so it is no plain table."""
    text = read_text(path)
    system = re.search(r"CoordinateSystem\s*=\s*(\w+)", text)
    if system is None or system[1] not in ("RAS", "0", "LPS", "1"):
        raise HaustraError(
            f"{path}: it needs a line `# CoordinateSystem = LPS` or `= RAS`. Save it from Slicer again."
        )
    sign = FLIP_RAS if system[1] in ("RAS", "0") else 1
    for line, written in enumerate(text.splitlines(), start=1):
        cells = next(csv.reader([written[: csv.field_size_limit()]]))
        if "".join(cells).strip() and not cells[0].lstrip().startswith("#"):
            row = Row.of(path, line, dict(zip("xyz", cells[1:], strict=False)))
            placed = "".join(cells[14:15]).strip() in ("", "2")  # Else unplaced, being placed, or skipped.
            yield "".join(cells[11:12]).strip(), numbers([row], "xyz")[0] * sign if placed else None


def _read_table(path: Path) -> Iterable[_Entry]:
    """Columns x, y, z or l, p, s are LPS; r, a, s are RAS, as Slicer exports them."""
    optional = {"name": ("label", "target", "landmark"), "defined": (), "system": ("coordinate system",)}
    try:
        rows, axes, sign = read_table(path, LPS_COLUMNS, optional), "xyz", np.ones(3)
    except MissingColumnsError as error:
        try:
            rows, axes, sign = read_table(path, RAS_COLUMNS, optional), "ras", FLIP_RAS
        except MissingColumnsError:
            raise error from None
    for row in rows:
        system = row.text("system").upper()
        if system not in ("", "RAS", "LPS") or (axes, system) == ("ras", "LPS"):
            raise row.error(f"its coordinate system is {system!r}. Write LPS or RAS, as its columns are.")
        placed = row.text("defined").casefold() not in ("0", "false", "no")
        point_mm = numbers([row], axes)[0] * (FLIP_RAS if system == "RAS" else sign) if placed else None
        yield row.text("name"), point_mm


def write_markups(
    path: Path, points: Iterable[Point], kind: Literal["Fiducial", "Curve"] = "Fiducial"
) -> None:
    placed = [
        {"label": name, "position": point_mm.round(3).tolist(), "positionStatus": "defined"}
        for name, point_mm in points
    ]
    markup = {"type": kind, "coordinateSystem": "LPS", "controlPoints": placed}
    write_text(path, json.dumps({"@schema": SCHEMA, "markups": [markup]}, indent=1) + "\n")
