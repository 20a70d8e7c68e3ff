"""What may be the colon's lumen: a mask's voxels, or a CT's gas and tagged fluid."""

from itertools import pairwise

import edt
import numpy as np
from scipy import ndimage

from haustra.colon.volume import Volume
from haustra.errors import HaustraError

CT_GRID_MM = 1.7  # A wall of 1 mm still lifts a voxel of this size above GAS_HU.
MASK_GRID_MM = 2.2
MASK_FILLED = 0.7  # Over 2/3, so that a wall one voxel thick survives coarsening.
THICK_SLICE_MM = 2.6
EMPTY_SLICE_MM = 10.0  # How far outside the lumen a voxel counts as lying, at most.
GAS_HU = -800
LUNG_HU = -500  # Lung, with its fine vessels, lies below this; a bowel's gas lies far below.
LUNG_FRACTION = 0.4  # In bowel gas, under 0.2 of the inner voxels are denser than CLEAR_HU.
CLEAR_HU = -930
TAGGED_HU = 200
SURFACE_MM = 4.0  # The blur between gas and the fluid under it.
SMALLEST_SURFACE_MM2 = 40.0
SMALLEST_PIECE_MM3 = 1000.0


def find_lumen(scan: Volume, label: int | None = None) -> Volume:
    """A boolean volume on a coarser grid. It may still hold stomach and small bowel; the route
    leaves them out.

    `label` picks the colon's value from a mask of several organs.
    """
    sample = np.nan_to_num(scan.voxels[::3, ::3, ::3])
    if sample.min() < GAS_HU:
        if label is not None:
            raise HaustraError("it is a CT, and --label is for a mask of several organs. Leave --label out.")
        lumen = _segment_ct(scan.coarsened(CT_GRID_MM))
    else:
        filled = scan.with_voxels(_mask(scan.voxels, sample, label)).coarsened(MASK_GRID_MM)
        lumen = filled.with_voxels(filled.voxels > MASK_FILLED)
    if lumen.spacing_mm.max() > THICK_SLICE_MM:
        lumen = _with_thin_slices(lumen)
    pieces = ndimage.label(lumen.voxels, np.ones((3, 3, 3)))[0]
    large = np.bincount(pieces[lumen.voxels], minlength=1) * lumen.voxel_mm3 >= SMALLEST_PIECE_MM3
    if not large.any():
        raise HaustraError("it shows no lumen. Give a CT colonography, or a mask of the colon.")
    return lumen.with_voxels(large[pieces])


def _with_thin_slices(lumen: Volume) -> Volume:
    """Interpolate each slice's signed distance from the wall.

    In thick slices, two loops that touch open as wide into each other as the lumen goes on along itself.
    """
    axis = int(lumen.spacing_mm.argmax())
    factor, in_plane_mm = (
        int(np.ceil(lumen.spacing_mm[axis] / MASK_GRID_MM)),
        np.delete(lumen.spacing_mm, axis),
    )
    distances_mm = [
        np.clip(edt.sdf(np.pad(plane, 1), anisotropy=tuple(in_plane_mm))[1:-1, 1:-1], -EMPTY_SLICE_MM, None)
        for plane in np.moveaxis(lumen.voxels, axis, 0)
    ]
    planes = [
        (factor - step) * here + step * following > 0
        for here, following in pairwise(distances_mm)
        for step in range(factor)
    ]
    voxels = np.stack([*planes, distances_mm[-1] > 0], axis)
    return lumen.with_voxels(voxels, 0, np.where(np.arange(3) == axis, 1 / factor, 1))


def _mask(voxels: np.ndarray, sample: np.ndarray, label: int | None) -> np.ndarray:
    if label is not None:
        return voxels == label
    values = np.unique(sample[sample != 0])
    if len(values) > 1 and values[-1] > 1:
        raise HaustraError(
            f"it has {len(values)} values from {values[0]:g} to {values[-1]:g}, so it is neither "
            "a CT in Hounsfield "
            "units nor a mask of one organ. If it is a label map, give the colon's value with --label."
        )
    return voxels > sample.max() / 2


