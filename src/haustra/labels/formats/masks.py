"""One box a polyp, from a mask."""

from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from haustra.errors import FileError
from haustra.labels.annotations import Box, ImageAnnotation, around
from haustra.labels.classes import kind_of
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
VOC_VOID = (224, 224, 192)  # The border round each object in Pascal VOC's masks.
CHANNEL_CODES = np.array([2**16, 2**8, 1])
BKAI_CLASSES = ("neoplastic", "non-neoplastic")  # Red and green.


def mask_names(path: Path) -> tuple[str, ...]:
    return MASK_ENDING.sub("", path.stem), path.stem


def read_mask(path: Path) -> list[ImageAnnotation]:
    """A red part is of the class `neoplastic` and a green one `non-neoplastic`, as in BKAI NeoPolyp."""
    if kind_of(path.parent.name) == "other":
        raise FileError(
            path, f"it is a mask of {path.parent.name}, not of polyps.", "Give only the polyps' masks."
        )
    rgb, is_jpeg = read_image(path), path.suffix.lower() in (".jpg", ".jpeg")
    if (void := cv2.inRange(rgb, VOC_VOID, VOC_VOID)).any():
        rgb = np.where(void[..., None], 0, rgb)
    red, green, blue = cv2.split(rgb)
    level = cv2.max(red, cv2.max(green, blue))
    top = int(level.max())
    mask = (level > _threshold(level, is_jpeg)).view(np.uint8)
    soft = cv2.countNonZero(cv2.inRange(level, top // 4, 3 * top // 4)) / mask.size
    is_photograph = soft > 0.1 and (level[:, 1:] == level[:, :-1]).mean() < FLAT_FRACTION
    layers = [] if is_photograph else _layers(rgb, mask, JPEG_NOISE * (is_jpeg or top > JPEG_NOISE))
    parts = [_parts(layer) for layer in layers]
    if is_photograph or sum(map(len, parts)) > MOST_PARTS:
        raise FileError(path, "this looks like a photograph, not a mask.", "Paint the polyps white on black.")
    if mask[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        raise FileError(path, "its background is not black.", "Paint the polyps white on black.")
    boxes = []
    for layer, outlines in zip(layers, parts, strict=True):
        for outline in _joined(outlines, WIDEST_CUT * mask.size**0.5):
            left, upper, right, lower = map(int, around(outline.ravel().tolist()))
            window = np.s_[upper : lower + 1, left : right + 1]
            boxes.append(
                Box([left, upper, right + 1, lower + 1], _class(cv2.mean(rgb[window], layer[window])))
            )
    boxes.sort(key=lambda box: (box.xyxy[1], box.xyxy[0]))
    return [ImageAnnotation(path, mask_names(path), boxes, mask.shape[::-1])]


def _layers(rgb: np.ndarray, mask: np.ndarray, noise: int) -> list[np.ndarray]:
    """A mask for each ink. An ink fills an area; a soft edge does not, and goes to the nearest."""
    is_flat = cv2.inRange(cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((3, 3))), (0, 0, 0), (0, 0, 0))
    codes, counts = np.unique(rgb[(is_flat & mask).view(bool)] @ CHANNEL_CODES, return_counts=True)
    inks: list[np.ndarray] = []
    for at in np.argsort(-counts)[:MOST_PARTS]:
        colour = codes[at] // CHANNEL_CODES % 256
        if counts[at] >= SPECK_FRACTION * mask.size and all(abs(colour - ink).max() > noise for ink in inks):
            inks.append(colour)
    if len(inks) < 2:
        return [mask]
    areas = [cv2.inRange(rgb, ink - noise, ink + noise) for ink in inks]
    cores = [cv2.morphologyEx(area, cv2.MORPH_OPEN, np.ones((3, 3))) for area in areas]
    nearest = np.argmin([cv2.distanceTransform(~core, cv2.DIST_L2, 3) for core in cores], axis=0)
    return [mask & (nearest == at) for at in range(len(inks))]


def _parts(mask: np.ndarray) -> list[np.ndarray]:
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return [each[:, 0] for each in outlines if _pixels(each) >= SPECK_FRACTION * mask.size]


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
