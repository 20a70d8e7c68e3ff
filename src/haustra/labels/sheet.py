"""A sheet of video, start, end, and polyp or clear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from haustra.errors import FileError
from haustra.labels.classes import CLEAR_WORDS
from haustra.labels.patients import PATIENT_COLUMN
from haustra.labels.times import TYPED_IN_FULL, misread_by_excel, seconds
from haustra.labels.types import Fault
from haustra.storage.tables import SPREADSHEET_SUFFIXES, Row, plain_name, read_table, refuse_thousands

ENDS = ("start", "end")
_ENDINGS = ("", "_s", "_time", "_time_s", "_sec", "_seconds")
COLUMNS = {
    "video": ("file", "filename", "recording", "path", "video_file", "video_name", "video_id", "clip"),
    "start": [name + ending for name in ("start", "from", "begin") for ending in _ENDINGS],
    "end": [name + ending for name in ("end", "to", "stop") for ending in _ENDINGS],
    "label": ("class", "status", "finding", "polyp", "polyp or clear", "polyp/clear"),
}
OPTIONAL = {**PATIENT_COLUMN, "polyp_id": ("polyp_no", "polyp_number", "lesion_id")}
POLYP_WORDS = {"polyp", "polyps", "positive", "yes", "true", "1"}
SHEET_CLEAR_WORDS = CLEAR_WORDS | {"no", "false", "0"}
PAST_THE_END_S = 1.0  # Players round a video's length to whole seconds.
SHORTEST_S = 0.05  # Shorter ones are time cells that lost their format, and count in days.


@dataclass(frozen=True)
class SheetRow:
    row: Row
    start_s: float
    end_s: float
    label: Literal["clear", "polyp"]


def read_sheet(path: Path) -> tuple[list[SheetRow], list[Fault]]:
    """The rows that can be understood, and a fault for each of the others."""
    errors: list[FileError] = []
    rows = read_table(path, COLUMNS, OPTIONAL, errors)
    if not rows and not errors:
        raise FileError(path, "there is no row under the header.", "Add a row for each interval of video.")
    refuse_thousands(rows, ENDS)
    cells = [row.text(column) for row in rows for column in ENDS]
    # One cell such as 0:12:30 shows that whoever typed the sheet gives the hours.
    is_doubtful = path.suffix.lower() in SPREADSHEET_SUFFIXES and not any(map(TYPED_IN_FULL.fullmatch, cells))
    marks, understood = set("".join(cells).replace(",", ".")) & {":", "."}, []
    for row in rows:
        try:
            understood.append(_sheet_row(row, is_doubtful, marks))
        except FileError as error:
            errors.append(error)
    return understood, [Fault.of(path, error) for error in errors]


def _sheet_row(row: Row, is_doubtful: bool, marks: set[str]) -> SheetRow:
    if not row.text("video"):
        raise row.error("it names no video.", "Fill in the video on every row.")
    word = plain_name(row.text("label").replace("-1", "unknown"))
    if word not in POLYP_WORDS | SHEET_CLEAR_WORDS or "?" in row.text("label"):
        raise row.error(f"the label is {row.text('label')!r}.", "Write polyp or clear, or remove the row.")
    for column in ENDS:
        if is_doubtful and (advice := misread_by_excel(row, column)):
            raise row.error(f"{column} is the time cell {row.text(column)}, which is ambiguous.", advice)
    start_s = seconds(row, "start", marks)
    end_s = math.inf if plain_name(row.text("end")) == "end" else seconds(row, "end", marks)
    ends, starts = f"the interval ends ({row.text('end')})", f"it starts ({row.text('start')})"
    if end_s < start_s:
        raise row.error(f"{ends} before {starts}.", "Swap the two times.")
    if end_s - start_s < SHORTEST_S:
        raise row.error(f"{ends} as soon as {starts}.", "Give it a length, as 1:02:03, 62:03 or seconds.")
    return SheetRow(row, start_s, end_s, "polyp" if word in POLYP_WORDS else "clear")


def timeline(rows: Sequence[SheetRow], duration_s: float) -> tuple[list[SheetRow], list[FileError]]:
    """One video's rows in order, with overlaps of one label joined. A duration of 0 is unknown."""
    kept: list[SheetRow] = []
    errors = []
    for each in sorted(rows, key=lambda each: each.start_s):
        row, last = each.row, kept[-1] if kept else None
        if duration_s and (each.start_s >= duration_s or duration_s + PAST_THE_END_S < each.end_s < math.inf):
            column = "start" if each.start_s >= duration_s else "end"
            problem = f"{column} ({row.text(column)}) is past the video's end, at {duration_s:.1f} s."
            errors.append(
                row.error(problem, misread_by_excel(row, column) or "Correct the time, or the video's name.")
            )
        elif last is None or each.start_s >= last.end_s:
            kept.append(each)
        elif each.label != last.label:
            problem = f"it says {each.label} for a time that {last.row.place} calls {last.label}."
            errors.append(row.error(problem, "Shorten one of the two."))
        elif each.end_s > last.end_s:
            kept[-1] = replace(each, start_s=last.start_s)
    return kept, errors
