"""The centerline of a lumen, from the anus to the cecum."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.graph import MCP_Geometric

from haustra.colon.chambers import Chambers, find_chambers
from haustra.colon.route import find_route, usual_narrowing
from haustra.colon.volume import Volume
from haustra.errors import HaustraError
from haustra.geometry.curves import STEP_MM, Curve, evenly, interpolation

SMOOTHING_MM = 4.0
WIGGLE_RADII, LEAST_WIGGLE_MM = 0.8, 5.0
"""In a wide lumen the deepest way swings from pouch to pouch. Swings on this scale are taken out."""
BLURS_MM = np.array([5.0, 7.0, 10.0, 14.0, 20.0, 28.0])
THINNEST_MM = 3.0  # The radius given to a collapsed stretch.
FARTHEST_END_MM = 30.0  # From the lumen, for an end that the user gives.


@dataclass(frozen=True)
class Trace:
    centerline: Curve
    radius_mm: np.ndarray
    bridged: np.ndarray
    lumen: Volume
    """The colon alone: the chambers on the way and the pockets beside them."""
    left_out_mm3: float
    narrowing: float
    """At a usual fold, as a fraction of the lumen's radius."""


def trace_centerline(
    lumen: Volume,
    anus_mm: np.ndarray | None = None,
    cecum_mm: np.ndarray | None = None,
    max_gap_mm: float = 0.0,
) -> Trace:
    """Find the colon's course through `lumen`. Either end may be given; otherwise it is found."""
    chambers = find_chambers(lumen, max_gap_mm)
    ends = [_voxel_near(chambers, point, name) for point, name in ((anus_mm, "anus"), (cecum_mm, "cecum"))]
    first, last = (None if end is None else int(chambers.labels[*end]) for end in ends)
    route = find_route(chambers, first, last)
    if len(route) < 2:
        raise HaustraError(
            f"no lumen leads from the anus to a cecum, even across gaps of {max_gap_mm:.0f} mm. "
            "Check that this is a whole colon."
        )
    doors = [chambers.doors[here][there] for here, there in pairwise(route)]
    entries = [
        _anus(chambers, route[0], lumen) if ends[0] is None else ends[0],
        *(door.enter for door in doors),
    ]
    exits = [
        *(door.leave for door in doors),
        _pole(chambers, route[-1], entries[-1]) if ends[1] is None else ends[1],
    ]
    legs = [_path(chambers, *leg) for leg in zip(route, entries, exits, strict=True)]
    rough_mm = chambers.depth.to_lps(np.vstack(legs))
    rough_mm = evenly(rough_mm, 1.0).points_mm
    centerline = evenly(_without_wiggles(rough_mm, _depth_mm(chambers, rough_mm)))
    points_mm = centerline.points_mm
    depth_mm = _depth_mm(chambers, points_mm)
    bridged = np.zeros(len(points_mm), bool)
    for door in doors:
        if door.gap_mm:
            sides_mm = chambers.depth.to_lps(np.array([door.leave, door.enter]))
            start, end = np.linalg.norm(points_mm - sides_mm[:, None], axis=2).argmin(axis=1)
            bridged[start : end + 1] = True
    kept = _with_pockets(chambers, route, points_mm, depth_mm)
    return Trace(
        centerline,
        np.maximum(ndimage.gaussian_filter1d(depth_mm.astype(float), SMOOTHING_MM / STEP_MM), THINNEST_MM),
        bridged,
        chambers.depth.with_voxels(np.append(kept, False)[chambers.labels]),
        float(chambers.volumes_mm3[~kept].sum()),
        usual_narrowing(chambers),
    )


def _voxel_near(chambers: Chambers, point_mm: np.ndarray | None, name: str) -> np.ndarray | None:
    if point_mm is None:
        return None
    voxels = np.argwhere(chambers.labels >= 0)
    distances_mm = np.linalg.norm(chambers.depth.to_lps(voxels) - point_mm, axis=1)
    if distances_mm.min() > FARTHEST_END_MM:
        raise HaustraError(
            f"the landmark for the {name} is {distances_mm.min():.0f} mm from the lumen. "
            "Move it into the colon, and check whether its file is in LPS or RAS."
        )
    return voxels[distances_mm.argmin()]


def _anus(chambers: Chambers, chamber: int, lumen: Volume) -> np.ndarray:
    """The middle of the chamber's lowest layer, which is the cut if the scan cuts the rectum off."""
    voxels = chambers.voxels(chamber)
    lowest = voxels[voxels[:, 0] <= voxels[:, 0].min() + 2 // lumen.spacing_mm[0]]
    return lowest[np.linalg.norm(lowest - lowest.mean(axis=0), axis=1).argmin()]


def _pole(chambers: Chambers, chamber: int, entry: np.ndarray) -> np.ndarray:
    """The far end of the last chamber, short of the wall and of anything as thin as an appendix."""
    voxels = chambers.voxels(chamber)
    voxels = voxels[chambers.depth.voxels[*voxels.T] >= chambers.radii_mm[chamber] / 4]
    return voxels[np.linalg.norm((voxels - entry) * chambers.depth.spacing_mm, axis=1).argmax()]


def _path(chambers: Chambers, chamber: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The cheapest way through one chamber, where it is cheap to be far from the wall."""
    box = chambers.boxes[chamber]
    corner = np.array([side.start for side in box])
    inside = chambers.labels[box] == chamber
    costs = np.full(inside.shape, np.inf)
    costs[inside] = chambers.depth.voxels[box][inside] ** -3.0
    search = MCP_Geometric(costs, sampling=tuple(chambers.depth.spacing_mm))
    search.find_costs([start - corner], [end - corner])
    return search.traceback(end - corner) + corner


def _depth_mm(chambers: Chambers, points_mm: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(chambers.depth.voxels, chambers.depth.to_index(points_mm).T, order=1)


def _without_wiggles(points_mm: np.ndarray, radius_mm: np.ndarray) -> np.ndarray:
    """Blur points that are 1 mm apart, more where the lumen is wide.

    Blurring what is left, and adding it back, restores the true bends, which a blur alone would cut.
    """
    wanted_mm = np.maximum(
        WIGGLE_RADII * ndimage.gaussian_filter1d(radius_mm.astype(float), 15), LEAST_WIGGLE_MM
    )
    shares = interpolation(wanted_mm, BLURS_MM).T[..., None]
    line_mm = np.zeros_like(points_mm)
    for _ in range(3):
        line_mm += (shares * [_smooth(points_mm - line_mm, blur_mm) for blur_mm in BLURS_MM]).sum(axis=0)
    return line_mm


def _smooth(points_mm: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur that leaves both ends where they are."""
    margin = int(4 * sigma) + 1
    padded = np.pad(points_mm, ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(padded, sigma, axis=0)[margin:-margin]


def _with_pockets(
    chambers: Chambers, route: list[int], points_mm: np.ndarray, depth_mm: np.ndarray
) -> np.ndarray:
    """Which chambers are colon: those on the route, and those that open wide into it within its reach."""
    distances_mm = np.linalg.norm(chambers.centres_mm[:, None] - points_mm, axis=2)
    in_reach = (distances_mm < 2.5 * depth_mm + 5).any(axis=1)
    kept = np.zeros(len(in_reach), bool)
    kept[route] = True
    waiting = list(route)
    while waiting:
        for there, door in chambers.doors[waiting.pop()].items():
            if in_reach[there] and not kept[there] and door.radius_mm > 0.6 * chambers.radii_mm[there]:
                kept[there] = True
                waiting.append(there)
    return kept
