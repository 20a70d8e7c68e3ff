"""Near-duplicate images: copies that were scaled, saved again or cropped to the field of view."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from haustra.errors import HaustraError
from haustra.labels.types import Fault
from haustra.progress import progress
from haustra.threads import cores, map_ahead
from haustra.video.field_of_view import find_field_of_view
from haustra.video.images import read_image
from haustra.video.picture import RgbPicture, cropped

MARGIN = 0.15  # Of the field, on each side: its corners, insets and text are alike in every image.
THUMBNAIL_PX = 32
FREQUENCIES = 10
LEAST_DETAIL = 100.0  # A blank screen or a red-out has less, and resembles every other.
DUPLICATE_COSINE = 0.93  # In public sets, different views reach 0.85, and scaled or recompressed copies 0.97.
SORTINGS, SORT_BITS, NEIGHBOURS = 32, 48, 3

# Weighting by frequency keeps the fall of light into the lumen, which all images share, from deciding.
_WEIGHTS = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES))).astype(np.float32)


def fingerprint(rgb: np.ndarray) -> np.ndarray:
    """The coarse texture of the field of view, as a unit vector; zeros if it has none."""
    field = cropped(rgb, find_field_of_view(RgbPicture(rgb)).region)
    middle = cropped(field, (MARGIN, MARGIN, 1 - MARGIN, 1 - MARGIN))
    grey = cv2.resize(
        cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY), (THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA
    )
    texture = (cv2.dct(grey.astype(np.float32))[:FREQUENCIES, :FREQUENCIES] * _WEIGHTS).ravel()
    detail = np.linalg.norm(texture)
    return texture / detail if detail > LEAST_DETAIL else 0 * texture


def fingerprints(paths: Sequence[Path]) -> tuple[np.ndarray, list[Fault]]:
    """A row for each image, and a fault for each that does not decode."""

    def read(path: Path) -> np.ndarray | Fault:
        try:
            return fingerprint(read_image(path))
        except (HaustraError, OSError) as error:
            return Fault.of(path, error)

    prints, faults = np.zeros((len(paths), _WEIGHTS.size), np.float32), []
    with progress("Comparing images", len(paths)) as advance:
        for at, result in enumerate(map_ahead(read, paths, cores())):
            if isinstance(result, Fault):
                faults.append(result)
            else:
                prints[at] = result
            advance(1)
    return prints, faults


def duplicate_pairs(prints: np.ndarray) -> np.ndarray:
    """(pairs, 2) row numbers, the lower first, in n log n time.

    Alike rows fall on the same side of most random planes (Charikar, STOC 2002), so sorting by those sides
    makes neighbours of them. Many copies of one image are linked in a chain, not each to each.
    """
    random, found = np.random.default_rng(0), np.zeros(0, np.int64)
    for _ in range(SORTINGS):
        sides = prints @ random.standard_normal((prints.shape[1], SORT_BITS), np.float32) > 0
        order = np.lexsort((random.random(len(prints)), *np.packbits(sides, axis=1).T[::-1]))
        ranked = prints[order]
        for step in range(1, NEIGHBOURS + 1):
            at = np.flatnonzero(np.einsum("ij,ij->i", ranked[:-step], ranked[step:]) > DUPLICATE_COSINE)
            low, high = np.sort([order[at], order[at + step]], axis=0)
            found = np.append(found, low * len(prints) + high)
    return np.column_stack(np.divmod(np.unique(found), max(len(prints), 1)))
