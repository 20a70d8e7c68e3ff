"""The lumen as a graph: chambers round its widest places, joined by doors at the necks between them."""

from collections import Counter
from dataclasses import dataclass

import edt
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import watershed

from haustra.colon.volume import Volume

SMALLEST_CHAMBER_MM = 8.0  # Closer peaks are one chamber, however narrow the lumen.
BRIDGES_A_PIECE = 3  # From one blind end: the shortest ones.
INNER_GAP_MM = 60.0  # Within one piece, whose two parts then hang together only where walls touch.
SMALLEST_STEPPING_STONE_MM3 = 5000.0  # Smaller bubbles are as often in the small bowel.


@dataclass(frozen=True)
class Door:
    """The way from one chamber to another."""

    leave: np.ndarray
    enter: np.ndarray
    """The voxels on its two sides, as indices."""
    radius_mm: float
    gap_mm: float = 0.0
    """Above zero where the lumen is collapsed, and the door is a bridge."""

    def reversed(self) -> "Door":
        return Door(self.enter, self.leave, self.radius_mm, self.gap_mm)


@dataclass(frozen=True)
class Chambers:
    depth: Volume
    """Each voxel's distance from the wall, in mm."""
    labels: np.ndarray
    """Each voxel's chamber, or -1."""
    boxes: list[tuple[slice, ...]]
    centres_mm: np.ndarray
    radii_mm: np.ndarray
    volumes_mm3: np.ndarray
    pieces: np.ndarray
    """Which connected piece of lumen each chamber is in."""
    doors: list[dict[int, Door]]
    """For each chamber, its doors by the chamber that they lead to."""

    def voxels(self, chamber: int) -> np.ndarray:
        box = self.boxes[chamber]
        return np.argwhere(self.labels[box] == chamber) + [side.start for side in box]


