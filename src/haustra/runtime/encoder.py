"""The shipped image encoder. It tells the inside of a body from other scenes.

It is no part of any detector, so redaction works the same with all of them.
"""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from haustra.runtime.session import open_session

ENCODER = Path(__file__).with_name("encoder.onnx")
SIDE_PX = 112


@cache
def _session() -> onnxruntime.InferenceSession:
    return open_session(ENCODER, "CPUExecutionProvider", 1)


def novelty(rgb: np.ndarray) -> float:
    """Of a field of view, `SIDE_PX` square: how unlike the inside of a body it is, from 0 to about 1."""
    return _session().run(["novelty"], {"image": rgb[None]})[0].item()
