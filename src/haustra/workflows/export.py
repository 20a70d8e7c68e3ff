"""`haustra export`."""

from dataclasses import astuple, fields
from pathlib import Path

from haustra.errors import HaustraError
from haustra.labels.types import Labels
from haustra.labels.write import write_coco, write_yolo
from haustra.procedure.clips import write_clips
from haustra.procedure.exports import copied
from haustra.procedure.labelling import Exported, labelled_views
from haustra.procedure.record import is_record, open_record
from haustra.progress import log, progress
from haustra.storage.digests import digest
from haustra.storage.files import StrPath, existing
from haustra.storage.outputs import Output
from haustra.storage.tables import write_table
from haustra.workflows.archive.index import current_overview, records_in, without_duplicates

COCO, NOTES = "labels.json", "notes.csv"
OWN_NAMES = {
    "coco": [COCO, "*.jpg"],
    "yolo": ["data.yaml", "train.txt", "val.txt", "images/train/*", "labels/train/*"],
    "clips": [],
}


def export(result: StrPath, out: StrPath, *, to: str, reviewed: bool = False) -> list[Exported]:
    """Write a record's findings for other tools, with every verdict and correction so far.

    Args:
        result: A result of `detect`, a procedure from `live`, or a folder of those.
        out: Gets the files, and `notes.csv`, which says what became of each finding.
        to: `coco` or `yolo` for each finding's best view with its boxes; `clips` for a video of each.
        reviewed: Leaves out what nobody has judged. Otherwise that goes in too, as pre-labels.

    Returns:
        The rows of `notes.csv`.

    Raises:
        HaustraError: If there is no record, none has a video to cut clips from, or `out` holds files of
            these names that are another's or have been changed.
    """
    if to not in OWN_NAMES:
        raise HaustraError(f"There is no export to {to!r}. Choose from {', '.join(OWN_NAMES)}.")
    folder = existing(result)
    overviews = {
        each: current_overview(each) for each in ([folder] if is_record(folder) else records_in(folder))
    }
    if not overviews:
        raise HaustraError(f"{folder}: it holds no record. Give a result of detect or live, or their folder.")
    if len(folders := without_duplicates(overviews)) < len(overviews):
        log.info("Left out %d results that repeat another's recording.", len(overviews) - len(folders))
    origins = digest(sorted(overviews[each].origin for each in folders))
    output = Output(Path(out), origins, [NOTES, *OWN_NAMES[to]], owner=f"export to {to}")
    outcomes, images, has_video = [], [], False
    with output.writing() as draft, progress("Exporting", len(folders)) as advance:
        (image_folder := draft / "images/train" if to == "yolo" else draft).mkdir(parents=True, exist_ok=True)
        for record in map(open_record, folders):
            if to == "clips":
                outcomes += write_clips(record, draft, not reviewed)
                has_video |= bool(record.video)
            else:
                views, its_outcomes = labelled_views(record, not reviewed)
                images += copied(views, image_folder)
                outcomes += its_outcomes
            advance(1)
        if to != "clips":
            labels = Labels(tuple(images))
            write_coco(draft / COCO, labels) if to == "coco" else write_yolo(draft, labels)
        elif not has_video:
            raise HaustraError(f"{folder}: it has no video to cut. Run detect on video, without --no-video.")
        write_table(draft / NOTES, [column.name for column in fields(Exported)], map(astuple, outcomes))
    return outcomes
