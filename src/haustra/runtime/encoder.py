"""The shipped image encoder. It tells the inside of a body from other scenes, and one polyp from another.

It is no part of any detector, so redaction and tracking work the same with all of them.
"""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from haustra.runtime.session import open_session

ENCODER = Path(__file__).with_name("encoder.onnx")
SIDE_PX = 112
CROP_MARGIN = 0.1  # Of a box's size, added on each side before it is embedded.


@cache
def _session() -> onnxruntime.InferenceSession:
    return open_session(ENCODER, "CPUExecutionProvider", 1)


def embedding(rgb: np.ndarray) -> np.ndarray:
    """Of a polyp's crop, `SIDE_PX` square. It has unit length, and is alike for two views of one polyp."""
    return _session().run(["embedding"], {"image": rgb[None]})[0][0]


def novelty(rgb: np.ndarray) -> float:
    """Of a field of view, `SIDE_PX` square: how unlike the inside of a body it is, from 0 to about 1."""
    return _session().run(["novelty"], {"image": rgb[None]})[0].item()
