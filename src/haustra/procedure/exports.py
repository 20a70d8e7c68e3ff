"""A procedure's events as the tables and labels that other commands read."""

import shutil
from pathlib import Path

import numpy as np

from haustra.detection.analysis import COLUMNS
from haustra.detection.annotation import plain_view
from haustra.detection.summary import DETECTIONS
from haustra.labels.types import LabelledImage, Labels
from haustra.labels.write import write_coco
from haustra.procedure.examination import Entry, Examination
from haustra.procedure.saved import Saved
from haustra.scope.formats.plain import write_recording
from haustra.scope.reading import RECORDING_IN_FOLDER
from haustra.scope.recording import Recording
from haustra.storage.files import replacing_files
from haustra.storage.tables import write_table
from haustra.video.privacy import CANVAS

LABELS = "labels"
FINDING_COLUMNS = ("id", "first_s", "last_s", "confidence", "verdict", "note", "arc_mm", "segment", "target")


def write_detections(saved: Saved) -> None:
    rows = (
        [event["frame"], event["t"], "", *box["xyxy"], box["score"], box["label"], box["track"]]
        for event in saved.events("boxes")
        for box in event["boxes"]
        if box["track"] or box["score"] >= saved.examination.header["threshold"]
    )
    write_table(saved.folder / DETECTIONS, COLUMNS, rows)


def write_findings(saved: Saved) -> None:
    fields = (
        vars(e.finding) | vars(e) | (vars(e.place) if e.place else {})
        for e in saved.examination.entries.values()
    )
    write_table(
        saved.folder / "findings.csv",
        FINDING_COLUMNS,
        ([row.get(name) for name in FINDING_COLUMNS] for row in fields),
    )


def write_labels(saved: Saved) -> int:
    """A confirmed finding's best view with its box, and a dismissed one's as polyp-free. Returns how many."""
    examination, images = saved.examination, []
    usable = [entry for entry in examination.entries.values() if _is_fully_labelled(entry, examination)]
    if not usable and not (saved.folder / LABELS).exists():
        return 0
    with replacing_files(saved.folder, (LABELS,)) as draft:
        (draft / LABELS).mkdir()
        for entry in usable:
            finding, group = entry.finding, examination.header["origin"]
            picture = Path(
                shutil.copy(plain_view(saved.folder, finding), draft / LABELS / f"{group}-{finding.id}.jpg")
            )
            xyxy = np.reshape(finding.picture_xyxy if entry.verdict == "confirmed" else [], (-1, 4))
            images.append(LabelledImage(picture, CANVAS, xyxy, (finding.label,) * len(xyxy), group))
        write_coco(draft / LABELS / "labels.json", Labels(tuple(images)))
    return len(images)


def _is_fully_labelled(entry: Entry, examination: Examination) -> bool:
    """Not if another polyp may be in the picture, where it would be taught as background."""
    best = entry.finding.best_frame
    others = (
        other for other in examination.entries.values() if other is not entry and other.verdict != "dismissed"
    )
    shares_the_view = any(other.finding.first_frame <= best <= other.finding.last_frame for other in others)
    return bool(entry.verdict and entry.finding.picture_xyxy) and not shares_the_view


def write_poses(saved: Saved) -> None:
    """As a recording, so that `navigate` and `shape` read the procedure's folder."""
    names = ("t", "position_mm", "direction", "tracker_from_reference")
    frames = [[np.array(event[name], float) for name in names] for event in saved.events("poses")]
    if not frames:
        return
    time_s, position_mm, direction, references = zip(*frames, strict=True)
    reference = np.array([np.broadcast_to(each, (4, 4)) for each in references])
    recording = Recording(
        saved.folder.name,
        tuple(str(number + 1) for number in range(len(direction[0]))),
        np.array(time_s),
        np.array(position_mm),
        np.array(direction),
        tracker_from_reference=reference if np.isfinite(reference).any() else None,
    )
    write_recording(saved.folder / RECORDING_IN_FOLDER, recording)