def _segment_ct(ct: Volume) -> Volume:
    gas = (ct.voxels < GAS_HU) & _body(ct.voxels)
    gas &= ~_lungs(ct.voxels, gas)
    lumen = gas | _tagged_fluid(ct, gas)
    # Noise leaves specks in the lumen, and each would count as a wall.
    specks = ndimage.label(~lumen)[0]
    return ct.with_voxels(lumen | (np.bincount(specks.ravel()) * ct.voxel_mm3 < SMALLEST_PIECE_MM3)[specks])


def _body(hu: np.ndarray) -> np.ndarray:
    """All that the patient's tissue encloses, slice by slice: the bowel may be open at the scan's ends."""
    body = np.zeros(hu.shape, bool)
    for plane, inside in zip(hu, body, strict=True):
        air = ndimage.label(np.pad(plane < LUNG_HU, 1, constant_values=True))[0]
        parts = ndimage.label((air != air[0, 0])[1:-1, 1:-1])[0]
        sizes = np.bincount(
            parts[plane >= LUNG_HU], minlength=1
        )  # The table is hollow: it has little tissue.
        inside[:] = (sizes > sizes.max() / 3)[parts]
    return body


def _lungs(hu: np.ndarray, gas: np.ndarray) -> np.ndarray:
    """Pieces of gas in the upper half whose inside is hazy, or riddled with vessels."""
    pieces, count = ndimage.label(gas)
    is_lung = np.zeros(count + 1, bool)
    sizes = np.bincount(pieces[gas], minlength=count + 1)
    for number, box in enumerate(ndimage.find_objects(pieces), start=1):
        if sizes[number] < 100 or box[0].stop < len(hu) / 2:
            continue
        inner = ndimage.minimum_filter(pieces[box] == number, 3, mode="constant")
        haze = ndimage.uniform_filter(hu[box], 3)[inner] > CLEAR_HU
        is_lung[number] = haze.size == 0 or haze.mean() > LUNG_FRACTION
    return is_lung[pieces]


def _tagged_fluid(ct: Volume, gas: np.ndarray) -> np.ndarray:
    """Bright pools that lie straight under gas, with the blurred layer between. Bone has tissue over it.

    Down is the direction in which gas most often meets brightness, so the patient may lie any way.
    """
    bright = ct.voxels > TAGGED_HU
    edge = np.argwhere(gas & ~ndimage.minimum_filter(gas, (1, 3, 3)))

    def meetings(down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns of voxels that lead from gas to brightness: (columns, depth, 3), and the direction."""
        depth = round(SURFACE_MM / (abs(down) @ ct.spacing_mm)) + 1
        columns = np.clip(edge[:, None] + down * np.arange(1, depth + 1)[:, None], 0, np.array(gas.shape) - 1)
        return columns[bright[*columns[:, -1].T] & ~gas[*columns[:, 0].T]], down

    ways = np.array([[0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])
    columns, down = max(map(meetings, ways), key=lambda found: len(found[0]))
    fluid = np.zeros_like(gas)
    if len(columns) == 0:
        return fluid
    # At half the pools' brightness, a wall between two pools stays dark.
    level_hu = max(TAGGED_HU, np.percentile(ct.voxels[*columns[:, -1].T], 75) * 0.6)
    pools, count = ndimage.label(ct.voxels > level_hu)
    pool_of = pools[*columns[:, -1].T]
    face_mm2 = ct.voxel_mm3 / (abs(down) @ ct.spacing_mm)
    surface_mm2 = np.bincount(pool_of, minlength=count + 1) * face_mm2
    boxes = ndimage.find_objects(pools)
    for number in np.flatnonzero(surface_mm2[1:] >= SMALLEST_SURFACE_MM2) + 1:
        own = columns[pool_of == number]
        voxels = np.argwhere(pools[boxes[number - 1]] == number) + [side.start for side in boxes[number - 1]]
        # Fluid cannot stand above its highest surface; bone that brushes the bowel does.
        if np.mean(voxels @ down < np.percentile(own[:, 0] @ down, 2)) < 0.25:
            fluid[*voxels.T] = fluid[*own.T] = True
    return fluid
