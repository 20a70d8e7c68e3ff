"""The state of the view over time: outside the body, usable, or why it is not."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from haustra.detection.result import FrameResult
from haustra.procedure.events import ViewChange, ViewState
from haustra.video.field_of_view import FieldOfView
from haustra.video.picture import Picture
from haustra.video.redaction import shows_endoscopy

SAMPLE_EVERY_S = 0.32
CLASSIFY_EVERY_S = 1.9  # The classifier costs as much as a frame's detection, so a change is searched for.
NO_PICTURE_AFTER_S = 1.0
SIDE_PX = 112
DARK_LEVEL, DARK_FRACTION = 45, 0.6
FLUID_FRACTION = 0.4
RED_FRACTION = 0.6
LEAST_DETAIL = 0.75  # In levels of 255. Chosen on the `choose` frames of benchmarks/view_labels.csv.


@dataclass(frozen=True, slots=True)
class JudgedView:
    state: ViewState
    """As it would be inside the body."""
    is_featureless_mucosa: bool
    """A red-out or a dim, warm view, in which the out-of-body classifier has nothing to go by."""


def judge_view(picture: Picture, field: FieldOfView) -> JudgedView:
    """Whether a view of the colon is usable, from its brightness, its colour and its fine detail."""
    rgb = picture.view(field.region, (SIDE_PX, SIDE_PX))
    mask = cv2.erode(field.mask_at(field.region, (SIDE_PX, SIDE_PX)), np.ones((9, 9), np.uint8))
    inside = mask.view(bool) if mask.any() else np.ones(mask.shape, bool)
    planes = cv2.split(rgb.astype(np.float32))
    red, green, blue = (plane[inside] for plane in planes)
    state: ViewState = "usable"
    if (np.maximum(red, green) < DARK_LEVEL).mean() > DARK_FRACTION:
        state = "dark"
    elif ((green > 0.72 * red) & (blue < 0.5 * green)).mean() > FLUID_FRACTION:  # Yellow or green.
        state = "flooded"
    elif detail(planes[1], inside) < LEAST_DETAIL:
        is_red = (red > 1.6 * green) & (red > 2.5 * blue)
        state = "red-out" if is_red.mean() > RED_FRACTION else "blurred"
    return JudgedView(state, state in ("dark", "red-out") and bool(red.mean() > 1.3 * blue.mean() + 2))


def detail(green: np.ndarray, inside: np.ndarray) -> float:
    """Vessels and pits show in green. The median is not moved by glints, or by text over the image."""
    return float(np.median(cv2.absdiff(green, cv2.GaussianBlur(green, (0, 0), 0.8))[inside]))


class ViewMonitor:
    """Follows one video, and stores each change of the view's state."""

    def __init__(self, store: Callable[[ViewChange], None], is_live: bool) -> None:
        self._store, self._is_live = store, is_live
        self._state: ViewState | None = None
        self._waiting: list[FrameResult] = []
        self._was_inside = False
        self._sampled_s = self._classified_s = -math.inf
        self._added_s = 0.0

    def wants(self, time_s: float) -> bool:
        """Whether the frame at this time is to be added."""
        if is_due := time_s - self._sampled_s >= SAMPLE_EVERY_S:
            self._sampled_s = time_s
        return is_due

    def add(self, result: FrameResult, is_inside: bool | None) -> None:
        """`is_inside` is the redactor's decision, or None if there is no video to redact."""
        if is_inside is not None:
            self._settle(result, is_inside)
            return
        self._waiting.append(result)
        if result.frame.time_s - self._classified_s >= CLASSIFY_EVERY_S:
            self._classify()

    def end(self, time_s: float) -> None:
        if self._waiting:
            self._classify()
        self._notice_gap(time_s)

    def _classify(self) -> None:
        """The newest sample; and if that differs from the last, as few more as find the change."""

        def has_changed(result: FrameResult) -> bool:
            return shows_endoscopy(result.frame, result.field_of_view) != self._was_inside

        waiting, self._waiting, first_changed = self._waiting, [], len(self._waiting)
        if has_changed(waiting[-1]):
            first_changed = bisect_left(waiting, True, hi=len(waiting) - 1, key=has_changed)
        for number, result in enumerate(waiting):
            self._was_inside ^= number == first_changed
            self._settle(result, self._was_inside)
        self._classified_s = waiting[-1].frame.time_s

    def _settle(self, result: FrameResult, is_inside: bool) -> None:
        time_s, look = result.frame.time_s, judge_view(result.frame.picture, result.field_of_view)
        self._notice_gap(time_s)
        stays_inside = look.is_featureless_mucosa and self._state not in (None, "outside", "no picture")
        # The change came at some time since the sample before.
        since_s = time_s - min(time_s - self._added_s, SAMPLE_EVERY_S) / 2
        self._change(look.state if is_inside or stays_inside else "outside", since_s if self._state else 0.0)
        self._added_s = time_s

    def _notice_gap(self, time_s: float) -> None:
        if self._is_live and time_s - self._added_s > NO_PICTURE_AFTER_S + SAMPLE_EVERY_S:
            self._change("no picture", self._added_s + SAMPLE_EVERY_S / 2 if self._state else 0.0)

    def _change(self, state: ViewState, time_s: float) -> None:
        if state != self._state:
            self._state = state
            self._store(ViewChange(state, time_s=round(time_s, 2)))
