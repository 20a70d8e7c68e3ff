"""Single images in, boxes out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from haustra.detection.backends import Backend, from_callable, from_file
from haustra.detection.boxes import Detections
from haustra.detection.result import FrameResult
from haustra.detection.second_look import Opinions
from haustra.errors import HaustraError
from haustra.runtime.model import SHIPPED
from haustra.runtime.session import OnnxFile
from haustra.storage.files import StrPath
from haustra.threads import map_ahead
from haustra.video.field_of_view import FieldOfView, FieldOfViewFinder, find_field_of_view
from haustra.video.picture import Frame, ImageLike

AnyModel = StrPath | Callable[[np.ndarray], Any] | Backend


class Detector:
    """Finds polyps in single images. For video, with tracking, use `Pipeline`.

    Making one sets OpenCV to one thread, since a second pool would fight the decoder for the cores.

    Args:
        model: A file from `haustra train`, an ONNX export from Ultralytics, or a callable; by default the
            shipped model. A callable gets the field of view as RGB bytes. It returns boxes in that image's
            pixels: rows of `x1, y1, x2, y2, score` with an optional class, a tuple `(xyxy, scores)` with
            optional classes, or the `Detections` of Haustra or of supervision.
        device: `cpu`, `cuda` or `coreml`.
        class_names: The names of a callable's classes.
        second_look: False runs the shipped model, or one tuned from it, without the large network that scores
            its boxes again. That is faster, and finds less.

    Attributes:
        class_names: What `Detections.classes` count into.
        threshold: The model's operating point; 0.5 for a callable.

    Raises:
        HaustraError: If the file is not a model that Haustra can run, or the device is missing.
    """

    def __init__(
        self,
        model: AnyModel | None = None,
        device: str = "cpu",
        class_names: Sequence[str] = ("polyp",),
        second_look: bool = True,
    ) -> None:
        cv2.setNumThreads(1)
        if not isinstance(model, Backend) and not callable(model):
            model = from_file(OnnxFile(model or SHIPPED, device), second_look)
        elif device != "cpu":
            raise HaustraError(f"The device {device!r} applies only to a model file. Leave it out.")
        elif not second_look:
            raise HaustraError("`second_look` applies only to a model file. Leave it out.")
        self.backend = model if isinstance(model, Backend) else from_callable(model, class_names)
        self.class_names, self.threshold = self.backend.class_names, self.backend.threshold

    def __call__(self, rgb: ImageLike, min_score: float | None = None) -> Detections:
        """Find the polyps in a whole screen or a still.

        Args:
            rgb: RGB bytes of shape (height, width, 3), a PIL image, or an image's path.
            min_score: The weakest box to return; by default `threshold`.

        Returns:
            The boxes in the image's pixels, best first.

        Raises:
            HaustraError: If `rgb` is not an image.
        """
        frame = Frame(0, 0.0, rgb)
        return self.detect(frame, find_field_of_view(frame.picture), min_score).boxes

    def detect(self, frame: Frame, field_of_view: FieldOfView, min_score: float | None = None) -> FrameResult:
        """The result for a frame that stands alone, and whose field of view is known."""
        return self.for_video()(frame, field_of_view, min_score)

    def for_video(self) -> Callable[[Frame, FieldOfView, float | None], FrameResult]:
        """Like `detect`, for the frames of one video in order. Only some of them need the second look."""
        opinions = Opinions()
        return lambda frame, field, lowest: self._settled(self._found(frame, field, lowest), lowest, opinions)

    def scan(
        self,
        frames: Iterable[Frame],
        is_video: bool = True,
        min_score: float | None = None,
        workers: int | None = None,
    ) -> Iterator[FrameResult]:
        """Yield a result for each frame, in order.

        Args:
            frames: From `read_video`, or your own.
            is_video: Whether they follow each other, so that the field of view is found over time.
            min_score: The weakest box to return; by default `threshold`.
            workers: Threads that work ahead, which suits a file. Without them, each frame is answered
                before the next is asked for, which suits a camera.
        """
        finder, opinions = FieldOfViewFinder(), Opinions()

        def answer(pair: tuple[Frame, FieldOfView | None]) -> FrameResult:
            frame, known = pair
            if known:
                return self._found(frame, known, min_score)
            return self.detect(frame, find_field_of_view(frame.picture), min_score)

        pairs = ((frame, finder.update(frame) if is_video else None) for frame in frames)
        results = map_ahead(answer, pairs, workers) if workers else (answer(pair) for pair in pairs)
        return (self._settled(result, min_score, opinions) for result in results) if is_video else results

    def _found(self, frame: Frame, field_of_view: FieldOfView, min_score: float | None) -> FrameResult:
        boxes = self.backend.find(frame, field_of_view.region, self._lowest(min_score))
        return FrameResult(frame, field_of_view, boxes, self.class_names, self.threshold)

    def _settled(self, found: FrameResult, min_score: float | None, opinions: Opinions) -> FrameResult:
        if not (settle := self.backend.settle):
            return found
        region, lowest = found.field_of_view.region, self._lowest(min_score)
        return replace(found, boxes=settle(found.frame, region, found.boxes, lowest, opinions))

    def _lowest(self, min_score: float | None) -> float:
        return self.threshold if min_score is None else min_score
