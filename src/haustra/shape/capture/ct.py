"""The phantom's centerline and surface, from files in the CT's coordinates."""

from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.geometry.points import POSITION, POSITION_COLUMNS, numbers
from haustra.storage import limits
from haustra.storage.files import existing
from haustra.storage.tables import read_table

CENTERLINE_MM = (100, 10_000)
MESH_SUFFIXES = (".stl", ".ply", ".obj")
SURFACE_POINTS = 100_000  # About 1.3 mm apart on a colon, which is finer than a depth pixel.


def read_centerline(path: Path) -> Curve:
    """From a table of `x_mm`, `y_mm` and `z_mm` in LPS, anus first, as `haustra plan` writes it."""
    centerline = Curve.through(numbers(read_table(path, POSITION_COLUMNS), POSITION))
    if len(centerline.arc_mm) < 2 or not CENTERLINE_MM[0] < centerline.length_mm < CENTERLINE_MM[1]:
        raise HaustraError(f"{path}: this is not the length of a colon. List its points in millimetres.")
    return centerline


def read_surface(path: Path) -> np.ndarray:
    """(n, 3) points spread evenly over a mesh, in LPS. Slicer's `SPACE=RAS` header is followed."""
    import trimesh

    limits.ARRAY_BYTES.check(existing(path).stat().st_size, path)
    unreadable = HaustraError(f"{path}: this is not a readable surface. Save it as STL, PLY or OBJ.")
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise unreadable
    try:
        mesh = trimesh.load_mesh(path, process=False, skip_materials=True)
        points_mm = np.asarray(trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0])
    except (LookupError, TypeError, ValueError):
        raise unreadable from None
    with path.open("rb") as file:
        return points_mm * [-1, -1, 1] if b"SPACE=RAS" in file.read(512) else points_mm
