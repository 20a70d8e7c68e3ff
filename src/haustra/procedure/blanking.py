"""Blanking by hand: making every image that a record stores obey its `Blank` edits.

The edit is stored first, and `Blanked` last. Whoever opens a record between the two does the work again.
"""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import UnidentifiedImageError

from haustra.detection.summary import GALLERY, SUMMARY, Summary
from haustra.errors import HaustraError
from haustra.procedure import events
from haustra.procedure.gallery import marked_view, plain_view, read_view, save_image
from haustra.procedure.log import read_events
from haustra.procedure.record import BULKY, Record, add_edit, read_record
from haustra.storage.digests import file_digest
from haustra.storage.files import SCRATCH
from haustra.storage.outputs import BEFORE_MANIFESTS, is_abandoned, rewriting
from haustra.video.rewriting import rewrite_video

LOCK = ".haustra-blanking.lock"
MARGIN_PX = 2  # Colour is stored at half the resolution.
HEX = "[0-9a-f]" * 16
COPIES = (f"{BEFORE_MANIFESTS}/**/{HEX}-*.jpg", f"labels/{HEX}-*.jpg", f"reviewed/{HEX}*.jpg")


def paint(rgb: np.ndarray, blanks: Iterable[events.Blank]) -> np.ndarray:
    """A copy of a stored image with these blanks on it."""
    rgb = rgb.copy()
    for blank in blanks:
        left, top, right, bottom = blank.xyxy or (0, 0, *rgb.shape[1::-1])
        low_x, low_y = max(left - MARGIN_PX, 0), max(top - MARGIN_PX, 0)
        rgb[low_y : bottom + MARGIN_PX, low_x : right + MARGIN_PX] = 0
    return rgb


def finish_blanks(record: Record, advance: Callable[[float], object] = lambda _: None) -> None:
    """Carry out the blanks that are not done yet, here and in the other results of the same input beside it.

    `advance` gets the fraction of a video that is done.
    """
    blanks = list(record.procedure.blanks)
    for each in (*(read_record(folder, BULKY) for folder in _same_input(record)), record):
        procedure = each.procedure
        for blank in [blank for blank in blanks if blank not in procedure.blanks]:
            add_edit(each, blank)
        count = len(procedure.blanks)
        if waiting := procedure.blanks[procedure.blanks_done : count]:
            with FileLock(each.folder / LOCK, mode=0o600):
                blank_files(each, waiting, advance)
            add_edit(each, events.Blanked(count))


def blank_files(
    record: Record, blanks: Sequence[events.Blank], advance: Callable[[float], object] = lambda _: None
) -> None:
    """Doing it twice does no harm."""
    folder = record.folder
    for place in (folder, folder / GALLERY, folder / "reviewed", folder / "labels"):
        for draft in filter(is_abandoned, place.glob(f"{SCRATCH}*")):
            shutil.rmtree(draft, ignore_errors=True)
    moments = _moments(record)
    by_content = {file_digest(path): moment for path, moment in moments.items()}
    # Copies go first, while their originals still tell their times. One of no known time gets every blank.
    copies = {
        path: by_content.get(file_digest(path))
        for pattern in COPIES
        for path in folder.glob(pattern)
        if path not in moments
    }
    for path, moment in (copies | moments).items():
        if hits := [blank for blank in blanks if moment is None or blank.covers(*moment)]:
            with suppress(UnidentifiedImageError), rewriting(folder, path) as draft:
                save_image(draft, paint(read_view(path), hits))
    if video := record.video:

        def change(rgb: np.ndarray, time_s: float) -> np.ndarray:
            return paint(rgb, (blank for blank in blanks if blank.covers(-1, time_s)))

        with rewriting(folder, video) as draft:
            rewrite_video(video, draft, [(blank.start_s, blank.end_s) for blank in blanks], change, advance)


def _moments(record: Record) -> dict[Path, tuple[int, float]]:
    """The frame and the time of every best view, those of earlier analyses and of undone edits too."""
    folder, moments = record.folder, {}
    for finding in list(record.procedure.found.values()):
        for path in (plain_view(folder, finding.id), marked_view(folder, finding.id)):
            moments[path] = finding.best_frame, finding.best_s
    for review in folder.glob("review*.jsonl"):
        for event in read_events(review):
            view = event.view if isinstance(event, events.Add | events.Redraw | events.SplitFinding) else None
            if isinstance(event, events.EarlierReview):
                moments[folder / event.image] = event.finding.best_frame, event.finding.best_s
                view = event.corrections.view
            if view:
                moments[folder / view.image] = moments[folder / view.marked_image] = view.frame, view.time_s
    return {path: moment for path, moment in moments.items() if path.is_file()}


def _same_input(record: Record) -> list[Path]:
    """The other results beside this one that were made from the same content."""
    folders = []
    for path in record.folder.resolve().parent.glob(f"*/{SUMMARY}"):
        with suppress(HaustraError, OSError):
            is_other = not path.parent.samefile(record.folder)
            if is_other and Summary.read(path.parent).origin == record.procedure.header.origin != "":
                folders.append(path.parent)
    return folders
