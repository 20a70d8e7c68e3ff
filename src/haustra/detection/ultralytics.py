"""Detectors that Ultralytics exported to ONNX: YOLOv8, YOLO11, YOLO26 and RT-DETR.

Ultralytics itself is never imported. The image is prepared, and the output is read, as its `predict` does
with its default settings, so that the boxes are the same.
"""

import ast
import math
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from haustra.detection.boxes import Detections, ious
from haustra.errors import HaustraError
from haustra.runtime.session import REFUSALS, OnnxFile, reason
from haustra.storage import limits
from haustra.storage.formats import validated

# The defaults of Ultralytics' `predict`.
CONFIDENCE, NMS_IOU, MAX_DETECTIONS, LETTERBOX_GREY = 0.25, 0.7, 300, 114
BOX_COLUMNS = 6  # Four coordinates, the score and the class. A mask's coefficients follow.

Size = tuple[int, int]


@dataclass(frozen=True)
class _Metadata:
    names: Annotated[dict[int, str | int], Field(min_length=1)]
    imgsz: tuple[PositiveInt, PositiveInt]
    stride: PositiveInt = 32


class UltralyticsDetector:
    """A detection or segmentation export. Several threads may call it at once.

    Args:
        file: The export, opened on its device.

    Attributes:
        class_names: In the order of `Detections.classes`.
        threshold: The score from which a box counts, which is Ultralytics' default confidence.
        digest: Of the file's content.
        input_size: The width and height that it was exported for.

    Raises:
        HaustraError: If the export is for another task, or its output has an unknown layout.
    """

    threshold = CONFIDENCE

    def __init__(self, file: OnnxFile) -> None:
        self.file, self.digest = file, file.digest
        if (task := file.metadata.get("task")) not in ("detect", "segment"):
            raise HaustraError(
                f"{file.path}: this is an Ultralytics model for the task {task!r}. "
                "Haustra takes those for 'detect' and 'segment'."
            )
        metadata = _read_metadata(file)
        self.class_names = [str(metadata.names.get(i, i)) for i in range(len(metadata.names))]
        source = file.session.get_inputs()[0]
        if len(source.shape) != 4 or source.shape[1] not in (1, 3):
            raise HaustraError(
                f"{file.path}: its input is {source.shape}, not a batch of RGB or grey images."
            )
        batch, self._channels, height, width = source.shape
        is_static = isinstance(height, int) and isinstance(width, int)
        self.input_size: Size = (width, height) if is_static else metadata.imgsz[::-1]
        self._batch = batch if isinstance(batch, int) else 1
        limits.PIXELS.check(self._batch * math.prod(self.input_size), file.path)
        self._stride = None if is_static else metadata.stride
        self._dtype = np.float16 if "float16" in source.type else np.float32
        self._find_layout(task == "segment")

    def _find_layout(self, has_masks: bool) -> None:
        """From the output for a blank image, since older exports do not state their layout."""
        try:
            outputs = self._run(np.full((*self.input_size[::-1], 3), LETTERBOX_GREY, np.uint8))
        except REFUSALS as error:
            raise HaustraError(f"{self.file.path}: it does not run on an image: {reason(error)}") from None
        output = outputs[0]
        if [each.ndim for each in outputs] == ([2, 3] if has_masks else [2]):
            mask_columns = len(outputs[1]) if has_masks else 0
            scored_columns = 4 + len(self.class_names) + mask_columns
            # RT-DETR alone gives fractions of the image. A YOLO's boxes are in pixels.
            self._is_detr = 0 < output[:, :4].max(initial=0) <= 1
            self._has_classes = output.shape[1] == BOX_COLUMNS + mask_columns and not (output[:, 5] % 1).any()
            self._needs_nms = not (self._is_detr or self._has_classes)
            if self._has_classes or output.shape[0 if self._needs_nms else 1] == scored_columns:
                return
        raise HaustraError(
            f"{self.file.path}: its output, {[each.shape for each in outputs]}, is not that of a YOLO or "
            f"an RT-DETR with {len(self.class_names)} classes. Export it again with `yolo export`."
        )

    def scaled_size(self, size: tuple[float, float]) -> Size:
        """The width and height to which an image of `size` is scaled. A caller may do that itself."""
        if self._is_detr:
            return self.input_size
        scale = min(self.input_size[0] / size[0], self.input_size[1] / size[1])
        return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)

    def __call__(self, rgb: np.ndarray, min_score: float | None = None) -> Detections:
        """Find the boxes in an image.

        Args:
            rgb: (height, width, 3) bytes.
            min_score: The lowest score to return, `threshold` by default. An export with `nms=True` has a
                lowest score of its own built in.

        Returns:
            Boxes in pixels of `rgb`, best first. As in Ultralytics, RT-DETR's may overhang the image.
        """
        size = (rgb.shape[1], rgb.shape[0])
        scaled_size = self.scaled_size(size)
        image, corner = self._letterbox(cv2.resize(rgb, scaled_size))
        output, *prototypes = self._run(image)
        rows = self._rows(output, self.threshold if min_score is None else min_score)
        if prototypes:
            rows = rows[[_has_mask(row, prototypes[0], image.shape[1::-1]) for row in rows]]
        xyxy = rows[:, :4].astype(float)
        if not self._is_detr:
            xyxy = ((xyxy - corner * 2) / (scaled_size * 2)).clip(0, 1)
        return Detections(xyxy * (size * 2), rows[:, 4].astype(float), rows[:, 5].astype(np.int64))

    def _letterbox(self, rgb: np.ndarray) -> tuple[np.ndarray, Size]:
        """The image amid grey, and its top left corner. A dynamic export gets the least that it can."""
        spare = np.subtract(self.input_size, rgb.shape[1::-1])
        if self._stride:
            spare %= self._stride
        (left, top), (right, bottom) = (spare // 2).tolist(), (spare - spare // 2).tolist()
        grey = (LETTERBOX_GREY,) * 3
        return cv2.copyMakeBorder(rgb, top, bottom, left, right, cv2.BORDER_CONSTANT, value=grey), (left, top)

    def _run(self, rgb: np.ndarray) -> list[np.ndarray]:
        planes = cv2.split(rgb if self._channels == 3 else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        batch = np.empty((self._batch, self._channels, *rgb.shape[:2]), self._dtype)
        for channel, plane in enumerate(planes):
            np.divide(plane, np.float32(255), out=batch[:, channel])
        return [output[0].astype(np.float32, copy=False) for output in self.file.run(batch)]

    def _rows(self, output: np.ndarray, min_score: float) -> np.ndarray:
        """From any layout, a row a box, best first: corners, score, class and the mask's coefficients."""
        rows = output.T if self._needs_nms else output
        if not self._has_classes:
            places, scores, coefficients = np.split(rows, [4, 4 + len(self.class_names)], axis=1)
            kept = scores.max(axis=1) > min_score
            scores = scores[kept]
            rows = np.column_stack(
                [places[kept], scores.max(axis=1), scores.argmax(axis=1), coefficients[kept]]
            )
        rows = rows[rows[:, 4] > min_score]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        if self._needs_nms or self._is_detr:  # These give a box's centre and size.
            rows[:, :2] -= rows[:, 2:4] / 2
            rows[:, 2:4] += rows[:, :2]
        return _suppress(rows) if self._needs_nms else rows[:MAX_DETECTIONS]


def _suppress(rows: np.ndarray) -> np.ndarray:
    """Non-maximum suppression within each class. OpenCV's treats boxes of no area otherwise."""
    kept, left = list[int](), np.arange(len(rows))
    while len(left) and len(kept) < MAX_DETECTIONS:
        kept.append(left[0])
        best, left = rows[left[0]], left[1:]
        left = left[(ious(best[None, :4], rows[left, :4])[0] <= NMS_IOU) | (rows[left, 5] != best[5])]
    return rows[kept]


def _read_metadata(file: OnnxFile) -> _Metadata:
    """Its values are Python literals, which are parsed and never run."""
    try:
        keys = file.metadata.keys() & _Metadata.__annotations__
        values = {key: ast.literal_eval(file.metadata[key]) for key in keys}
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise HaustraError(f"{file.path}: its metadata is damaged. Export it again.") from None
    return validated(values, _Metadata, file.path)


def _has_mask(row: np.ndarray, prototypes: np.ndarray, size: Size) -> bool:
    """Ultralytics drops a segmentation model's box if its mask is empty."""
    logits = cv2.resize(np.tensordot(row[BOX_COLUMNS:], prototypes, 1), size)
    left, top, right, bottom = np.ceil(row[:4]).clip(0).astype(int)
    return bool((logits[top:bottom, left:right] > 0).any())
