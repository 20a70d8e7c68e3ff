"""Text that a processor prints over the image itself, where it may give the patient's name.

PP-OCR's detector proposes lines, and its recogniser rejects glints and folds. Both are files in the rapidocr
package. They are run directly, since rapidocr's own runner may download models.
"""

import math
from collections.abc import Iterator
from functools import cache
from importlib.resources import as_file, files
from itertools import groupby

import cv2
import numpy as np
import onnxruntime

from haustra.runtime.session import open_session
from haustra.threads import cores
from haustra.video.picture import cropped

# The detector's input. The first finds letters from about a sixtieth of the field's height. The second takes
# half the time, and misses other lines than the first.
SIZES = ((512, 448), (384, 320))
STRIDE_PX = 32  # Its input is a whole number of these.
TEXT_PROBABILITY = 0.3
LEAST_SCORE, SURE_SCORE = 0.5, 0.75  # A region's mean probability.
TALLEST_LINE = 0.3  # Of the image. The detector often takes the whole round field for a letter O.
LINE_HEIGHT_PX, LONGEST_LINE_PX = 48, 480  # The recogniser's input.
EDGE_LEVELS = 40
CELL_PX = (16, 8)  # In the half-size image in which edges are counted.
BAND_MARGIN = 0.08
MOST_THREADS = 4  # Frames wait while one is searched, so the search gets the cores.

Band = tuple[float, float]
"""A top and a bottom, as fractions of the image."""


@cache
def _session(part: str) -> onnxruntime.InferenceSession:
    with as_file(files("rapidocr") / "models" / f"PP-OCRv6_{part}_small.onnx") as graph:
        return open_session(graph, "CPUExecutionProvider", min(cores(), MOST_THREADS))


def _run(part: str, rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    image = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if size[1] < len(rgb) else cv2.INTER_LINEAR)
    bgr = cv2.dnn.blobFromImage(image, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    return _session(part).run(None, {"x": bgr})[0][0]


def find_text(rgb: np.ndarray, size: tuple[int, int] = SIZES[0], band: Band = (0.0, 1.0)) -> np.ndarray:
    """(lines, 4) boxes round the text in an image or in a band of it, as fractions of the image."""
    lines = [xyxy for xyxy, score in _regions(rgb, size, band) if _is_text(rgb, xyxy, score)]
    return np.reshape(lines, (-1, 4))


def _regions(rgb: np.ndarray, size: tuple[int, int], band: Band) -> Iterator[tuple[np.ndarray, float]]:
    first, last = math.floor(band[0] * size[1] / STRIDE_PX), math.ceil(band[1] * size[1] / STRIDE_PX)
    part = cropped(rgb, (0.0, first * STRIDE_PX / size[1], 1.0, last * STRIDE_PX / size[1]))
    probability = _run("det", part, (size[0], (last - first) * STRIDE_PX))[0]
    if not (is_marked := probability > TEXT_PROBABILITY).any():
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(is_marked.view(np.uint8))
    scores = np.bincount(labels[is_marked], probability[is_marked]) / np.maximum(
        stats[:, cv2.CC_STAT_AREA], 1
    )
    stats[:, cv2.CC_STAT_TOP] += first * STRIDE_PX
    for (left, top, width, height, _), score in zip(stats[1:], scores[1:], strict=True):
        if score >= LEAST_SCORE and min(width, height) < TALLEST_LINE * size[1]:
            # The detector marks a line's core. This is how DBNet grows it back.
            margin = 1.6 * width * height / (2 * (width + height)) + 1
            xyxy = np.array([left - margin, top - margin, left + width + margin, top + height + margin])
            yield (xyxy / (size * 2)).clip(0, 1), float(score)


def _is_text(rgb: np.ndarray, xyxy: np.ndarray, score: float) -> bool:
    line = cropped(rgb, tuple(xyxy))
    if len(line) > 1.5 * line.shape[1]:  # It may run down the screen.
        line = cv2.rotate(line, cv2.ROTATE_90_COUNTERCLOCKWISE)
    aspect = line.shape[1] / len(line)
    if score >= SURE_SCORE and (aspect >= 2.5 or len(line) < len(rgb) / 20):
        return (
            True  # A clear line or a lone small letter, even of a script that the recogniser does not know.
        )
    width = int(np.clip(LINE_HEIGHT_PX * aspect, LINE_HEIGHT_PX, LONGEST_LINE_PX))
    steps = _run("rec", line, (width, LINE_HEIGHT_PX))
    # CTC decoding: equal neighbours are one character, and class 0 is none.
    runs = groupby(steps, key=np.argmax)
    sure = [max(step[character] for step in run) for character, run in runs if character]
    if len(sure) <= 3 and len(line) > len(rgb) / 10:  # Glints often pass for a few large letters.
        return bool(len(sure) > 1 and min(sure) > 0.93 and score >= SURE_SCORE)
    return sum(each > 0.7 for each in sure) >= max(2, len(sure) / 3)


def sharp_edges(rgb: np.ndarray) -> np.ndarray:
    """How much of each small cell is upright edges, from 0 to 255. It costs a fiftieth of `find_text`."""
    half = cv2.resize(rgb, None, None, 0.5, 0.5, cv2.INTER_NEAREST)
    steps = cv2.absdiff(half[:, 1:], half[:, :-1])
    edges = cv2.bitwise_not(cv2.inRange(steps, (0,) * 3, (EDGE_LEVELS,) * 3))
    return cv2.blur(edges, (3 * CELL_PX[0], CELL_PX[1]))[:: CELL_PX[1] // 2, :: CELL_PX[0]]


def band_of_new_edges(edges: np.ndarray, before: np.ndarray) -> Band | None:
    """Where a row of edges has come from nowhere. Those of glints and folds move in from near by."""
    if edges.shape != before.shape:
        return 0.0, 1.0
    near = cv2.dilate(before, np.ones((5, 3), np.uint8))
    if not len(rows := np.flatnonzero((edges > 10 + 2.0 * near).any(axis=1)) / len(edges)):
        return None
    return max(rows[0] - BAND_MARGIN, 0.0), min(rows[-1] + BAND_MARGIN, 1.0)
