"""Made-up withdrawals with markers from a colon that keeps its shape, but for a dip where the tip is."""

import numpy as np

from haustra.scope.recording import Recording
from haustra.simulation.synthetic import synthetic_colon

COLON = synthetic_colon(3)
OFFSETS_MM = np.arange(12) * 110.0
MARKER_ARCS_MM = np.linspace(COLON.length_mm, 60, 24)
DIP_MM = 12.0


def true_arcs_mm(frames=120):
    return np.linspace(COLON.length_mm - 30, 40, frames)


def withdrawal(seed, aside_mm=(0, 0, 0)):
    random, line, tips_mm = np.random.default_rng(seed), COLON.centerline, true_arcs_mm()
    arcs_mm = tips_mm[:, None] - OFFSETS_MM
    direction = line.at(arcs_mm.clip(0) + 4) - line.at(arcs_mm.clip(0) - 4)
    direction /= np.linalg.norm(direction, axis=2, keepdims=True)
    position_mm = line.at(arcs_mm) + aside_mm + random.normal(0, 0.5, direction.shape)
    dip_mm = DIP_MM * np.exp(-(((tips_mm[:, None] - MARKER_ARCS_MM) / 200) ** 2))
    markers_mm = line.at(MARKER_ARCS_MM) + dip_mm[..., None] * [0, 1, 0]
    markers_mm += random.normal(0, 1, markers_mm.shape)
    names, time_s = tuple(map(str, range(1, len(OFFSETS_MM) + 1))), np.arange(len(tips_mm)) / 2
    whole = Recording(f"run{seed}", names, time_s, position_mm, direction, markers_mm, COLON.anus)
    return whole.without_poses(arcs_mm < 0)
