"""Record a procedure in the digital phantom."""

from pathlib import Path
from typing import TYPE_CHECKING

from haustra.errors import HaustraError, require_extra
from haustra.geometry.pairs import write_pairs
from haustra.navigation.placement import REGISTRATION_FILE
from haustra.navigation.plan import load_colon
from haustra.scope.formats.plain import write_recording
from haustra.scope.reading import RECORDING_IN_FOLDER
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.sensors import LANDMARKS_MM, Tracker
from haustra.simulation.synthetic import synthetic_colon
from haustra.simulation.truth import SHAPES_FILE, TRUTH_FILE
from haustra.storage.files import StrPath, replacing_files
from haustra.workflows.plan import write_anatomy

if TYPE_CHECKING:
    from haustra.simulation.procedure import Simulation


def simulate(
    plan: StrPath | None,
    out: StrPath,
    seed: int = 0,
    *,
    mechanics: Mechanics | None = None,
    tracker: Tracker | None = None,
    landmarks: bool = True,
) -> "Simulation":
    """Without a plan, the colon is made from the seed, and its untrained plan is written to `out/plan`."""
    require_extra("ct", "numba", "The digital phantom")
    from haustra.simulation.procedure import simulate_procedure

    out = Path(out)
    if (out / RECORDING_IN_FOLDER).exists() and not (out / SHAPES_FILE).exists():
        raise HaustraError(f"{out}: it holds a recording that may be a real one. Choose another folder.")
    colon = synthetic_colon(seed) if plan is None else load_colon(plan)
    with replacing_files(out, (REGISTRATION_FILE,)) as folder:
        simulation = simulate_procedure(colon, seed, mechanics, tracker)
        measured = simulation.measurement
        write_recording(folder / RECORDING_IN_FOLDER, measured.recording)
        if landmarks:
            pairs = measured.landmarks_tracker_mm, measured.landmarks_ct_mm
            write_pairs(folder / REGISTRATION_FILE, list(LANDMARKS_MM), *pairs)
        simulation.truth.save(folder / TRUTH_FILE)
        simulation.write_shapes(folder / SHAPES_FILE)
        if plan is None:
            write_anatomy(colon, folder / "plan")
    return simulation
