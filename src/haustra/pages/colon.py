"""Offline 3D pages of a colon: the plan's preview, and a navigated procedure's replay."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from haustra.colon.anatomy import SEGMENTS, Colon
from haustra.colon.exports import landmark_points
from haustra.navigation.navigator import Fix
from haustra.pages.render import write_page

if TYPE_CHECKING:
    from haustra.colon.surface import Surface

SEGMENT_COLORS = ("#b392f0", "#6cb6ff", "#3ddc97", "#ffc14d", "#ff9a62", "#f778ba")
BRIDGED_COLOR = "#ff3b3b"
MOST_REPLAYED = 600  # Frames: about 1 MB.


def _colors(colon: Colon, arc_mm: np.ndarray) -> list[str]:
    bridged = np.interp(arc_mm, colon.centerline.arc_mm, colon.bridged) > 0
    return np.where(bridged, BRIDGED_COLOR, np.take(SEGMENT_COLORS, colon.segment_numbers(arc_mm))).tolist()


def write_preview(path: Path, colon: Colon, surface: "Surface | None") -> None:
    """Without a surface, the wall is drawn as a tube."""
    lengths_mm = np.diff([0, *colon.junctions_mm, colon.length_mm])
    scene = {
        "line": colon.centerline.points_mm[::2].round(1).tolist(),
        "radii": colon.radius_mm[::2].round(1).tolist(),
        "colors": _colors(colon, colon.centerline.arc_mm[::2]),
        "landmarks": [(name, point_mm.round(1).tolist()) for name, point_mm in landmark_points(colon)],
        "targets": [(target.name, target.position_mm) for target in colon.targets],
        "vertices": surface and surface.vertices_mm.astype(float).round(1).ravel().tolist(),
        "triangles": surface and surface.triangles.ravel().tolist(),
    }
    segments = list(zip(SEGMENTS, SEGMENT_COLORS, lengths_mm, strict=True))
    write_page(path, "plan.html", colon=colon, segments=segments, scene=scene)


def write_replay(
    path: Path, colon: Colon, colon_arc_mm: np.ndarray, fixes: Sequence[Fix], summary: Mapping[str, object]
) -> None:
    frames = [
        {
            "time": fix.time_s,
            "arcs": np.round([fix.low_mm, fix.arc_mm, fix.high_mm]).tolist(),
            "segment": fix.segment,
            "state": fix.state,
            "reason": fix.reason,
            "colon": fix.colon_mm.round().astype(int).ravel().tolist(),
            "doubt": fix.colon_radius_mm.round().astype(int).tolist(),
            "markers": fix.markers.markers_mm.round().astype(int).ravel().tolist() if fix.markers else [],
            "scope": fix.scope_mm[::2].round().astype(int).ravel().tolist(),
        }
        for fix in fixes[:: len(fixes) // MOST_REPLAYED + 1]
    ]
    scene = {
        "line": colon.centerline.points_mm[::3].round(1).tolist(),
        "arcs": colon_arc_mm.tolist(),
        "radii": np.interp(colon_arc_mm, colon.centerline.arc_mm, colon.radius_mm).round(1).tolist(),
        "colors": _colors(colon, colon_arc_mm),
        "targets": [(target.name, target.arc_mm) for target in colon.targets],
        "frames": frames,
    }
    write_page(path, "navigation.html", colon=colon, summary=summary, scene=scene)
