"""Video for training and for event figures: intervals of time, each with what is known of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from haustra.errors import HaustraError
from haustra.labels.finder import Finder, base_name
from haustra.labels.layouts import patient_folder
from haustra.labels.patients import dicom_patient
from haustra.labels.read import read_labels
from haustra.labels.sheet import SheetRow, read_sheet, timeline
from haustra.labels.types import Fault, refuse_fatal, sequences
from haustra.storage.files import existing
from haustra.video.images import images_in
from haustra.video.sources import ImageFiles, Source, open_source, sources_under

FRAME_FOLDER_RATE_HZ = 6.0  # Frames saved as images carry no times, and are usually thinned out.


@dataclass(frozen=True, eq=False)
class Interval:
    source: Source
    label: Literal["clear", "polyp", "unlabelled"]
    start_s: float = 0.0
    end_s: float = math.inf
    group: str = ""
    """The patient or recording, which a split never parts."""
    files: Sequence[Path] = ()
    """The source's frames, if they are image files."""
    polyp_id: str = ""
    """Intervals of one video that share it show the same polyp."""

    @property
    def duration_s(self) -> float:
        return max(min(self.end_s, self.source.duration_s) - self.start_s, 0.0)


def read_footage(
    clear: Sequence[Path] = (), videos: Sequence[Path] = (), sheet: Path | None = None
) -> list[Interval]:
    """`clear` is polyp-free throughout. `videos` are unlabelled, except where the sheet says otherwise.

    With a sheet and no `videos`, those that it names are looked for beside it.
    """
    intervals, faults = survey_footage(clear, videos, sheet)
    refuse_fatal(faults)
    return intervals


def survey_footage(
    clear: Sequence[Path] = (), videos: Sequence[Path] = (), sheet: Path | None = None
) -> tuple[list[Interval], list[Fault]]:
    """As `read_footage`, but it goes on past each fault."""
    faults: list[Fault] = []
    wholes: dict[object, Interval] = {}
    for interval in (*_wholes(clear, "clear", faults), *_wholes(videos, "unlabelled", faults)):
        wholes.setdefault((interval.source.path.resolve(), *interval.files[:1]), interval)
    if sheet is None:
        return list(wholes.values()), faults
    known = [interval.source.path for interval in wholes.values()]
    beside = [] if videos else sources_under(existing(sheet).parent)
    rows = _rows_by_video(existing(sheet), {path.resolve(): path for path in (*beside, *known)}, faults)
    new = sorted(rows.keys() - set(known), key=beside.index)
    intervals = []
    for whole in (*wholes.values(), *_opened(new, "unlabelled", faults)):
        intervals += _cut(whole, rows[whole.source.path], faults) if whole.source.path in rows else [whole]
    return intervals, faults


def _wholes(
    paths: Sequence[Path], label: Literal["clear", "unlabelled"], faults: list[Fault]
) -> Iterator[Interval]:
    for path in paths:
        if existing(path).suffix.lower() != ".json":
            yield from _opened(sources_under(path) or [path], label, faults)
            continue
        labels = read_labels(path)
        faults += labels.faults
        if label == "clear" and (boxed := [image for image in labels.images if len(image.xyxy)]):
            faults.append(
                Fault(path, f"{boxed[0].path} has a polyp.", "Give this file as --videos, not --clear.")
            )
            continue
        for run in sequences(labels.images):
            folder, files = run[0].path.parent, [image.path for image in run]
            source = ImageFiles(folder, files, FRAME_FOLDER_RATE_HZ)
            yield Interval(source, label, group=run[0].group or str(folder), files=files)


def _opened(
    paths: Sequence[Path], label: Literal["clear", "unlabelled"], faults: list[Fault]
) -> Iterator[Interval]:
    for path in paths:
        try:
            source = open_source(path, FRAME_FOLDER_RATE_HZ)
            group = dicom_patient(path) or patient_folder(path if path.is_dir() else path.parent) or str(path)
            yield Interval(source, label, group=group, files=images_in(path) if path.is_dir() else ())
        except (HaustraError, OSError) as error:
            faults.append(Fault.of(path, error))


def _rows_by_video(sheet: Path, videos: dict[Path, Path], faults: list[Fault]) -> dict[Path, list[SheetRow]]:
    try:
        listed, row_faults = read_sheet(sheet)
    except HaustraError as error:
        listed, row_faults = [], [Fault.of(sheet, error)]
    faults += row_faults
    finder = Finder(videos.values())
    rows: dict[Path, list[SheetRow]] = {}
    for each in listed:
        row, name = each.row, each.row.text("video")
        found = finder.find(name)
        if len(found) == 1:
            rows.setdefault(found[0], []).append(each)
            continue
        unmatched = (
            row.error(
                f"{base_name(name)} could be {' or '.join(map(str, found))}.",
                "Write its folder and extension too.",
            )
            if found
            else row.error(
                f"no video is called {base_name(name)}.",
                "Correct the name, or give its folder with --videos.",
            )
        )
        faults.append(Fault.of(sheet, unmatched))
    return rows


def _cut(whole: Interval, listed: list[SheetRow], faults: list[Fault]) -> list[Interval]:
    """The video in intervals that cover it. Time that no row speaks of keeps the label that it had."""
    kept, errors = timeline(listed, whole.source.duration_s)
    patient = next(filter(None, (each.row.text("patient") for each in listed)), "")
    for each in listed:
        if each.row.text("patient") not in ("", patient):
            errors.append(
                each.row.error("another row gives this video to another patient.", "Correct one of them.")
            )
        if each.label == "polyp" and whole.label == "clear":
            errors.append(
                each.row.error("this video is also given as polyp-free.", "Take it out of --clear.")
            )
    faults += [Fault.of(listed[0].row.path, error) for error in errors]
    if whole.files and any(each.start_s or each.end_s < math.inf for each in kept):
        problem = (
            f"its frames have no times, so the sheet is read at {FRAME_FOLDER_RATE_HZ:g} frames a second."
        )
        faults.append(Fault(whole.source.path, problem, "Give the recording itself.", fatal=False))
    whole = replace(whole, group=patient or whole.group)
    intervals, at_s = [], 0.0
    for each in kept:
        if each.start_s > at_s:
            intervals.append(replace(whole, start_s=at_s, end_s=each.start_s))
        intervals.append(
            replace(
                whole,
                label=each.label,
                start_s=each.start_s,
                end_s=each.end_s,
                polyp_id=each.row.text("polyp_id"),
            )
        )
        at_s = each.end_s
    if at_s < (whole.source.duration_s or math.inf):
        intervals.append(replace(whole, start_s=at_s))
    return intervals
