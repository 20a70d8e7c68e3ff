"""A detector's one file: an ONNX graph, with all that is needed to use it in its metadata."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from haustra.errors import HaustraError
from haustra.runtime.session import INFO_KEY, OnnxFile
from haustra.storage.formats import Format, validated

SHIPPED = Path(__file__).with_name("polyps.onnx")
SECOND_LOOK = SHIPPED.with_name("second_look.onnx")
FORMAT = Format("haustra-detector", 1)
WEIGHTS_KEY = "haustra-weights"


@dataclass(frozen=True)
class ModelInfo:
    recipe: str
    size_px: int
    """The input is the field of view, stretched to a square of this side."""
    class_names: list[str]
    threshold: float
    """The operating point: the score from which a box counts."""
    terms: list[str]
    """Of all the data that the model and its parents learnt from."""
    second_look: bool = False
    """Whether its boxes are scored again by the large network that ships. The threshold is for the pair."""

    def to_json(self) -> str:
        return json.dumps(FORMAT.stamp(asdict(self)))


def as_input(rgb: np.ndarray) -> np.ndarray:
    """The graph takes a fourth channel, and ignores it: its int8 kernels want channels in fours."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)[None]


class Model:
    """One of Haustra's own detectors. Safe to call from several threads."""

    def __init__(self, file: Path | OnnxFile = SHIPPED, device: str = "cpu", threads: int = 1) -> None:
        """`device` and `threads` are for a file that is not open yet."""
        self.file = file if isinstance(file, OnnxFile) else OnnxFile(file, device, threads)
        self.path, self.digest = self.file.path, self.file.digest
        try:
            stamped = json.loads(self.metadata(INFO_KEY))
        except json.JSONDecodeError:
            raise HaustraError(
                f"{self.path}: this is not a model from `haustra train`, or it is damaged."
            ) from None
        self.info = validated(FORMAT.check(stamped, self.path), ModelInfo, self.path)

    def metadata(self, key: str) -> str:
        return self.file.metadata.get(key, "")

    def run(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Boxes (n, 4) as fractions of the image, and scores (n, classes)."""
        xyxy, scores = self.file.run(as_input(rgb))[:2]  # Release 0.1's models have a third output.
        return xyxy[0], scores[0]
