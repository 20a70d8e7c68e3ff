"""From a CT to all that navigation needs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.colon.anatomy import MAX_GAP_MM, Colon
from haustra.colon.exports import export_colon
from haustra.colon.landmarks import read_landmarks
from haustra.colon.targets import place_targets
from haustra.errors import HaustraError, require_extra
from haustra.geometry.points import read_points
from haustra.navigation.model import PatientModel
from haustra.navigation.plan import COLON_FILE, MODEL_FILE, PROCEDURES, Plan, load_colon
from haustra.pages.colon import write_preview
from haustra.progress import log
from haustra.storage.files import StrPath, replacing_files

if TYPE_CHECKING:
    from haustra.colon.surface import Surface

OPTIONAL_FILES = (MODEL_FILE, "surface.stl", "targets.mrk.json", "targets.csv")
FEWEST_PROCEDURES = 3
PREVIEW_GRID_MM = 3.5


def plan(
    scan: StrPath,
    out: StrPath,
    targets: StrPath | None = None,
    landmarks: StrPath | None = None,
    *,
    label: int | None = None,
    max_gap_mm: float = MAX_GAP_MM,
    procedures: int = PROCEDURES,
    seed: int = 0,
) -> Colon:
    """Find the colon in a CT or a mask, train on `procedures` simulations of it, and write the plan to `out`.

    With no procedures, the training is left to the first use of the plan.
    """
    for module in ("SimpleITK", "skimage", "edt"):
        require_extra("ct", module, "Reading a CT")
    from haustra.colon.extraction import extract_colon
    from haustra.colon.scans import read_scan
    from haustra.colon.surface import Surface

    if 0 < procedures < FEWEST_PROCEDURES:
        raise HaustraError(f"Training needs at least {FEWEST_PROCEDURES} procedures, to check its intervals.")
    given = read_landmarks(Path(landmarks)) if landmarks else {}
    points = read_points(Path(targets)) if targets else []
    with replacing_files(Path(out), OPTIONAL_FILES) as folder:
        log.info("Finding the colon")
        volume = read_scan(Path(scan))
        try:
            colon, lumen = extract_colon(volume, given, max_gap_mm, label)
        except HaustraError as error:
            raise HaustraError(f"{scan}: {error}") from None
        del volume
        colon = replace(colon, targets=place_targets(colon, points, targets))
        Surface.of(lumen).write_stl(folder / "surface.stl")
        write_anatomy(
            colon, folder, Surface.of(lumen, max(round(PREVIEW_GRID_MM / lumen.spacing_mm.mean()), 1))
        )
        if procedures:
            _trained(colon, procedures, seed).save(folder / MODEL_FILE)
    return colon


def write_anatomy(colon: Colon, folder: Path, surface: "Surface | None" = None) -> None:
    colon.save(folder / COLON_FILE)
    export_colon(colon, folder)
    write_preview(folder / "preview.html", colon, surface)


def ready_plan(folder: StrPath) -> Plan:
    """Load a plan. If it is not trained yet, train it and keep the model there."""
    colon = load_colon(folder)
    if not (Path(folder) / MODEL_FILE).exists():
        log.info("This plan is not trained yet. Training takes a minute or two, once.")
        _trained(colon, PROCEDURES, 0).save(Path(folder) / MODEL_FILE)
    return Plan.load(folder)


def _trained(colon: Colon, procedures: int, seed: int) -> PatientModel:
    require_extra("ct", "numba", "Training a plan")
    from haustra.navigation.learning import train_model

    return train_model(colon, procedures, seed)
