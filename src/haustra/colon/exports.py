"""A colon as files for other programs: a table, and markups for 3D Slicer."""

from pathlib import Path

import numpy as np

from haustra.colon.anatomy import Colon
from haustra.colon.landmarks import LANDMARKS
from haustra.geometry.points import Point, write_markups
from haustra.storage.tables import write_table

CURVE_EVERY_MM = 10.0  # Slicer draws a spline through the points, and is slow with many.


def landmark_points(colon: Colon) -> list[Point]:
    return list(
        zip(LANDMARKS, colon.centerline.at(np.r_[0, colon.junctions_mm, colon.length_mm]), strict=True)
    )


def export_colon(colon: Colon, folder: Path) -> None:
    line = colon.centerline
    numbers = np.column_stack([line.points_mm, line.arc_mm, colon.radius_mm]).round(2).tolist()
    write_table(
        folder / "centerline.csv",
        ("x_mm", "y_mm", "z_mm", "arc_mm", "radius_mm", "segment", "bridged"),
        (
            [*row, colon.segment(row[3]), int(bridged)]
            for row, bridged in zip(numbers, colon.bridged, strict=True)
        ),
    )
    arcs_mm = np.linspace(0, colon.length_mm, int(colon.length_mm / CURVE_EVERY_MM) + 2)
    write_markups(folder / "centerline.mrk.json", (("", point_mm) for point_mm in line.at(arcs_mm)), "Curve")
    write_markups(folder / "landmarks.mrk.json", landmark_points(colon))
    if colon.targets:
        write_markups(
            folder / "targets.mrk.json", ((one.name, np.array(one.position_mm)) for one in colon.targets)
        )
        write_table(
            folder / "targets.csv",
            ("name", "x_mm", "y_mm", "z_mm", "arc_mm", "segment"),
            (
                [one.name, *np.round([*one.position_mm, one.arc_mm], 2), colon.segment(one.arc_mm)]
                for one in colon.targets
            ),
        )
