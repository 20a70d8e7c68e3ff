"""Every picture that Haustra writes or shows passes through here."""

from dataclasses import dataclass

import cv2
import numpy as np

from haustra.video.field import NO_FIELD, Field, Screen, disc
from haustra.video.picture import Frame, Region, cropped
from haustra.video.text import TextMemory, strokes, text_mask

CANVAS = (736, 640)  # Fields are 1.1 to 1.25 times as wide as high.
LEARN_EVERY_S = 0.1  # Closer frames differ too little to tell text from mucosa.
SMEAR_CELL_PX = 32  # Text is replaced by the mean colours of cells this wide, which no letter survives.


@dataclass(frozen=True, slots=True)
class View:
    """A frame's field of view, not yet safe to show."""

    region: Region
    rgb: np.ndarray
    inside: np.ndarray
    text: np.ndarray


@dataclass(frozen=True, slots=True)
class Canvas:
    """A picture that is safe to show."""

    rgb: np.ndarray
    view: View | None
    """None if the frame is blanked."""

    def place(self, xyxy: np.ndarray) -> np.ndarray:
        """Boxes on the canvas, in pixels, from shares of the whole screen."""
        assert self.view
        low, high, size = np.array(self.view.region[:2]), self.view.region[2:], self.view.rgb.shape[1::-1]
        return (xyxy - np.tile(low, 2)) * np.tile(size / (high - low), 2) + np.tile(_corner(self.view), 2)


class Redactor:
    """`look` at frames in order. The later a view is passed to `canvas`, the more is known of its text."""

    def __init__(self) -> None:
        self._memory = TextMemory()
        self._learnt_s = -np.inf

    def look(self, frame: Frame, field: Field, is_colon: bool) -> View | None:
        """None for a frame that must not be shown."""
        if not is_colon or (screen := Screen(frame.picture)).field is NO_FIELD or screen.is_drawn:
            return None
        left, top, right, bottom = field.region
        extent = np.multiply(frame.picture.size, (right - left, bottom - top))
        width, height = np.maximum(extent * min(CANVAS / extent), SMEAR_CELL_PX).round().astype(int).tolist()
        rgb = frame.picture.view(field.region, (width, height))
        # This frame's own outline counts too: the layout may have changed since the field was last judged.
        outline = cv2.erode(field.mask & screen.field.mask, disc(3))
        inside = (cv2.resize(cropped(outline, field.region) * 255, (width, height)) > 160).view(np.uint8)
        marks = strokes(rgb) & inside
        if not 0 < frame.time_s - self._learnt_s < LEARN_EVERY_S:
            self._learnt_s = frame.time_s
            self._memory.learn(rgb, marks, field.region)
        return View(field.region, rgb, inside, text_mask(rgb, marks, inside))

    def canvas(self, view: View | None) -> Canvas:
        rgb = np.zeros((*CANVAS[::-1], 3), np.uint8)
        if view is None:
            cv2.putText(
                rgb, "Hidden: not a view of the colon", (175, 325), 0, 0.75, (147, 161, 177), 1, cv2.LINE_AA
            )
            return Canvas(rgb, None)
        (height, width), (left, top) = view.inside.shape, _corner(view)
        window = rgb[top : top + height, left : left + width]
        cv2.copyTo(view.rgb, view.inside, window)
        text = (view.text | self._memory.mask(view.region, (width, height))) & view.inside
        if cv2.countNonZero(text):
            coarse = cv2.blur(view.rgb[::4, ::4], (SMEAR_CELL_PX // 4,) * 2)[4::8, 4::8]
            cv2.copyTo(cv2.resize(coarse, (width, height)), text, window)
        return Canvas(rgb, view)


def _corner(view: View) -> tuple[int, int]:
    return (CANVAS[0] - view.rgb.shape[1]) // 2, (CANVAS[1] - view.rgb.shape[0]) // 2
