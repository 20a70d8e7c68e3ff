"""The phantom's centerline and surface, from files in the CT's coordinates."""

from pathlib import Path

import numpy as np

from haustra.errors import HaustraError, require_extra
from haustra.geometry.curves import Curve
from haustra.geometry.points import read_points
from haustra.geometry.transforms import FLIP_RAS
from haustra.storage import limits
from haustra.storage.files import existing

CENTERLINE_MM = (100, 10_000)
MESH_SUFFIXES = (".stl", ".ply", ".obj")
SURFACE_POINTS = 100_000  # About 1.3 mm apart on a colon, which is finer than a depth pixel.


def read_centerline(path: Path) -> Curve:
    """From a table or a Slicer curve, anus first, as `haustra plan` writes them."""
    centerline = Curve.through(np.array([point_mm for _, point_mm in read_points(path)]))
    if len(centerline.arc_mm) < 2 or not CENTERLINE_MM[0] < centerline.length_mm < CENTERLINE_MM[1]:
        raise HaustraError(f"{path}: this is not the length of a colon. List its points in millimetres.")
    return centerline


def read_surface(path: Path) -> np.ndarray:
    """(n, 3) points spread evenly over a mesh, in LPS. Slicer's `SPACE=RAS` header is followed."""
    require_extra("ct", "trimesh", "Reading a surface")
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
        return points_mm * FLIP_RAS if b"SPACE=RAS" in file.read(512) else points_mm
