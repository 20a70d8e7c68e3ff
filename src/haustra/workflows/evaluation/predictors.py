"""What is being judged: a model, or detections that something else made."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from haustra.detection.boxes import LOWEST_SCORE, Detections
from haustra.detection.detector import Detector
from haustra.detection.external import UNSTATED_THRESHOLD, ExternalDetections, ExternalDetector
from haustra.detection.image_lookup import Matching
from haustra.detection.stored import lowest_listed
from haustra.errors import FileError, HaustraError
from haustra.evaluation.events import CURVE_THRESHOLDS
from haustra.evaluation.tracking import FrameBoxes, weakest_followed
from haustra.labels.classes import CHOOSE, predicted_kinds
from haustra.labels.footage import FRAME_FOLDER_RATE_HZ
from haustra.labels.types import LabelledImage, Labels, sequences
from haustra.progress import progress
from haustra.threads import read_ahead
from haustra.video.images import read_image
from haustra.video.picture import Frame, RgbPicture
from haustra.video.sources import Source
from haustra.video.striding import one_in, strided


def as_frames(images: Iterable[LabelledImage], fps: float | None = None) -> Iterator[Frame]:
    """Timed by their frame numbers if `fps` is given, and else as evenly spaced."""
    for index, image in enumerate(images):
        time_s = image.frame / fps if fps else index / FRAME_FOLDER_RATE_HZ
        yield Frame(index, time_s, RgbPicture(read_image(image.path)))


class Predictor(Protocol):
    """`threshold` and `min_score` are known once `on_images` or `on_videos` has been called."""

    name: str

    @property
    def threshold(self) -> float: ...

    @property
    def min_score(self) -> float:
        """From this score up, no box is missing."""

    def on_images(self, labels: Labels) -> list[Detections]: ...

    def on_videos(self, sources: Sequence[Source]) -> list[FrameBoxes]: ...


class ModelPredictor:
    """Runs the same code as `detect`."""

    min_score = LOWEST_SCORE

    def __init__(
        self, model: Path | None, device: str, threshold: float | None, polyp_classes: Collection[str]
    ) -> None:
        self._detector, self.name = Detector(model, device), model.name if model else "shipped"
        kinds = predicted_kinds(self._detector.class_names, polyp_classes)
        if unclear := [name for name in kinds if kinds[name] == "unclear"]:
            raise HaustraError(f"{model}: its class {unclear[0]!r} may or may not be a polyp. {CHOOSE}")
        self._is_polyp = np.array([kinds[name] == "polyp" for name in self._detector.class_names])
        self.threshold = self._detector.threshold if threshold is None else threshold

    def on_images(self, labels: Labels) -> list[Detections]:
        stills = [image for image in labels.images if not image.sequence]
        found = {}
        with progress("Detecting", len(labels.images)) as advance:
            for run in (stills, *sequences(image for image in labels.images if image.sequence)):
                for image, (_, boxes) in zip(
                    run, self._scan(read_ahead(as_frames(run)), run is not stills, LOWEST_SCORE), strict=True
                ):
                    found[image] = boxes
                    advance(1)
        return [found[image] for image in labels.images]

    def on_videos(self, sources: Sequence[Source]) -> list[FrameBoxes]:
        min_score = weakest_followed(min(*CURVE_THRESHOLDS, self.threshold))
        return [self._scan(read_ahead(_every_frame(source)), True, min_score) for source in sources]

    def _scan(self, frames: Iterable[Frame], is_video: bool, min_score: float) -> FrameBoxes:
        for result in self._detector.scan(frames, is_video, min_score, self._detector.backend.workers):
            yield result.frame, result.boxes[self._is_polyp[result.boxes.classes]]


class ExternalPredictor:
    def __init__(
        self, path: Path, threshold: float | None, polyp_classes: Collection[str], match: Matching | None
    ) -> None:
        self._detections, self.name = ExternalDetections(path, polyp_classes), path.resolve().name
        self._threshold, self._match = threshold, match

    @property
    def threshold(self) -> float:
        stored = {each.facts.threshold for each in self._detections.used}
        if self._threshold is None and len(stored) > 1:
            raise FileError(
                self._detections.path, "its results have different thresholds.", "Give --threshold."
            )
        return min(stored, default=UNSTATED_THRESHOLD) if self._threshold is None else self._threshold

    @property
    def min_score(self) -> float:
        return lowest_listed(self._detections.used)

    def on_images(self, labels: Labels) -> list[Detections]:
        found = self._detections.for_images(labels, self._match)
        self._require_boxes_from(LOWEST_SCORE)
        return found

    def on_videos(self, sources: Sequence[Source]) -> list[FrameBoxes]:
        paths = [source.path for source in sources]
        detectors = [self._detections.for_source(source, paths, stride=None) for source in sources]
        self._require_boxes_from(weakest_followed(self.threshold))
        return [_with_boxes(source, detector) for source, detector in zip(sources, detectors, strict=True)]

    def _require_boxes_from(self, score: float) -> None:
        if self.min_score > max(score, LOWEST_SCORE):
            raise FileError(
                self._detections.path,
                f"it has no boxes under {self.min_score:.2f}, and the figures need all from {score:.2f} up.",
                f"Run detect again with --min-score {LOWEST_SCORE}, or evaluate the model itself.",
            )


def _with_boxes(source: Source, detector: ExternalDetector) -> FrameBoxes:
    return (
        (frame, detector(frame)) for frame in strided(_every_frame(source, detector.stride), detector.stride)
    )


def _every_frame(source: Source, stride: int = 1) -> Iterator[Frame]:
    with progress(source.path.name, source.frame_count or None) as advance:
        for frame in source.frames(wanted=one_in(stride)):
            advance(1)
            yield frame
    if source.damage:
        raise FileError(source.path, source.damage, "Its figures would be wrong, so leave it out.")
