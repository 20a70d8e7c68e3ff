"""Rebuild the plan and the simulated sensor readings that `haustra demo` ships with.

python tools/build_demo.py
"""

import numpy as np

from haustra.geometry.registration import register_points
from haustra.navigation.learning import train_model
from haustra.navigation.plan import Plan
from haustra.simulation.procedure import simulate_procedure
from haustra.simulation.synthetic import synthetic_colon
from haustra.workflows.demo import FORMAT, PLAN, WITHDRAWAL

SEED = 1
WITHDRAWAL_S = 100.0  # Several times as fast as a real one, for those who watch.

colon = synthetic_colon(SEED)
Plan(colon, train_model(colon)).save(PLAN)
simulation = simulate_procedure(colon, SEED, None, None)
measured, truth = simulation.measurement, simulation.truth
time_s = truth.time_s - truth.time_s[truth.withdrawing][0]
hurry = time_s[-1] / WITHDRAWAL_S
kept = np.flatnonzero(np.arange(len(time_s)) % np.where(time_s < 0, 10, max(round(hurry / 1.5), 1)) == 0)
recording = measured.recording.frames(kept)
arrays = {
    name: getattr(recording, name) for name in ("position_mm", "direction", "tracker_from_reference")
} | {
    "time_s": time_s[kept] / hurry,
    "truth_arc_mm": truth.arc_mm[kept],
    "ct_from_tracker": register_points(
        measured.landmarks_tracker_mm, measured.landmarks_ct_mm
    ).fixed_from_moving,
}
FORMAT.write_arrays(PLAN / WITHDRAWAL, {}, {name: array.astype(np.float32) for name, array in arrays.items()})
print(f"The withdrawal plays {hurry:.1f} times as fast as it was simulated.")
