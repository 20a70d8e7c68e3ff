"""A detector's one file: an ONNX graph, with all that is needed to use it in its metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.storage.files import existing
from haustra.storage.formats import Format

SHIPPED = Path(__file__).with_name("polyps.onnx")
FORMAT = Format("haustra-detector", 1)
INFO_KEY, WEIGHTS_KEY = "haustra", "haustra-weights"
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}
FATAL_ONLY = 4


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

    def to_json(self) -> str:
        return json.dumps(FORMAT.stamp(asdict(self)))


def as_input(rgb: np.ndarray) -> np.ndarray:
    """The graph takes a fourth channel, and ignores it: its int8 kernels want channels in fours."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)[None]


def open_session(graph: bytes, provider: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The decoder needs the cores.
    return onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)


class Model:
    """Safe to call from several threads."""

    def __init__(self, path: Path = SHIPPED, device: str = "cpu", threads: int = 1) -> None:
        limits.ARRAY_BYTES.check(existing(path).stat().st_size, path)
        self.path = path
        provider = _provider(device)
        content = path.read_bytes()  # From bytes, a graph cannot name other files to read.
        try:
            self._session = open_session(content, provider, threads)
            self.info = ModelInfo(**FORMAT.check(json.loads(self.metadata(INFO_KEY) or "null"), path))
        except HaustraError:
            raise
        except Exception:  # The runtime's errors share no narrower class.
            raise HaustraError(
                f"{path}: this is not a model from `haustra train`, or it is damaged."
            ) from None
        if provider not in self._session.get_providers():
            raise HaustraError(f"The {device} device did not start. Check its driver, or use --device cpu.")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]

    def metadata(self, key: str) -> str:
        return self._session.get_modelmeta().custom_metadata_map.get(key, "")

    def run(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Boxes (n, 4) as shares of the picture, scores (n, classes), and `elsewhere`: over 0 if no colon."""
        xyxy, scores, elsewhere = self._session.run(None, {"picture": as_input(rgb)})
        return xyxy[0], scores[0], elsewhere.item()


def _provider(device: str) -> str:
    usable = [
        name for name, provider in PROVIDERS.items() if provider in onnxruntime.get_available_providers()
    ]
    if device not in usable:
        remedy = " For CUDA, install onnxruntime-gpu in place of onnxruntime." * (device == "cuda")
        raise HaustraError(f"There is no device {device!r} here. Choose from: {', '.join(usable)}.{remedy}")
    return PROVIDERS[device]
