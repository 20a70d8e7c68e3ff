"""Text that a processor prints over the picture itself, where it may give the patient's name.

Two signs find it. A row of thin upright strokes shows in a single picture. Strokes that stay put while the
mucosa moves show over time, and catch lone characters too. Sizes are for a field about 700 px wide.
"""

import cv2
import numpy as np

from haustra.video.picture import Region, cropped

STROKE_PX = 9  # Wider than any stroke of a letter.
LIGHT_CONTRAST = 28
DARK_CONTRAST = 60  # In red, where vessels hardly show.
LETTER_GAP_PX = 13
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
    return ((light > LIGHT_CONTRAST) | (dark > DARK_CONTRAST)).view(np.uint8)


def text_lines(strokes: np.ndarray) -> np.ndarray:
    """A mask over rows of strokes."""
    upright = cv2.morphologyEx(strokes, cv2.MORPH_OPEN, _box(1, 3))
    joined = cv2.morphologyEx(upright, cv2.MORPH_CLOSE, _box(LETTER_GAP_PX, 1))
    bars = cv2.morphologyEx(joined, cv2.MORPH_OPEN, _box(25, 5))
    mask, columns = np.zeros_like(strokes), np.zeros(strokes.shape[1], np.uint8)
    for outline in cv2.findContours(bars, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        inside = upright[top : top + height, left : left + width]
        strokes_per_row = np.count_nonzero(inside[:, 1:] > inside[:, :-1]) / height
        if strokes_per_row >= 3 and width >= 1.5 * height:
            reach_x, reach_y = 2 * height + LETTER_GAP_PX, height // 2 + 3  # Lone letters; tails and accents.
            rows = slice(max(top - reach_y, 0), top + height + reach_y)
            across = slice(max(left - reach_x, 0), left + width + reach_x)
            mask[rows, across] = columns[across] = 1
    # Text comes in columns, so strokes above and below a line are taken for fainter lines.
    return mask | cv2.dilate(upright & columns, _box(2 * LETTER_GAP_PX + 1, 13)) if columns.any() else mask


class TextMemory:
    """Where on the screen strokes have stayed while the picture moved."""

    def __init__(self) -> None:
        self._share = np.zeros(MEMORY_GRID[::-1], np.float32)
        self._steady = np.zeros(MEMORY_GRID[::-1], np.uint8)
        self._last: np.ndarray | None = None
        self._looks = 0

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
            self._steady = kept.view(np.uint8)

    def mask(self, region: Region, size: tuple[int, int]) -> np.ndarray:
        steady = cv2.resize(cropped(self._steady, region), size, interpolation=cv2.INTER_NEAREST)
        return cv2.dilate(steady, _box(2 * LETTER_GAP_PX + 1, 13))
