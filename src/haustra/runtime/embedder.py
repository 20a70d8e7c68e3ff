"""The shipped network that tells one polyp from another. Like the image encoder, it serves every detector."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from haustra.runtime.session import open_session

EMBEDDER = Path(__file__).with_name("embedder.onnx")
SIDE_PX = 84
CROP_MARGIN = 0.3  # Of a box's size, added on each side before it is embedded.


@cache
def session() -> onnxruntime.InferenceSession:
    return open_session(EMBEDDER, "CPUExecutionProvider", 1)


def embedding(rgb: np.ndarray) -> np.ndarray:
    """Of a polyp's crop, `SIDE_PX` square. It has unit length, and is alike for two views of one polyp."""
    return session().run(None, {"image": rgb[None]})[0][0]
