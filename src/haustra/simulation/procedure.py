"""One simulated colonoscopy: what the tracker recorded, and the truth beside it."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from haustra.colon.anatomy import Colon
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.motion import Motion, simulate_motion
from haustra.simulation.sensors import Measurement, Tracker, measure
from haustra.simulation.truth import Truth
from haustra.storage.formats import Format

SHAPES_FORMAT = Format("haustra-simulated-shapes", 1)


@dataclass(frozen=True)
class Simulation:
    """One simulated colonoscopy: what truly happened, and what the tracker measured."""

    colon: Colon
    mechanics: Mechanics
    motion: Motion
    measurement: Measurement

    @property
    def truth(self) -> Truth:
        """At the recording's frames."""
        time_s, motion = self.measurement.recording.time_s, self.motion
        withdrawing = time_s >= motion.time_s[motion.withdrawing].min(initial=np.inf)
        return Truth(time_s, withdrawing, np.interp(time_s, motion.time_s, motion.tip_arc_mm))

    def write_shapes(self, path: Path) -> None:
        names = ("time_s", "depth_mm", "roll_rad", "shaft_mm", "colon_mm", "ring_arc_mm")
        SHAPES_FORMAT.write_arrays(
            path, asdict(self.mechanics), {name: getattr(self.motion, name) for name in names}
        )


def simulate_procedure(
    colon: Colon, seed: int, mechanics: Mechanics | None = None, tracker: Tracker | None = None
) -> Simulation:
    """What is not given is drawn from the seed."""
    random = np.random.default_rng(seed)
    drawn = Mechanics.draw(random)
    motion = simulate_motion(colon, mechanics or drawn, random)
    measurement = measure(motion, colon.anus.position_mm, tracker or Tracker(), random)
    return Simulation(colon, mechanics or drawn, motion, measurement)
