"""One box a polyp, from a mask."""

from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from haustra.errors import HaustraError
from haustra.labels.annotations import Box, ImageAnnotation, around
from haustra.labels.tree import MASK_ENDING
from haustra.labels.types import MERGED_CLASS
from haustra.video.images import read_image

SPECK_FRACTION = 0.0002  # Of the image. Smaller parts are slips of the pen, or JPEG's ringing.
JPEG_NOISE = 32  # Black comes back from JPEG as values up to about this.
JPEG_ONE = 3  # And a mask of 0 and 1 as values up to this.
MOST_VALUES = 8
MOST_PARTS = 100  # Even polyposis shows fewer in one view.
WIDEST_CUT = 0.04  # Of the image's side: a snare wire, with the margin that people leave round it.
SEAM_FRACTION = 0.8  # A cut runs right across the smaller part, where two neighbours meet at a waist.
SEAM_PER_GAP = 3.0
FLAT_FRACTION = 0.5  # Of a mask's pixels, at least this many equal the next. A photograph's seldom do.
BKAI_CLASSES = ("neoplastic", "non-neoplastic")  # Red and green.


def mask_names(path: Path) -> tuple[str, ...]:
    return MASK_ENDING.sub("", path.stem), path.stem


def read_mask(path: Path) -> list[ImageAnnotation]:
    """A red part is of the class `neoplastic` and a green one `non-neoplastic`, as in BKAI NeoPolyp."""
    rgb = read_image(path)
    red, green, blue = cv2.split(rgb)
    level = cv2.max(red, cv2.max(green, blue))
    top = int(level.max())
    mask = (level > _threshold(level, path.suffix.lower() in (".jpg", ".jpeg"))).view(np.uint8)
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    parts = [each[:, 0] for each in outlines[::-1] if _pixels(each) >= SPECK_FRACTION * mask.size]
    soft = cv2.countNonZero(cv2.inRange(level, top // 4, 3 * top // 4)) / mask.size
    if len(parts) > MOST_PARTS or (soft > 0.1 and (level[:, 1:] == level[:, :-1]).mean() < FLAT_FRACTION):
        raise HaustraError(f"{path}: this looks like an image, not a mask. Paint the polyps white on black.")
    if mask[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        raise HaustraError(f"{path}: its background is not black. Paint the polyps white on black.")
    boxes = []
    for outline in _joined(parts, WIDEST_CUT * mask.size**0.5):
        left, upper, right, lower = map(int, around(outline.ravel().tolist()))
        window = np.s_[upper : lower + 1, left : right + 1]
        boxes.append(Box([left, upper, right + 1, lower + 1], _class(cv2.mean(rgb[window], mask[window]))))
    return [ImageAnnotation(path, mask_names(path), boxes, mask.shape[::-1])]


def _threshold(level: np.ndarray, is_jpeg: bool) -> int:
    """The highest value that is background."""
    values = np.flatnonzero(cv2.calcHist([level], [0], None, [256], [0, 256]))
    top = int(values[-1])
    if top <= JPEG_NOISE:
        return top if is_jpeg and top > JPEG_ONE else 0
    # A few values stand for classes or polyps. Many are the soft edges of one ink.
    return JPEG_NOISE if len(values) <= MOST_VALUES and not is_jpeg else top // 2


def _pixels(outline: np.ndarray) -> float:
    """Within an outline and on it, by Pick's theorem."""
    return cv2.contourArea(outline) + len(outline) / 2 + 1


def _class(mean_rgb: tuple[float, ...]) -> str:
    red, green, blue = mean_rgb[:3]
    is_coloured = blue < max(red, green) / 4 and red != green
    return BKAI_CLASSES[green > red] if is_coloured else MERGED_CLASS


def _joined(parts: list[np.ndarray], widest_px: float) -> list[np.ndarray]:
    """The outlines, with those of one cut polyp put together."""
    polyp_of = np.arange(len(parts))
    for first, second in combinations(range(len(parts)), 2):
        smaller, larger = sorted((parts[first], parts[second]), key=len)
        if _is_cut(smaller, larger, widest_px):
            polyp_of[polyp_of == polyp_of[second]] = polyp_of[first]
    return [
        np.concatenate([parts[at] for at in np.flatnonzero(polyp_of == each)]) for each in np.unique(polyp_of)
    ]


def _is_cut(smaller: np.ndarray, larger: np.ndarray, widest_px: float) -> bool:
    """Whether two outlines face each other across a narrow, even gap."""
    if max(*(smaller.min(0) - larger.max(0)), *(larger.min(0) - smaller.max(0))) > widest_px:
        return False
    from scipy.spatial import KDTree

    gaps = KDTree(larger).query(smaller, distance_upper_bound=2 * widest_px)[0]
    if gaps.min() > widest_px:
        return False
    seam = smaller[gaps <= 1.25 * gaps.min() + 1]
    along = np.linalg.svd(seam - seam.mean(axis=0), full_matrices=False)[2][0]
    return bool(
        np.ptp(seam @ along) >= max(SEAM_FRACTION * np.ptp(smaller @ along), SEAM_PER_GAP * gaps.min())
    )
