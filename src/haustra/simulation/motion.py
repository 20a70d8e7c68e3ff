"""What truly happens in one simulated colonoscopy, before any sensor sees it."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from haustra.colon.anatomy import Colon
from haustra.simulation.endoscopist import STEP_S, colonoscopy
from haustra.simulation.forces import NODE_MM
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.phantom import Phantom

POSITIONS_RAD = (
    np.pi / 2,
    0.0,
    -np.pi / 2,
)  # On the left side, as a colonoscopy starts; supine; on the right.
ROLL_RAD_PER_S = 0.3
ROLL_EVERY_S = 300.0  # On average.
BREATH_S = 4.0


@dataclass(frozen=True)
class Motion:
    """A row every `STEP_S`, in the CT's coordinates."""

    time_s: np.ndarray
    withdrawing: np.ndarray
    depth_mm: np.ndarray
    tip_arc_mm: np.ndarray
    roll_rad: np.ndarray
    """How far the patient has turned from supine, about the long axis."""
    shaft_mm: np.ndarray
    """(rows, nodes, 3) from the tip, `NODE_MM` apart."""
    colon_mm: np.ndarray
    """(rows, rings, 3) from the anus."""
    ring_arc_mm: np.ndarray
    mechanics: Mechanics

    def shaft_poses(self, offset_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions and directions, each (rows, offsets, 3), at these distances behind the tip."""
        nodes = self.shaft_mm.shape[1]
        weights = CubicSpline(np.arange(nodes) * NODE_MM, np.eye(nodes))
        on_shaft_mm = np.minimum(offset_mm, (nodes - 1) * NODE_MM)
        direction = -weights(on_shaft_mm, 1) @ self.shaft_mm
        direction /= np.linalg.norm(direction, axis=2, keepdims=True)
        return weights(on_shaft_mm) @ self.shaft_mm - (offset_mm - on_shaft_mm)[
            :, None
        ] * direction, direction


def simulate_motion(colon: Colon, mechanics: Mechanics, random: np.random.Generator) -> Motion:
    phantom = Phantom(colon, mechanics, random)
    roll_rad = wanted_rad = POSITIONS_RAD[0]
    rows = []
    for step, action in enumerate(colonoscopy(phantom, random)):
        if random.random() < STEP_S / ROLL_EVERY_S:
            wanted_rad = random.choice([one for one in POSITIONS_RAD if 1 < abs(one - wanted_rad) < 2])
        roll_rad += min(max(wanted_rad - roll_rad, -ROLL_RAD_PER_S * STEP_S), ROLL_RAD_PER_S * STEP_S)
        down = np.array([np.sin(roll_rad), np.cos(roll_rad), 0.0])
        phantom.rest(down, np.sin(2 * np.pi * step * STEP_S / BREATH_S))
        phantom.step(*action[:4])
        shapes_mm = phantom.shaft_mm.astype(np.float32), phantom.colon_mm.astype(np.float32)
        rows.append(
            (step * STEP_S, action.withdrawing, phantom.depth_mm, phantom.tip_arc_mm, roll_rad, *shapes_mm)
        )
    time_s, withdrawing, depth_mm, tip_arc_mm, rolls_rad, shaft_mm, colon_mm = map(
        np.array, zip(*rows, strict=True)
    )
    return Motion(
        time_s, withdrawing, depth_mm, tip_arc_mm, rolls_rad, shaft_mm, colon_mm, phantom.arc_mm, mechanics
    )
