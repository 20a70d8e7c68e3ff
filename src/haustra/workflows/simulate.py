"""Record a procedure in the digital phantom."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.errors import require_extra
from haustra.geometry.pairs import write_pairs
from haustra.navigation.placement import REGISTRATION_FILE
from haustra.navigation.plan import load_colon
from haustra.scope.formats.plain import write_recording
from haustra.scope.reading import RECORDING_IN_FOLDER
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.sensors import LANDMARKS_MM, Tracker
from haustra.simulation.synthetic import synthetic_colon
from haustra.simulation.truth import SHAPES_FILE, TRUTH_FILE
from haustra.storage.digests import digest
from haustra.storage.files import StrPath
from haustra.storage.outputs import Output
from haustra.workflows.plan import plan_output, write_anatomy, writing_plan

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
    """Record a colonoscopy in the digital phantom, with the truth beside it.

    Args:
        plan: A plan's folder. With None, the seed makes a colon, and its untrained plan goes to `out/plan`.
        out: The recording's folder.
        seed: Draws all that is not given.
        mechanics: Of the shaft and the colon.
        tracker: The sensors, their rate and their errors.
        landmarks: Whether to write `registration.csv`.

    Returns:
        The colon, its motion, what the tracker measured, and the truth.

    Raises:
        HaustraError: `out` holds a recording or a plan that was not simulated from this colon.
    """
    require_extra("ct", "numba", "The digital phantom")
    from haustra.simulation.procedure import simulate_procedure

    colon = synthetic_colon(seed) if plan is None else load_colon(plan)
    source = "synthetic" if plan is None else digest(colon.centerline.points_mm.tobytes())
    names = [RECORDING_IN_FOLDER, REGISTRATION_FILE, TRUTH_FILE, SHAPES_FILE]
    with Output(Path(out), source, names).writing() as folder, ExitStack() as stack:
        if plan is None:
            anatomy, _ = stack.enter_context(writing_plan(plan_output(Path(out, "plan"), source)))
            write_anatomy(colon, anatomy)
        simulation = simulate_procedure(colon, seed, mechanics, tracker)
        measured = simulation.measurement
        write_recording(folder / RECORDING_IN_FOLDER, measured.recording)
        if landmarks:
            pairs = measured.landmarks_tracker_mm, measured.landmarks_ct_mm
            write_pairs(folder / REGISTRATION_FILE, list(LANDMARKS_MM), *pairs)
        simulation.truth.save(folder / TRUTH_FILE)
        simulation.write_shapes(folder / SHAPES_FILE)
    return simulation
