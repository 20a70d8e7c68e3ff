"""A record as the tables and labels that people and other commands read."""

import shutil
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from haustra.detection.result import DetectionRow
from haustra.detection.summary import DETECTIONS
from haustra.labels.types import LabelledImage, Labels
from haustra.labels.write import write_coco
from haustra.procedure.details import Polyp
from haustra.procedure.events import StoredBoxes, StoredPoses
from haustra.procedure.labelling import labelled_views
from haustra.procedure.record import Record
from haustra.procedure.reviewed import ReviewedFinding
from haustra.procedure.state import Procedure
from haustra.storage.tables import write_table

FINDINGS, LABELS = "findings.csv", "labels/labels.json"
POLYP_COLUMNS = tuple(column.name for column in fields(Polyp))
FINDING_COLUMNS = (
    *("id", "first_s", "last_s", "confidence", "verdict", "note", "arc_mm", "segment", "target"),
    *POLYP_COLUMNS,
)


def write_machine_files(record: Record, folder: Path) -> None:
    """Those that no review changes: `findings.json`, `detections.csv` and any `recording.csv`."""
    header = record.procedure.header
    rows = (
        [event.frame, event.time_s, event.file, *box.xyxy, box.score, box.label, box.track]
        for event in record.events("boxes")
        if isinstance(event, StoredBoxes)
        for box in event.boxes
        if (
            box.track or box.score >= header.threshold
            if header.min_score is None
            else box.score >= header.min_score
        )
    )
    write_table(folder / DETECTIONS, [column.name for column in fields(DetectionRow)], rows)
    if record.procedure.has_poses:
        _write_poses(record, folder)
    found = sorted(record.procedure.found.values(), key=lambda finding: finding.id)
    replace(record.summary, findings=found).write(folder)


def _write_poses(record: Record, folder: Path) -> None:
    """As a recording, so that `navigate` and `shape` read the record's folder."""
    from haustra.scope.formats.plain import appending_recording
    from haustra.scope.reading import RECORDING_IN_FOLDER
    from haustra.scope.recording import Poses

    with appending_recording(folder / RECORDING_IN_FOLDER) as write:
        for event in record.events("poses"):
            assert isinstance(event, StoredPoses)
            reference = event.tracker_from_reference and np.array(event.tracker_from_reference, float)
            position_mm, direction = np.array(event.position_mm, float), np.array(event.direction, float)
            write(Poses(event.time_s, position_mm, direction, reference))  # type: ignore[arg-type]


def finding_row(procedure: Procedure, each: ReviewedFinding) -> dict[str, str | int | float | None]:
    """Its cells, by their columns. Only what may be a polyp is at a target."""
    place = procedure.place(each.finding)
    cells = vars(each.finding) | vars(each) | vars(each.polyp) | (vars(place) if place else {})
    if each.verdict == "dismissed":
        cells["target"] = ""
    return {name: cell for name, cell in cells.items() if isinstance(cell, str | int | float)}


def write_findings(record: Record, folder: Path) -> None:
    """An earlier verdict that fits no finding has no id."""
    procedure = record.procedure
    rows = [finding_row(procedure, each) for each in procedure.reviewed()]
    rows += [finding_row(procedure, each) | {"id": None} for each in procedure.unmatched]
    write_table(
        folder / FINDINGS, FINDING_COLUMNS, ([row.get(name) for name in FINDING_COLUMNS] for row in rows)
    )


def write_labels(record: Record, folder: Path) -> int:
    """A confirmed finding's view with its box, and a dismissed one's as polyp-free. Returns how many."""
    if views := labelled_views(record, pre_labels=False)[0]:
        (folder / LABELS).parent.mkdir()
        write_coco(folder / LABELS, Labels(tuple(copied(views, (folder / LABELS).parent))))
    return len(views)


def copied(views: Mapping[str, LabelledImage], folder: Path) -> list[LabelledImage]:
    """The images, each copied into the folder under its name."""
    for name, image in views.items():
        shutil.copy(image.path, folder / name)
    return [replace(image, path=folder / name) for name, image in views.items()]
