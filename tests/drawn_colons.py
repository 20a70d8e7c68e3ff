"""Masks and CTs drawn round known centerlines."""

from functools import cache

import numpy as np
import SimpleITK as sitk

from haustra.colon.volume import Volume
from haustra.simulation.synthetic import synthetic_colon

COLON = synthetic_colon(3)
SPACING_MM = 2.5
CORNER_MM = np.array([-200.0, -230.0, -20.0])
SHAPE = (210, 130, 160)


def draw(points_mm, radius_mm):
    """Balls round the points, indexed (z, y, x)."""
    voxels = np.zeros(SHAPE, bool)
    centres = ((np.reshape(points_mm, (-1, 3)) - CORNER_MM) / SPACING_MM)[:, ::-1]
    for centre, radius in zip(centres, np.broadcast_to(radius_mm, len(centres)) / SPACING_MM, strict=True):
        box = tuple(
            slice(max(int(at - radius), 0), min(int(at + radius) + 2, size))
            for at, size in zip(centre, SHAPE, strict=True)
        )
        voxels[box] |= (
            sum((axis - at) ** 2 for axis, at in zip(np.ogrid[box], centre, strict=True)) <= radius**2
        )
    return voxels


def colon_mask(without_mm=(0, 0)):
    kept = (COLON.centerline.arc_mm < without_mm[0]) | (COLON.centerline.arc_mm >= without_mm[1])
    return draw(COLON.centerline.points_mm[kept][::2], COLON.radius_mm[kept][::2] * 0.8)


def volume(voxels):
    lps_from_index = np.eye(4)
    lps_from_index[:3] = np.column_stack([np.eye(3)[::-1] * SPACING_MM, CORNER_MM])
    return Volume(voxels, lps_from_index)


def image(voxels):
    made = sitk.GetImageFromArray(voxels.astype(np.int16))
    made.SetSpacing([SPACING_MM] * 3)
    made.SetOrigin(CORNER_MM.tolist())
    return made


STOMACH_MM = np.array([20.0, -60.0, 400.0])
LUNG_MM = np.array([-70.0, -40.0, 480.0])
SPINE_MM = np.array([0.0, 30.0, 280.0])


@cache
def colon_ct(prone=False):
    """With noise, a stomach, a lung, a spine, and fluid that fills the colon's low stretches."""
    random, lumen = np.random.default_rng(0), colon_mask()
    hu = np.full(SHAPE, -1000.0)
    hu[:, 4:-4, 4:-4] = 30
    hu[lumen | draw(STOMACH_MM, 30)] = -1000
    posterior_mm = (CORNER_MM[1] + SPACING_MM * np.arange(SHAPE[1]))[:, None]
    hu[lumen & (posterior_mm < -125 if prone else posterior_mm > -20)] = 600
    lung = draw(LUNG_MM, 45)
    hu[lung] = random.normal(-860, 30, lung.sum())
    hu[draw(SPINE_MM, 20)] = 700
    return hu + random.normal(0, 20, SHAPE)