def find_chambers(lumen: Volume, max_gap_mm: float) -> Chambers:
    """Split the lumen by a watershed of its depth, and bridge gaps of up to `max_gap_mm` between pieces."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    lumen = lumen.cropped()
    depth = lumen.with_voxels(edt.edt(lumen.voxels, anisotropy=tuple(lumen.spacing_mm)))
    peaks = _peaks(depth)
    labels = np.zeros(lumen.voxels.shape, np.int32)
    labels[*peaks.T] = np.arange(1, len(peaks) + 1)
    labels = watershed(-depth.voxels, labels, mask=lumen.voxels)
    labels -= 1
    hosts = _hosts(depth.to_lps(peaks), depth.voxels[*peaks.T], _doors(labels, depth.voxels, len(peaks)))
    kept, numbers = np.unique(hosts, return_inverse=True)
    peaks, labels = peaks[kept], np.append(numbers, -1).astype(np.int32)[labels]
    boxes = ndimage.find_objects(labels + 1)
    volumes_mm3 = np.bincount(labels[labels >= 0]) * lumen.voxel_mm3
    doors = _doors(labels, depth.voxels, len(peaks))
    pairs = np.array([(here, there) for here, own in enumerate(doors) for there in (here, *own)])
    pieces = connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T))))[1]
    chambers = Chambers(
        depth, labels, boxes, depth.to_lps(peaks), depth.voxels[*peaks.T], volumes_mm3, pieces, doors
    )
    _add_bridges(chambers, max_gap_mm)
    return chambers


def _peaks(depth: Volume) -> np.ndarray:
    """Local maxima of depth, less those inside the ball of a deeper one."""
    flat = depth.voxels.ravel()
    places = np.flatnonzero(flat)
    strides = np.array([depth.voxels[0].size, depth.voxels.shape[2], 1])
    for offset in (np.argwhere(np.ones((3, 3, 3))) - 1) @ strides:
        places = places[flat[places] >= flat[places + offset]]
    places = places[np.argsort(-flat[places], kind="stable")]
    peaks = np.column_stack(np.unravel_index(places, depth.voxels.shape))
    points_mm = depth.to_lps(peaks)
    tree = KDTree(points_mm)
    kept = np.ones(len(peaks), bool)
    for number, point_mm in enumerate(points_mm):
        if kept[number]:
            near = np.array(tree.query_ball_point(point_mm, max(flat[places[number]], SMALLEST_CHAMBER_MM)))
            kept[near[near > number]] = False
    return peaks[kept]


def _hosts(centres_mm: np.ndarray, radii_mm: np.ndarray, doors: list[dict[int, Door]]) -> np.ndarray:
    """The chamber that each belongs to: a haustral pocket opens wide into a larger chamber close by."""
    hosts = np.arange(len(doors))
    for pocket, own in enumerate(doors):  # Widest first, so a neighbour's host is known.
        for there in sorted(own, key=lambda there: -own[there].radius_mm):
            host = hosts[there]
            if (
                own[there].radius_mm > 0.7 * radii_mm[pocket]
                and radii_mm[pocket] < 0.6 * radii_mm[host]
                and np.linalg.norm(centres_mm[pocket] - centres_mm[host]) < 2 * radii_mm[host]
            ):
                hosts[pocket] = host
                break
    return hosts


def _doors(labels: np.ndarray, depth_mm: np.ndarray, count: int) -> list[dict[int, Door]]:
    """The deepest pair of neighbouring voxels on each border between two chambers."""
    flat, depths_mm = labels.ravel(), depth_mm.ravel()
    inside = np.flatnonzero(flat >= 0)
    borders = []
    for stride in (labels[0].size, labels.shape[2], 1):
        beyond = flat[inside + stride]
        places = inside[(beyond >= 0) & (beyond != flat[inside])]
        borders.append(np.column_stack([places, places + stride]))
    pairs = np.vstack(borders)
    pairs = pairs[np.argsort(-depths_mm[pairs].sum(axis=1), kind="stable")]
    first = np.unique(np.sort(flat[pairs], axis=1) @ [count, 1], return_index=True)[1]
    doors: list[dict[int, Door]] = [{} for _ in range(count)]
    for pair in pairs[first]:
        here, there = flat[pair].tolist()
        leave, enter = np.column_stack(np.unravel_index(pair, labels.shape))
        doors[here][there] = Door(leave, enter, float(depths_mm[pair].mean()))
        doors[there][here] = doors[here][there].reversed()
    return doors


def _add_bridges(chambers: Chambers, max_gap_mm: float) -> None:
    """Join blind ends that face each other, in two pieces or in one, by their closest voxels."""
    large = np.bincount(chambers.pieces, chambers.volumes_mm3)[chambers.pieces] > SMALLEST_STEPPING_STONE_MM3
    ends = [
        end for end in np.flatnonzero(large & (chambers.radii_mm > 4)).tolist() if _is_blind(chambers, end)
    ]
    voxels = {}
    for end in ends:
        own = chambers.voxels(end)
        own = own[chambers.depth.voxels[*own.T] >= min(3.0, chambers.radii_mm[end])]
        voxels[end] = own[:: len(own) // 300 + 1]
    trees = {end: KDTree(chambers.depth.to_lps(own)) for end, own in voxels.items()}
    bridges = {}
    for number, here in enumerate(ends):
        for there in ends[:number]:
            apart_mm = np.linalg.norm(chambers.centres_mm[here] - chambers.centres_mm[there])
            if there in chambers.doors[here] or apart_mm > max_gap_mm + 100:
                continue
            gaps_mm, nearest = trees[there].query(trees[here].data, distance_upper_bound=max_gap_mm)
            best = gaps_mm.argmin()
            if gaps_mm[best] < (np.inf if chambers.pieces[here] != chambers.pieces[there] else INNER_GAP_MM):
                bridges[here, there] = Door(
                    voxels[here][best], voxels[there][nearest[best]], 0.0, float(gaps_mm[best])
                )
    offered: Counter[tuple[int, int]] = Counter()
    for (here, there), bridge in sorted(bridges.items(), key=lambda item: item[1].gap_mm):
        sides = (here, chambers.pieces[there]), (there, chambers.pieces[here])
        offered.update(sides)
        if max(offered[side] for side in sides) <= BRIDGES_A_PIECE:
            chambers.doors[here][there], chambers.doors[there][here] = bridge, bridge.reversed()


def _is_blind(chambers: Chambers, chamber: int) -> bool:
    """Whether the lumen goes on from this chamber to one side at most."""
    wide = [
        there
        for there, door in chambers.doors[chamber].items()
        if door.radius_mm > chambers.radii_mm[chamber] / 2
    ]
    ways = chambers.centres_mm[wide] - chambers.centres_mm[chamber]
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    return bool((ways @ ways.T > -0.2).all())
