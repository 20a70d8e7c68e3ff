"""The kinds of detector, behind one interface: our models, Ultralytics' exports, and any callable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from haustra.detection.boxes import NOTHING, Detections, distinct
from haustra.detection.second_look import Opinions, SecondLook, candidates
from haustra.errors import HaustraError
from haustra.runtime.model import Model
from haustra.runtime.session import OnnxFile
from haustra.storage.digests import digest
from haustra.threads import cores
from haustra.video.picture import Frame, Region, in_pixels

MOST_WORKERS = 4  # Enough for over 1,000 frames a second, which no decoder of HD video gives.
MOST_SLOW_WORKERS = 8  # For a larger network. Each holds an image's features in memory.
USUAL_THRESHOLD = 0.5  # For a detector that states none.


@dataclass(frozen=True)
class Backend:
    find: Callable[[Frame, Region, float], Detections]
    """From a frame, its field of view and the lowest score, to boxes in the frame's pixels; or, if there is a
    `settle`, to the candidates that it takes."""
    class_names: list[str]
    threshold: float = USUAL_THRESHOLD
    digest: str = ""
    """Of the file that it came from."""
    workers: int = 1
    """How many threads should call it at once."""
    settle: Callable[[Frame, Region, Detections, float, Opinions], Detections] | None = None
    """A second step, which takes a video's frames in order. It turns candidates into those boxes."""


def from_file(file: OnnxFile, second_look: bool = True) -> Backend:
    slow_workers = min(cores(), MOST_SLOW_WORKERS)
    if file.exporter == "ultralytics":
        from haustra.detection.ultralytics import UltralyticsDetector

        yolo = UltralyticsDetector(file)
        return Backend(
            _on_crop(yolo, yolo.scaled_size), yolo.class_names, yolo.threshold, file.digest, slow_workers
        )
    model = Model(file)
    info = model.info
    last: tuple[bytes, tuple[np.ndarray, np.ndarray]] | None = None
    workers = min(cores(), MOST_WORKERS) if info.recipe == "default" else slow_workers

    def run(frame: Frame, region: Region) -> tuple[np.ndarray, np.ndarray]:
        nonlocal last
        rgb, known = frame.picture.view(region, (info.size_px,) * 2), last
        pixels = rgb.tobytes()
        # A frozen image repeats its frame, and so does a recorder that is faster than the camera.
        if not known or known[0] != pixels:
            last = known = pixels, model.run(rgb)
        return known[1]

    def find(frame: Frame, region: Region, min_score: float) -> Detections:
        return _in_pixels(distinct(*run(frame, region), min_score), frame, region)

    alone = Backend(find, info.class_names, info.threshold, file.digest, workers)
    if not (info.second_look and second_look):
        return alone
    look = SecondLook(file.device, info.threshold)
    return replace(
        alone,
        find=lambda frame, region, _: candidates(*run(frame, region)),
        settle=lambda frame, region, *rest: _in_pixels(look(frame, region, *rest), frame, region),
        digest=digest(file.digest, look.model.digest),
    )


def _in_pixels(boxes: Detections, frame: Frame, region: Region) -> Detections:
    left, top, right, bottom = region
    fractions = boxes.xyxy * ((right - left, bottom - top) * 2) + (left, top) * 2
    return replace(boxes, xyxy=fractions * (frame.picture.size * 2))


def from_callable(function: Callable[[np.ndarray], Any], class_names: Sequence[str]) -> Backend:
    names = list(class_names)

    def find(rgb: np.ndarray, min_score: float) -> Detections:
        boxes = as_detections(function(rgb))
        names.extend(f"class {number}" for number in range(len(names), boxes.classes.max(initial=0) + 1))
        return boxes[boxes.scores >= min_score]

    return Backend(_on_crop(find), names)


def _on_crop(
    find: Callable[[np.ndarray, float], Detections],
    size_for: Callable[[tuple[int, int]], tuple[int, int]] = lambda size: size,
) -> Callable[[Frame, Region, float], Detections]:
    """For a detector that takes the field of view, at the size that it wants, and answers in its pixels."""

    def on_frame(frame: Frame, region: Region, min_score: float) -> Detections:
        left, top, right, bottom = in_pixels(region, frame.picture.size)
        size = right - left, bottom - top
        rgb = frame.picture.view(region, size_for(size), bilinear=True)
        boxes, scaled_size = find(rgb, min_score), rgb.shape[1::-1]
        xyxy = boxes.xyxy.clip(0, scaled_size * 2) * np.divide(size * 2, scaled_size * 2)
        return replace(boxes, xyxy=xyxy + (left, top) * 2)

    return on_frame


def as_detections(answer: Any) -> Detections:
    """A callable's answer in any of the forms that `Detector` documents, best first."""
    if hasattr(answer, "xyxy"):
        names = ("scores", "classes") if hasattr(answer, "scores") else ("confidence", "class_id")
        answer = (answer.xyxy, *(getattr(answer, name, None) for name in names))
    try:
        if isinstance(answer, tuple) and answer and (np.ndim(answer[0]) == 2 or not len(answer[0])):
            answer = np.column_stack(
                [np.reshape(answer[0], (-1, 4)), *(x for x in answer[1:] if x is not None)]
            )
        rows = np.array([] if answer is None else answer, float)
    except (TypeError, ValueError):
        rows = np.full(1, np.nan)
    if not rows.size:
        return NOTHING
    if rows.ndim != 2 or rows.shape[1] not in (5, 6) or not np.isfinite(rows).all():
        raise HaustraError(
            f"The detector answered with {answer!r:.80}. Return a row a box: x1, y1, x2, y2, score, and "
            "optionally the class."
        )
    if (rows[:, 2:4] < rows[:, :2]).any() or (rows[:, 4:] < 0).any() or (rows[:, 4] > 1).any():
        raise HaustraError(
            "The detector must give each box's two corners in pixels, and a score from 0 to 1."
        )
    rows = rows[np.argsort(-rows[:, 4], kind="stable")]
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5:].sum(axis=1).astype(np.int64))
