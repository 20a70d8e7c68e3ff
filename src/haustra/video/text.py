"""Text that a processor prints over the picture itself, where it may give the patient's name.

Two signs find it. A row of thin upright strokes shows in a single picture. Strokes that stay put while the
mucosa moves show over time, and catch lone characters too. Sizes are for a field about 700 px wide.
"""

import cv2
import numpy as np

from haustra.video.picture import Region, cropped

STROKE_PX = 9  # Wider than any stroke of a letter.
LIGHT_CONTRAST = 40
DARK_SHARE = 0.3  # Of the red around it: vessels hardly show in red.
LETTER_GAP_PX = 13
WINDOW_PX, BAND_PX = 81, 4  # Strokes are counted in windows of this width and height.
LEAST_STROKES = 4
QUIET_SHARE = 0.15
TALLEST_PX = 20
COLUMN_PX = 4  # The counts change slowly along a row, so only one in this many is looked at.
CORE = (4, 4)  # The least size of a line, in those columns and in rows.
MEMORY_GRID = (960, 720)
MOVED_LEVELS = 6.0  # The mean change, of 255, that tells a new view from a held or frozen one.
MEMORY_LOOKS = 12
LEAST_LOOKS = 3
STEADY_SHARE = 0.7


def _box(width: int, height: int) -> np.ndarray:
    return np.ones((height, width), np.uint8)


def strokes(rgb: np.ndarray) -> np.ndarray:
    """Pixels that are much lighter or darker than those to their left and right."""
    red, green, blue = cv2.split(rgb)
    across = _box(STROKE_PX, 1)
    light = cv2.max(*(cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, across) for plane in (green, blue)))
    dark = cv2.morphologyEx(red, cv2.MORPH_BLACKHAT, across)
    dark_enough = cv2.convertScaleAbs(cv2.add(red, dark), alpha=DARK_SHARE, beta=4)
    return ((light > LIGHT_CONTRAST) | (dark > dark_enough)).view(np.uint8)


def text_mask(rgb: np.ndarray, marks: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where one picture has text, given its `strokes`. Large letters are found at half the size."""
    half = cv2.resize(rgb[: len(rgb) & ~1, : rgb.shape[1] & ~1], None, None, 0.5, 0.5, cv2.INTER_AREA)
    large = _lines(strokes(half) & inside[1::2, 1::2])
    if not cv2.countNonZero(large):
        return _lines(marks)
    return _lines(marks) | cv2.resize(large, marks.shape[::-1], interpolation=cv2.INTER_NEAREST)


def _lines(strokes: np.ndarray) -> np.ndarray:
    """A mask over rows of strokes that have an empty band above and below. Glints lie in clouds."""
    if cv2.countNonZero(strokes) < LEAST_STROKES * BAND_PX:
        return np.zeros_like(strokes)
    starts = cv2.subtract(strokes, np.roll(strokes, 1, axis=1))
    count = cv2.boxFilter(starts, -1, (WINDOW_PX, BAND_PX), normalize=False)
    count = np.ascontiguousarray(count[:, ::COLUMN_PX])
    busy, quiet = count >= LEAST_STROKES * BAND_PX, cv2.convertScaleAbs(count, alpha=QUIET_SHARE)
    tops, bottoms = (busy & (np.roll(count, step * (BAND_PX + 1), axis=0) <= quiet) for step in (1, -1))
    under_a_top = cv2.dilate(tops.view(np.uint8), _box(3, TALLEST_PX), anchor=(1, TALLEST_PX - 1))
    over_a_bottom = cv2.dilate(bottoms.view(np.uint8), _box(3, TALLEST_PX), anchor=(1, 0))
    cores = cv2.erode(under_a_top & over_a_bottom & busy, _box(*CORE))
    if not cv2.countNonZero(cores):
        return np.zeros_like(strokes)
    # Strokes level with a line are taken for the rest of it, and those near it for fainter lines of a block.
    level = cv2.dilate(cores.max(axis=1, keepdims=True), _box(1, 2 * TALLEST_PX))
    near = level | cv2.dilate(cores, _box(WINDOW_PX // COLUMN_PX + 1, 7 * TALLEST_PX))
    cores, near = (
        cv2.resize(mask, strokes.shape[::-1], None, 0, 0, cv2.INTER_NEAREST) for mask in (cores, near)
    )
    return cv2.dilate(cores | (strokes & near), _box(2 * LETTER_GAP_PX + 1, 11))


class TextMemory:
    """Where on the screen strokes have stayed while the picture moved."""

    def __init__(self) -> None:
        self._share = np.zeros(MEMORY_GRID[::-1], np.float32)
        self._steady = np.zeros(MEMORY_GRID[::-1], np.uint8)
        self._last: np.ndarray | None = None
        self._looks = 0
        self._masks: dict[object, np.ndarray] = {}

    def learn(self, rgb: np.ndarray, strokes: np.ndarray, region: Region) -> None:
        glance = cv2.resize(rgb, (32, 32))
        if self._last is not None and cv2.absdiff(glance, self._last).mean() < MOVED_LEVELS:
            return
        self._last, self._looks = glance, self._looks + 1
        share = cropped(self._share, region)
        seen = cv2.resize(strokes, share.shape[::-1], interpolation=cv2.INTER_NEAREST)
        cv2.accumulateWeighted(seen, share, 1 / min(self._looks, MEMORY_LOOKS))
        if self._looks >= LEAST_LOOKS:
            # Text is lost against glare for a while, so a place is kept until it has long been empty.
            kept = (self._share > STEADY_SHARE) | (self._steady.view(bool) & (self._share > 0.1))
            self._steady, self._masks = kept.view(np.uint8), {}

    def mask(self, region: Region, size: tuple[int, int]) -> np.ndarray:
        if (region, size) not in self._masks:
            steady = cv2.resize(cropped(self._steady, region), size, interpolation=cv2.INTER_NEAREST)
            self._masks = {(region, size): cv2.dilate(steady, _box(2 * LETTER_GAP_PX + 1, 13))}
        return self._masks[region, size]
