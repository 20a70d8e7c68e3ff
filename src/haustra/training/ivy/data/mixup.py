"""MixupDet: blend a boxed still with a polyp-free frame, and keep the still's boxes (Ivy-Net, section 2.1).

λ is the frame's weight. The paper's formula gives it to the still, but its prose and Table 2 do not.
"""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from haustra.errors import HaustraError


@dataclass(frozen=True)
class Beta:
    """λ ~ Beta(α, α + 1), equation 3."""

    alpha: float

    def draw(self, random: np.random.Generator) -> float:
        return random.beta(self.alpha, self.alpha + 1)


@dataclass(frozen=True)
class Discrete:
    """λ = c with probability p, and otherwise 0, equation 4."""

    c: float
    p: float

    def draw(self, random: np.random.Generator) -> float:
        return self.c if random.random() < self.p else 0.0


Mixup = Beta | Discrete


def mixup_det(still: np.ndarray, clear_frame: np.ndarray, frame_weight: float) -> np.ndarray:
    return cv2.addWeighted(still, 1 - frame_weight, clear_frame, frame_weight, 0)


def parse_mixup(text: str) -> Mixup | None:
    """From `none`, `beta:ALPHA` or `discrete:C:P`."""
    name, *words = text.lower().split(":")
    with suppress(ValueError):
        match name, [float(word) for word in words]:
            case "none", []:
                return None
            case "beta", [alpha] if alpha > 0:
                return Beta(alpha)
            case "discrete", [c, p] if 0 <= c <= 1 and 0 <= p <= 1:
                return Discrete(c, p)
    raise HaustraError(f"{text!r} is no distribution of λ. Write none, beta:0.05 or discrete:0.5:0.2.")
