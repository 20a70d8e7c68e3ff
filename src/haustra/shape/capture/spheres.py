"""Find the coloured spherical markers in one colour and depth frame (SEN paper, section 3.2)."""

from dataclasses import dataclass
from heapq import nlargest
from operator import itemgetter

import cv2
import numpy as np

from haustra.shape.capture.camera import Lens

HUE_SPREAD_DEG = 30
LEAST_SATURATION, LEAST_VALUE = 80, 35  # Of 255. Below these, hue is noise.
LEAST_PIXELS = 12
LEAST_DEPTH_POINTS = 4
MOST_PATCHES = 300
USUAL = (0.4, 1.3)  # A marker's area in the image, as a fraction of what its radius and distance give.
WHOLE = (0.78, 1.6)  # Against the usual area. Hiding 22% moves the centre by a fifth of the radius.
ROUND = 0.75  # Width over length. A disc with a quarter cut off has less.
SPECK = 0.1
FACING = 0.75  # Of the radius. Nearer the rim, depth cameras mix the sphere with what is behind it.
ROUGHEST_MM = 1.2  # The standard error of the centre's range that still keeps it within 3 mm.


@dataclass(frozen=True)
class MarkerLook:
    """The size and colour of a phantom's marker balls."""

    radius_mm: float = 8.0
    hue_deg: float = 220.0
    """On the colour wheel: 0 is red, 120 green, 240 blue."""


@dataclass(frozen=True)
class Sphere:
    centre_mm: np.ndarray
    doubt: str = ""
    """Why the centre may be wrong, or nothing."""


def along_ray(cloud_mm: np.ndarray, ray: np.ndarray, within_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the points that lie close to a unit ray: how far along it they are, and how far to its side."""
    along_mm = cloud_mm @ ray
    aside_mm2 = np.einsum("ij,ij->i", cloud_mm, cloud_mm) - along_mm**2
    close = aside_mm2 < within_mm**2
    return along_mm[close], np.sqrt(aside_mm2[close].clip(0))


def unit_ray(lens: Lens, pixel: np.ndarray) -> np.ndarray:
    ray = lens.rays(pixel)[0]
    return ray / np.linalg.norm(ray)


def sphere_at(pixel: np.ndarray, cloud_mm: np.ndarray, lens: Lens, radius_mm: float) -> Sphere | None:
    """The sphere whose centre is seen at this pixel, or None if there is no depth there."""
    ray = unit_ray(lens, pixel)
    along_mm, aside_mm = along_ray(cloud_mm, ray, FACING * radius_mm)
    if not len(along_mm):
        return None
    # Each point of the surface gives the centre's range. The depth camera stands to one side, so it also
    # sees things behind the sphere: keep the nearest group.
    ranges_mm = along_mm + np.sqrt(radius_mm**2 - aside_mm**2)
    ranges_mm = ranges_mm[np.abs(ranges_mm - np.quantile(ranges_mm, 0.3, method="lower")) < radius_mm]
    poor = len(ranges_mm) < LEAST_DEPTH_POINTS or ranges_mm.std() > ROUGHEST_MM * np.sqrt(len(ranges_mm))
    return Sphere(ranges_mm.mean() * ray, "little or noisy depth" if poor else "")


def _outlines(rgb: np.ndarray, hue_deg: float) -> list[dict[str, float]]:
    """The moments of each patch of this hue. A highlight makes a white hole or bite, which the hull fills."""
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    wanted = np.abs((2 * np.arange(256) - hue_deg + 180) % 360 - 180) < HUE_SPREAD_DEG
    mask = cv2.LUT(hue, wanted.astype(np.uint8)) & (saturation >= LEAST_SATURATION) & (value >= LEAST_VALUE)
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    patches = (cv2.moments(cv2.convexHull(outline)) for outline in outlines)
    return nlargest(MOST_PATCHES, (one for one in patches if one["m00"] >= LEAST_PIXELS), itemgetter("m00"))


def find_spheres(rgb: np.ndarray, cloud_mm: np.ndarray, lens: Lens, look: MarkerLook) -> list[Sphere]:
    found = []
    for moments in _outlines(rgb, look.hue_deg):
        pixel = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        if sphere := sphere_at(pixel, cloud_mm, lens, look.radius_mm):
            depth_mm, range_mm = sphere.centre_mm[2], np.linalg.norm(sphere.centre_mm)
            whole = np.pi * lens.fx * lens.fy * look.radius_mm**2 * range_mm / depth_mm**3
            spread = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
            narrow, wide = np.sqrt(np.linalg.eigvalsh(spread))
            found.append((sphere, moments["m00"] / whole, narrow / wide))

    # Blur takes a rim off every patch, so each is compared with the others.
    usual = np.median([fraction for _, fraction, _ in found if USUAL[0] < fraction < USUAL[1]] or [1.0])
    spheres = []
    for sphere, fraction, roundness in found:
        if fraction > WHOLE[1] * usual:
            spheres.append(Sphere(sphere.centre_mm, "larger than one marker"))
        elif fraction >= WHOLE[0] * usual and roundness >= ROUND:
            spheres.append(sphere)
        elif fraction > SPECK:
            spheres.append(Sphere(sphere.centre_mm, "partly hidden, or not round"))
    return spheres
