"""From a CT to all that navigation needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from haustra.colon.anatomy import MAX_GAP_MM, Colon
from haustra.colon.exports import export_colon
from haustra.colon.landmarks import read_landmarks
from haustra.colon.targets import place_targets
from haustra.errors import HaustraError, require_extra
from haustra.geometry.curves import nearest_arc
from haustra.geometry.points import read_points
from haustra.navigation.model import PatientModel
from haustra.navigation.plan import COLON_FILE, MODEL_FILE, PROCEDURES, SHAPE_FILE, Plan, load_colon
from haustra.pages.colon import write_preview
from haustra.progress import log
from haustra.storage.files import StrPath
from haustra.storage.outputs import MANIFEST, Output

if TYPE_CHECKING:
    from haustra.colon.surface import Surface

PREVIEW_FILE = "preview.html"
DERIVED_FILES = ("surface.stl", "centerline.csv", "centerline.mrk.json")
SAME_COLON_MM = 1.0  # The median distance between two centerlines of one scan, whatever their landmarks.
FEWEST_PROCEDURES = 3
PREVIEW_GRID_MM = 3.5


def plan(
    scan: StrPath,
    out: StrPath,
    targets: StrPath | None = None,
    landmarks: StrPath | None = None,
    *,
    recordings: Sequence[StrPath] = (),
    label: int | None = None,
    max_gap_mm: float = MAX_GAP_MM,
    procedures: int = PROCEDURES,
    seed: int = 0,
) -> Colon:
    """Find the colon in a CT or a mask, and train navigation on simulations of it.

    Planning a scan into the same folder again keeps its targets and landmarks, unless others are given.

    Args:
        scan: A DICOM folder or one of its files, or a NIfTI or NRRD file.
        out: The plan's folder.
        targets: Polyps seen on CT, as Slicer markups or a table.
        landmarks: The user's own ends and junctions of the colon, likewise.
        recordings: Real recordings of this colon, with or without markers, which correct the simulations.
        label: The colon's value in a mask of several organs.
        max_gap_mm: The longest collapse to bridge.
        procedures: How many to simulate for training. With 0, the plan is trained when it is first used.
        seed: Of those simulations.

    Returns:
        The colon, with its targets and with notes on what to check.

    Raises:
        HaustraError: The scan holds no whole colon, a point lies outside it, a recording does not fit it,
            or `out` is another scan's.
    """
    for module in ("SimpleITK", "skimage", "edt", "trimesh"):
        require_extra("ct", module, "Reading a CT")
    from haustra.colon.extraction import extract_colon
    from haustra.colon.scans import read_scan
    from haustra.colon.surface import Surface
    from haustra.workflows.plan_recordings import PlanRecording, corrected

    if procedures and procedures < FEWEST_PROCEDURES:
        raise HaustraError(f"Training needs at least {FEWEST_PROCEDURES} procedures, to check its intervals.")
    if seed and not procedures:
        raise HaustraError("The seed is for training, so it cannot apply without it. Leave it out.")
    if recordings and not procedures:
        raise HaustraError("Recordings correct a trained plan, so they cannot apply without training.")
    runs = [PlanRecording.read(path) for path in recordings]
    given = read_landmarks(Path(landmarks)) if landmarks else {}
    points = read_points(Path(targets)) if targets else []
    log.info("Finding the colon")
    volume = read_scan(Path(scan), label)
    output = plan_output(Path(out), volume.digest())
    earlier = load_colon(out) if (output.folder / COLON_FILE).exists() else None
    if (output.folder / MANIFEST).exists():
        output.check()
    if earlier and not landmarks:
        given = {name: np.array(point_mm) for name, point_mm in earlier.landmarks.items()}
    try:
        colon, lumen = extract_colon(volume, given, max_gap_mm, label)
    except HaustraError as error:
        raise HaustraError(f"{scan}: {error}") from None
    del volume
    if earlier and _is_the_same_colon(earlier, colon):
        output.set_aside([*output.names, MODEL_FILE, *DERIVED_FILES])
    with writing_plan(output) as (folder, models):
        if earlier and not targets:
            points = [(target.name, np.array(target.position_mm)) for target in earlier.targets]
        stored = {name: tuple(point_mm.tolist()) for name, point_mm in given.items()}
        colon = replace(colon, targets=place_targets(colon, points, targets or out), landmarks=stored)
        Surface.of(lumen).write_stl(folder / "surface.stl")
        step = max(round(PREVIEW_GRID_MM / lumen.spacing_mm.mean()), 1)
        write_anatomy(colon, folder, Surface.of(lumen, step))
        if procedures:
            trained = Plan(colon, _trained(colon, procedures, seed))
            (corrected(trained, runs) if runs else trained).save_models(models)
    return colon


def _is_the_same_colon(earlier: Colon, colon: Colon) -> bool:
    """For a plan of release 0.1, which does not say what scan it came from."""
    distances_mm = [nearest_arc(colon.centerline, point_mm)[1] for point_mm in earlier.centerline.points_mm]
    return bool(np.median(distances_mm) < SAME_COLON_MM)


def plan_output(folder: Path, scan_digest: str) -> Output:
    return Output(folder, scan_digest, [COLON_FILE, PREVIEW_FILE])


def _model_output(folder: Path) -> Output:
    """Apart from the rest, since it may be trained later. Its input is whatever colon the folder holds."""
    return Output(folder, "the-plans-colon", [MODEL_FILE, SHAPE_FILE])


@contextmanager
def writing_plan(output: Output) -> Iterator[tuple[Path, Path]]:
    """Yield a folder for the anatomy and one for the models. The earlier colon's models go in any case."""
    output.check()
    with _model_output(output.folder).writing() as model, output.writing() as folder:
        yield folder, model


def write_anatomy(colon: Colon, folder: Path, surface: "Surface | None" = None) -> None:
    colon.save(folder / COLON_FILE)
    export_colon(colon, folder)
    write_preview(folder / PREVIEW_FILE, colon, surface)


def ready_plan(folder: StrPath) -> Plan:
    """Open a plan's folder. If the plan is not trained yet, train it and keep the model there.

    Raises:
        HaustraError: The folder is no plan, is damaged, or holds the model of another colon.
    """
    colon = load_colon(folder)
    if not (Path(folder) / MODEL_FILE).exists():
        log.info("This plan is not trained yet. Training takes a minute or two, once.")
        with _model_output(Path(folder)).writing() as draft:
            _trained(colon, PROCEDURES, 0).save(draft / MODEL_FILE)
    return Plan.load(folder)


def _trained(colon: Colon, procedures: int, seed: int) -> PatientModel:
    require_extra("ct", "numba", "Training a plan")
    from haustra.navigation.learning import train_model

    return train_model(colon, procedures, seed)
