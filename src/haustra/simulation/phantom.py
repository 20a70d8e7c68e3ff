"""An elastic shaft in a tethered colon, moved from one balance of forces to the next."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from haustra.colon.anatomy import Colon
from haustra.simulation import forces
from haustra.simulation.forces import NODE_MM, RING_MM
from haustra.simulation.mechanics import Mechanics

SHAFT_RADIUS_MM = 6.3
INFLATION = 0.8  # Of the radius on CT: less gas is used than for colonography.
MESENTERY_MM = (0.0, 60.0, 0.0, 70.0, 0.0, 15.0)  # By segment.
FIXED_SLACK_MM = 10.0
FIXED_N_PER_MM = 0.04
MOBILE_N_PER_MM = 0.003
TAUT_N_PER_MM = 0.12
WALL_N_PER_MM = 0.03
SHIFT_WAVE_MM = 100.0  # The length of colon that shifts together.
SAG_MM = 12.0  # Of a mobile stretch, under its weight.
BREATH_MM = 5.0  # At the flexures.
FASTEST_THREADING = 0.45  # Rings a step: the lumen must be found before the tip can enter it.
ITERATIONS = 2
FARTHEST_MOVE_MM = 4.0


class Phantom:
    """Everything is in the CT's coordinates, which move with the patient."""

    def __init__(self, colon: Colon, mechanics: Mechanics, random: np.random.Generator) -> None:
        rings = round(colon.length_mm / RING_MM) + 1
        self.arc_mm = np.linspace(0, colon.length_mm, rings)
        """Each ring's place along the CT centerline."""
        self.depth_mm = 10.0
        """How much shaft is inside."""
        self.longest_mm = 1.3 * colon.length_mm + 200
        self._tip_ring = self.depth_mm / RING_MM
        ct_mm = colon.centerline.at(self.arc_mm)
        mesentery_mm = gaussian_filter1d(
            np.take(MESENTERY_MM, colon.segment_numbers(self.arc_mm)), 30 / RING_MM
        )
        mobile = mesentery_mm / max(MESENTERY_MM)
        free = np.clip(self.arc_mm / 80 - 0.2, 0, 1)  # The anal canal neither moves nor gapes.
        waves = gaussian_filter1d(random.normal(size=(rings + 60, 3)), SHIFT_WAVE_MM / RING_MM, axis=0)[
            30:-30
        ]
        waves *= np.sqrt(2 * np.sqrt(np.pi) * SHIFT_WAVE_MM / RING_MM / 3)
        self._unloaded_mm = ct_mm + waves * (mechanics.shift_mm * free * (1 + 2 * mobile) / 3)[:, None]
        self._sag_mm = (SAG_MM * mobile * free)[:, None]
        height = (ct_mm[:, 2] - ct_mm[0, 2]).clip(0) / max(np.ptp(ct_mm[:, 2]), 1.0)
        self._breath_mm = np.outer(BREATH_MM * height**2, [0, 0, -1])
        nodes_mm = np.arange(int(self.longest_mm / NODE_MM) + 5) * NODE_MM
        shaft_mm = colon.anus.position_mm + np.outer(self.depth_mm - nodes_mm, colon.anus.inward)
        points_mm = np.vstack([self._unloaded_mm, shaft_mm])
        soft = FIXED_N_PER_MM * (MOBILE_N_PER_MM / FIXED_N_PER_MM) ** mobile
        # The bending section is steered, so it hardly resists; behind it the shaft stiffens by degrees.
        grading = np.interp(nodes_mm, [60, 150, 400], [0.04, 0.4, 1])
        self._body = forces.Body(
            points_mm=points_mm,
            before_mm=points_mm.copy(),
            rest_mm=self._unloaded_mm.copy(),
            clearance_mm=free
            * (
                np.interp(self.arc_mm, colon.centerline.arc_mm, colon.radius_mm) * INFLATION - SHAFT_RADIUS_MM
            ).clip(1, 15),
            slack_mm=FIXED_SLACK_MM + mechanics.mesentery * mesentery_mm * 0.85,
            soft_n_per_mm=mechanics.tethering * soft + (1 - free) ** 2,
            hard_n_per_mm=np.full(rings, mechanics.tethering * TAUT_N_PER_MM),
            behind_mm=np.zeros(rings),
            stuck_mm=np.zeros(rings),
            load_n=np.zeros(rings),
            bending_n_per_mm=grading * mechanics.stiffness_nm2 * 1e6 / NODE_MM**3,
            inward=tuple(colon.anus.inward.tolist()),
            wall_n_per_mm=mechanics.wall * WALL_N_PER_MM,
            friction=float(mechanics.friction),
            grip_n=mechanics.grip_n_per_m * RING_MM / 1000,
        )
        self._nodes_mm = nodes_mm
        self._anus = colon.anus

    @property
    def tip_arc_mm(self) -> float:
        """Where, along the CT centerline, the wall that is now round the tip comes from."""
        return self._tip_ring * self.arc_mm[1]

    @property
    def colon_mm(self) -> np.ndarray:
        """(rings, 3), a view."""
        return self._body.points_mm[: len(self.arc_mm)]

    @property
    def shaft_mm(self) -> np.ndarray:
        """(nodes, 3) from the tip, `NODE_MM` apart; a view. Outside the body the shaft is straight."""
        return self._body.points_mm[len(self.arc_mm) :]

    def rest(self, down: np.ndarray, breath: float) -> None:
        """Set the direction of gravity, and the diaphragm's place from -1 to 1."""
        self._body.rest_mm[:] = self._unloaded_mm + self._sag_mm * down + self._breath_mm * breath

    def step(
        self, feed_mm: float, hook_n: float = 0.0, hook_at_mm: float = 0.0, pressure_n_per_mm: float = 0.0
    ) -> None:
        """Push the shaft in by a few millimetres, or pull it out.

        The tip draws itself towards the wall at the arc `hook_at_mm`, with at most `hook_n`.
        A hand on the abdomen keeps the shaft to its course with `pressure_n_per_mm`.
        """
        body = self._body
        feed_mm = min(max(feed_mm, -self.depth_mm), self.longest_mm - self.depth_mm)
        self.depth_mm += feed_mm
        count = int(self.depth_mm / NODE_MM) + 4
        forces.slide(body, count, feed_mm)
        farthest_ring = self._tip_ring + FASTEST_THREADING
        for _ in range(ITERATIONS):
            self._tip_ring = forces.locate(body, count, self.depth_mm, self._tip_ring, farthest_ring)
            pull_n = min(hook_n, forces.HOOK_N_PER_MM * max(hook_at_mm - self.tip_arc_mm, 0.0))
            band, force_n, slots = forces.assemble(
                body, count, self.depth_mm, self._tip_ring, pull_n, pressure_n_per_mm
            )
            solution_mm = solveh_banded(band.T, force_n, overwrite_ab=True, lower=True, check_finite=False)
            forces.move(body, slots, solution_mm, FARTHEST_MOVE_MM)
        self._tip_ring = forces.locate(body, count, self.depth_mm, self._tip_ring, farthest_ring)
        outside_mm = self.depth_mm - self._nodes_mm[count:, None]
        self.shaft_mm[count:] = self._anus.position_mm + outside_mm * self._anus.inward
