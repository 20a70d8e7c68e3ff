"""Every image that Haustra writes or shows passes through here.

Three things are taken out: all that lies outside the field of view, text over the image, and whole frames
that do not show the inside of a body.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from haustra.runtime import encoder
from haustra.video.field_of_view import NO_FIELD_OF_VIEW, FieldOfView, Thumbnail
from haustra.video.picture import WHOLE, Frame, Region, cropped, scaled
from haustra.video.text import SIZES, Band, band_of_new_edges, find_text, sharp_edges

CANVAS = (736, 640)  # Fields are 1.1 to 1.25 times as wide as high.
SMALLEST_SIDE_PX = 32
HOLD_S = 0.75  # What is learnt from a frame reaches this far back, so frames wait this long to be stored.
NOVELTY_LIMIT = 0.42  # Between the scores of real colonoscopy and of photographs: see docs/privacy.md.
CLASSIFY_EVERY_S = 0.3
# A frame is classified ahead of its time if it differs from the one before by twice the recent mean change
# and the first of these levels, of 255; or by the second alone.
CUT_LEVELS = (6, 32)
READ_EVERY_S = 0.36
# Text is lost against glare for a while, so a place where it was read several times stays masked for longer.
STEADY_READS, KEEP_STEADY_S, KEEP_S = 3, 10.0, 0.75
TEXT_MARGIN = (0.8, 0.15)  # In the line's heights: a faint letter at its end may have been missed.
LONE_LETTER = 0.06  # Of the field: a square mark that is smaller holds one letter.
NOTICE = "Hidden: not a view of the colon"


@dataclass(eq=False, slots=True)
class View:
    """A frame's field of view at the canvas's scale, not yet safe to show."""

    time_s: float
    frame_size: tuple[int, int]
    field: FieldOfView
    rgb: np.ndarray
    is_hidden: bool = False
    is_classified: bool = False
    """If not, it is taken to be what the frame before it was."""


@dataclass(frozen=True, slots=True)
class Redacted:
    """An image that is safe to show."""

    rgb: np.ndarray
    is_hidden: bool
    scale: np.ndarray
    shift: np.ndarray

    def place(self, xyxy: np.ndarray) -> np.ndarray:
        """Boxes in this image's pixels, from those of the frame."""
        return xyxy * np.tile(self.scale, 2) + np.tile(self.shift, 2)


@dataclass(slots=True)
class _Line:
    xyxy: np.ndarray
    """As fractions of the frame."""
    first_s: float
    last_s: float
    reads_needed: int
    """A lone letter is no name, and a glint often passes for one. So it must be read in two frames."""
    reads: int = 1

    @property
    def until_s(self) -> float:
        return self.last_s + (KEEP_STEADY_S if self.reads >= STEADY_READS else KEEP_S)


def is_inside_body(thumbnail: Thumbnail, field_rgb: np.ndarray) -> bool:
    """The out-of-body classifier. It also rejects menus, colour bars and a black screen."""
    if thumbnail.field is NO_FIELD_OF_VIEW or thumbnail.is_drawn:
        return False
    return encoder.novelty(scaled(field_rgb, (encoder.SIDE_PX,) * 2)) < NOVELTY_LIMIT


