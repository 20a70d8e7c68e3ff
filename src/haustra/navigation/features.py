"""What the patient's model sees: the scope's shape now, and where it has just been."""

import numpy as np

from haustra.geometry.curves import Curve
from haustra.shape.features import structure_features, structure_size
from haustra.shape.layout import ScopeShape

BEHIND_TIP_MM = np.array([0.0, 60.0, 150.0, 300.0, 450.0, 600.0, 800.0])
"""Virtual sensors, so that one model serves probes of any layout."""
MEMORY_MM = np.array([8.0, 30.0, 100.0, 300.0])
"""The past fades with the length of shaft that is fed, not with time: a pause or a frame rate
changes nothing."""
STRIDE_MM = 4.0  # Well above the noise in the insertion length.

# The features are POINTS positions, POINTS directions, the length, the tip's leads and the length's leads.
POINTS, MEMORIES = len(BEHIND_TIP_MM), len(MEMORY_MM)
LENGTH = structure_size(POINTS) - 1
_BESIDE_MM = np.array([[0.0], [-2.0], [2.0]])
_LEAD_SCALE = np.linspace(0.5, 2, MEMORIES)
SCALE = np.r_[np.repeat([10, 0.15], 3 * POINTS), 20, np.repeat(5 * _LEAD_SCALE, 3), 8 * _LEAD_SCALE]
"""For each feature, a difference that matters about as much as the others'."""


class TipFeatures:
    """The paper's structure features A(t), then the tip's and the length's lead over their fading means."""

    def __init__(self) -> None:
        self._means = np.empty((0, 4))
        self._last = np.zeros(4)

    def __call__(self, scope: Curve, tip_direction: np.ndarray) -> np.ndarray:
        now = np.array([*scope.points_mm[0].tolist(), scope.length_mm])
        if not len(self._means):
            self._means, self._last = np.tile(now, (MEMORIES, 1)), now
        fed_mm = abs(now[3] - self._last[3])
        if fed_mm >= STRIDE_MM:
            # The exact mean for steady motion since the last stride, so that strides of any length agree.
            fading = fed_mm / MEMORY_MM[:, None]
            lag = (now - self._last) / fading
            self._means = now - lag + (self._means - self._last + lag) * np.exp(-fading)
            self._last = now
        behind_mm = np.minimum(BEHIND_TIP_MM, scope.length_mm)
        position_mm, front_mm, back_mm = scope.at(behind_mm + _BESIDE_MM)
        direction = front_mm - back_mm
        direction /= np.sqrt(np.vecdot(direction, direction))[:, None] + 1e-9
        direction[0] = tip_direction
        leads = now - self._means
        shape = ScopeShape(position_mm, direction, scope.length_mm, scope)
        return np.concatenate([structure_features(shape), leads[:, :3].ravel(), leads[:, 3]])
