"""The endoscope's field of view on a processor's screen, in one picture and over time."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from haustra.video.picture import WHOLE, Frame, Picture, Region, cropped

GRID = (192, 144)  # Every screen is judged at this size, so a change of resolution changes nothing.
SURROUND_LEVEL = 44  # Processors' surrounds are black or dark grey, up to about 35.
SMALLEST_FRACTION = 0.06  # Of the screen. Inset pictures take about 3%, and a small field 20%.
LOOK_EVERY_S = 0.19  # Five times a second, however timestamps are rounded.
STEADY_WITHIN = 0.015  # Of the field's area. Smaller changes would only make the crop tremble.
MEMORY_S = 20.0  # No side of a real field stays dark for this long.


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """The part of a processor's screen that is the endoscope's image."""

    mask: np.ndarray
    """Convex, on the grid: 1 inside, 0 outside."""

    @cached_property
    def region(self) -> Region:
        """Its left, top, right and bottom, as fractions of the screen."""
        left, top, width, height = cv2.boundingRect(self.mask)
        if not width:
            return WHOLE
        return left / GRID[0], top / GRID[1], (left + width) / GRID[0], (top + height) / GRID[1]

    @lru_cache(maxsize=2)  # noqa: B019
    def mask_at(self, region: Region, size: tuple[int, int]) -> np.ndarray:
        """The mask of a region of the screen at that size, with a smooth outline."""
        return (cv2.resize(cropped(self.mask, region) * 255, size) > 160).view(np.uint8)


NO_FIELD_OF_VIEW = FieldOfView(np.zeros(GRID[::-1], np.uint8))
"""Nothing that looks like a field: the whole screen is analysed, and none of it is shown."""


def disc(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def _opened(mask: np.ndarray, diameter: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((diameter, diameter), np.uint8))


def _hull(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros_like(mask)
    return cv2.fillConvexPoly(filled, cv2.convexHull(np.concatenate(outlines)), 1) if outlines else filled


class Thumbnail:
    """One picture on the grid, with each pixel judged to be camera picture or not."""

    def __init__(self, picture: Picture) -> None:
        self.rgb = picture.view(WHOLE, GRID)
        red, green, blue = cv2.split(self.rgb)
        self.level = cv2.max(red, cv2.max(green, blue))
        self.warm = (cv2.subtract(red, blue) > 7) & (cv2.subtract(green, red) < 8)
        white = cv2.min(red, cv2.min(green, blue)) > 215
        spread = cv2.morphologyEx(self.level, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        self.flat = spread <= 1
        # Glare is flat and white as well, but it does not fill the screen's corners.
        glare = white & (white[[1, 1, -2, -2], [1, -2, 1, -2]].sum() < 2)
        graphics = cv2.dilate(_opened(self.flat & ~self.warm & ~glare, 5), np.ones((5, 5), np.uint8))
        # Mucosa is warm however dim. Dye, narrow-band light and glare count where they are broader than text.
        self.lit = _opened(self.warm, 5) | _opened((self.level > SURROUND_LEVEL) & (graphics == 0), 17)

    @cached_property
    def field(self) -> FieldOfView:
        """The hull of the largest lit patch, and of others that only darkness parts from it."""
        count, patches, stats, _ = cv2.connectedComponentsWithStats(self.lit, connectivity=4)
        if count == 1:
            return NO_FIELD_OF_VIEW
        largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
        mask = _hull((patches == largest).view(np.uint8))
        if count > 2:
            touching = np.unique(patches[(mask & self.lit).view(bool)])
            mask = _hull(np.isin(patches, touching).view(np.uint8))
        return FieldOfView(mask) if mask.mean() >= SMALLEST_FRACTION else NO_FIELD_OF_VIEW

    @cached_property
    def is_drawn(self) -> bool:
        """Whether the lit part is made of flat colours, as bars and menus are, and no camera's picture is."""
        inside = self.field.mask.view(bool) & (self.level > SURROUND_LEVEL) & (self.level < 250)
        return bool(inside.any() and self.flat[inside].mean() > 0.6)

    def has_other_layout_than(self, field: FieldOfView) -> bool:
        """Part of the old field ends at a sharp edge, and the field has moved or something is drawn there."""
        old, now = field.mask, self.field.mask
        lost = (old & (1 - cv2.dilate(now, disc(5)))).view(bool)
        if lost.sum() < 0.04 * old.sum() or not self._has_sharp_edge(old):
            return False
        moved = (now & (1 - old)).sum() > 0.03 * now.sum()
        drawn = (self.level[lost] > 2 * SURROUND_LEVEL).sum() > 10
        shrunk = np.abs(np.subtract(self.field.region, field.region)) > 0.03
        return bool(moved or drawn or shrunk.sum() >= 3)

    def _has_sharp_edge(self, within: np.ndarray) -> bool:
        """Whether the field's edge, where it runs through `within`, is a cut and not a fade into shadow."""
        mask = self.field.mask
        edge = (mask & cv2.dilate(1 - mask, disc(3)) & cv2.erode(within, disc(9))).view(bool)
        step = cv2.morphologyEx(self.rgb, cv2.MORPH_GRADIENT, disc(5))[edge]
        return bool(len(step) and (step.max(axis=1) > 40).mean() > 0.6)


def find_field_of_view(picture: Picture) -> FieldOfView:
    return Thumbnail(picture).field


class FieldOfViewFinder:
    """The field of a video: all that was lit lately, unless the layout has changed since. Causal."""

    def __init__(self) -> None:
        self.field = NO_FIELD_OF_VIEW
        self._lit_at_s = np.full(GRID[::-1], -np.inf)
        self._looked_at_s = -np.inf
        self._is_guess = True

    def update(self, frame: Frame) -> FieldOfView:
        if self._is_guess or not 0 <= frame.time_s - self._looked_at_s < LOOK_EVERY_S:
            self._look(Thumbnail(frame.picture), frame.time_s)
        return self.field

    def _look(self, screen: Thumbnail, time_s: float) -> None:
        self._looked_at_s = time_s
        now = screen.field.mask
        if screen.field is NO_FIELD_OF_VIEW or screen.is_drawn or screen.warm[now.view(bool)].mean() < 0.3:
            if self._is_guess:  # Until mucosa has been seen, each picture speaks for itself.
                self.field = screen.field
            return
        if self._is_guess or screen.has_other_layout_than(self.field):
            self._lit_at_s[:] = -np.inf
        self._is_guess = False
        self._lit_at_s[now.view(bool)] = time_s
        mask = _hull((self._lit_at_s >= time_s - MEMORY_S).view(np.uint8))
        if (mask != self.field.mask).sum() > STEADY_WITHIN * mask.sum():
            self.field = FieldOfView(mask)