class Redactor:
    """`look` at one video's frames in order. Wait `HOLD_S` before you `redact` a view for storing."""

    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._change = 0.0
        self._sizes = cycle(SIZES)
        self._recent: deque[View] = deque()
        self._classified_s = self._read_s = -math.inf
        self._glance = self._edges = np.zeros(0, np.uint8)

    def look(self, frame: Frame, field: FieldOfView) -> View:
        view = _view(frame, field)
        is_new_scene = self._is_cut(view.rgb)
        if is_new_scene or not 0 < frame.time_s - self._classified_s < CLASSIFY_EVERY_S:
            thumbnail = Thumbnail(frame.picture)
            if thumbnail.has_other_layout_than(field):  # The finder may not have looked since it changed.
                view = _view(frame, thumbnail.field)
            view.is_hidden, view.is_classified = not is_inside_body(thumbnail, view.rgb), True
            self._classified_s = frame.time_s
        else:
            view.is_hidden = self._recent[-1].is_hidden
        self._remember(view, is_new_scene)
        edges = sharp_edges(view.rgb)
        if view.is_hidden:
            self._read_s = -math.inf
        elif not 0 < frame.time_s - self._read_s < READ_EVERY_S:
            self._read_s = frame.time_s
            self.read_text(view)
        elif band := band_of_new_edges(edges, self._edges):
            self.read_text(view, band)
        self._edges = edges
        return view

    def _is_cut(self, rgb: np.ndarray) -> bool:
        before, self._glance = self._glance, cv2.resize(rgb[::8, ::8], (16, 16), interpolation=cv2.INTER_AREA)
        if not before.size:
            return True
        change, usual = float(cv2.absdiff(before, self._glance).mean()), self._change
        self._change += 0.2 * (change - usual)
        return change > min(2 * usual + CUT_LEVELS[0], CUT_LEVELS[1])

    def _remember(self, view: View, is_new_scene: bool) -> None:
        """A frame from outside the body also hides those before it that may have been the same."""
        while self._recent and not 0 < view.time_s - self._recent[0].time_s <= HOLD_S:
            self._recent.popleft()
        if view.is_hidden:
            between_two = any(earlier.is_hidden for earlier in self._recent)
            for earlier in reversed(self._recent):
                is_sure = earlier.is_classified or is_new_scene
                if earlier.is_hidden or (is_sure and not between_two):
                    break
                earlier.is_hidden = True
        self._recent.append(view)

    def read_text(self, view: View, band: Band | None = None) -> None:
        time_s = view.time_s
        self._lines = [line for line in self._lines if line.until_s > time_s - 2 * HOLD_S]
        low, high = np.reshape(view.field.region, (2, 2))
        inside = view.field.mask_at(view.field.region, view.rgb.shape[1::-1])
        for xyxy in find_text(view.rgb, SIZES[0], band) if band else find_text(view.rgb, next(self._sizes)):
            if cropped(inside, tuple(xyxy)).mean() < 0.05:
                continue
            height = min(sides := xyxy[2:] - xyxy[:2])
            margin = TEXT_MARGIN if sides[0] >= sides[1] else TEXT_MARGIN[::-1]
            is_lone = bool(max(sides) < min(1.5 * height, LONE_LETTER))
            grown = xyxy + min(height, 0.05) * np.tile(margin, 2) * [-1, -1, 1, 1]
            in_frame = grown * np.tile(high - low, 2) + np.tile(low, 2)
            same = (line for line in self._lines if np.abs(line.xyxy - in_frame).max() < height / 2)
            if line := next(same, None):
                line.last_s, line.reads = time_s, line.reads + 1
            else:
                self._lines.append(_Line(in_frame, time_s, time_s, 1 + is_lone))
                self._read_s = -math.inf  # Text that moves is read in every frame.

    def redact(self, view: View) -> Redacted:
        """The field of view in the middle of the canvas, with all that is known by now taken out."""
        canvas, size = np.zeros((*CANVAS[::-1], 3), np.uint8), np.array(view.rgb.shape[1::-1])
        left, top = corner = (CANVAS - size) // 2
        self._copy(view, view.rgb, view.field.region, canvas[top : top + size[1], left : left + size[0]])
        low, high = np.reshape(view.field.region, (2, 2)) * view.frame_size
        return Redacted(canvas, view.is_hidden, size / (high - low), corner - low * size / (high - low))

    def redact_whole(self, view: View, frame_rgb: np.ndarray) -> np.ndarray:
        """The same, in the frame's own size and layout."""
        self._copy(view, frame_rgb, WHOLE, redacted := np.zeros_like(frame_rgb))
        return redacted

    def _copy(self, view: View, rgb: np.ndarray, region: Region, target: np.ndarray) -> None:
        """From `rgb`, which shows that region of the frame, onto black."""
        height, width = rgb.shape[:2]
        if view.is_hidden:
            at = (max(width // 2 - 193, 0), height // 2 + 5)
            cv2.putText(target, NOTICE, at, 0, 0.75, (147, 161, 177), 1, cv2.LINE_AA)
            return
        inside = view.field.mask_at(region, (width, height))
        cv2.copyTo(rgb, inside, target)
        low, high = np.reshape(region, (2, 2))
        for line in self._lines:
            if line.reads >= line.reads_needed and line.first_s - HOLD_S <= view.time_s <= line.until_s:
                box = tuple(((line.xyxy - np.tile(low, 2)) / np.tile(high - low, 2)).clip(0, 1))
                flat = np.full_like(cropped(rgb, box), cv2.mean(cropped(rgb, box))[:3])
                cv2.copyTo(flat, cropped(inside, box), cropped(target, box))


def _view(frame: Frame, field: FieldOfView) -> View:
    left, top, right, bottom = field.region
    extent = np.multiply(frame.picture.size, (right - left, bottom - top))
    width, height = np.maximum(extent * min(CANVAS / extent), SMALLEST_SIDE_PX).round().astype(int).tolist()
    return View(frame.time_s, frame.picture.size, field, frame.picture.view(field.region, (width, height)))


def redact_still(frame: Frame, field: FieldOfView, is_labelled: bool = False) -> Redacted:
    """For an image that stands alone. One in which a person has boxed a polyp is never hidden."""
    redactor = Redactor()
    view = redactor.look(frame, field)
    if is_labelled and view.is_hidden:
        view.is_hidden = False
        redactor.read_text(view)
    return redactor.redact(view)


def shows_endoscopy(frame: Frame, field: FieldOfView) -> bool:
    return is_inside_body(Thumbnail(frame.picture), frame.picture.view(field.region, (encoder.SIDE_PX,) * 2))


def load_networks() -> None:
    """Ahead of a live procedure, so that its first frames do not wait for them."""
    find_text(black := np.zeros((encoder.SIDE_PX, encoder.SIDE_PX, 3), np.uint8))
    encoder.novelty(black)
