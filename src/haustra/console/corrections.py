"""From what a person draws or cuts on the page to an edit, with the best view that it needs."""

from dataclasses import replace

import numpy as np

from haustra.console.commands import Cut, Draw
from haustra.console.player import Player
from haustra.detection.drawing import draw_caption
from haustra.errors import HaustraError
from haustra.procedure import events
from haustra.procedure.blanking import paint
from haustra.procedure.gallery import NOTICE_RGB, moved, plain_view, read_view, save_image, write_marked
from haustra.procedure.record import Record, keep_private
from haustra.procedure.reviewed import ReviewedFinding
from haustra.storage.digests import digest
from haustra.video.redaction import CANVAS

SMALLEST_BOX_PX = 4
SAME_FRAME_S = 2e-3
KEPT_FIRST = ("confirmed", "", "excluded", "dismissed")


def draw(record: Record, player: Player, command: Draw) -> events.Add | events.Redraw:
    procedure, box = (
        record.procedure,
        tuple(np.clip(command.xyxy, 0, CANVAS * 2).round(1).tolist()) if command.xyxy else (),
    )
    if box and min(box[2] - box[0], box[3] - box[1]) < SMALLEST_BOX_PX:
        raise HaustraError("The box is too small. Draw it again.")
    finding_id = _finding(record, command.id).finding.id if command.id else procedure.free_id
    on = _finding(record, command.on) if command.on else None
    view = _view(record, player, finding_id, command.at_s, box, on)
    return (events.Redraw if command.id else events.Add)(finding_id, view)


def cut(record: Record, player: Player, command: Cut) -> events.SplitFinding:
    """The new half's best view is the machine's highest score in it."""
    procedure, one, at_s = record.procedure, _finding(record, command.id), round(command.at_s, 4)
    finding = one.finding
    if not finding.first_s + SAME_FRAME_S < at_s <= finding.last_s:
        raise HaustraError(f"Go to where the second polyp comes into view, within finding {finding.id}.")
    is_later = finding.best_s < at_s
    boxes = (
        (box.score, event.time_s, event.frame, tuple(box.xyxy))
        for event in record.events("boxes")
        if isinstance(event, events.StoredBoxes) and (event.time_s >= at_s) == is_later
        for box in event.boxes
        if box.track in one.tracks and finding.was_in_view(event.frame, event.time_s)
    )
    end = (finding.last_s, finding.last_frame) if is_later else (finding.first_s, finding.first_frame)
    score, time_s, frame, xyxy = max(boxes, default=(finding.confidence, *end, ()))
    frame_xyxy, picture_xyxy = _reference(record, time_s)
    box = moved(xyxy, frame_xyxy, picture_xyxy)
    if any(blank.covers(frame, time_s) and blank.touches(box) for blank in procedure.blanks):
        box = ()
    view = _view(record, player, procedure.free_id, time_s, box)
    view = replace(view, frame=frame, time_s=time_s, xyxy=xyxy)
    return events.SplitFinding(finding.id, procedure.free_id, view, score, time_s=at_s)


def merge(record: Record, command: events.Merge) -> events.Merge:
    """Of the two, a confirmed one stays, or else one that is not ruled out, or else the first."""
    pair = [_finding(record, command.id), _finding(record, command.into)]
    kept, other = (
        each.finding for each in sorted(pair, key=lambda one: (KEPT_FIRST.index(one.verdict), one.finding.id))
    )
    if kept is other or not (record.procedure.header.is_video or kept.best_frame == other.best_frame):
        raise HaustraError("Choose two findings of one video, or of one still.")
    return events.Merge(other.id, kept.id)


def _finding(record: Record, finding_id: int) -> ReviewedFinding:
    if finding_id not in record.procedure.findings:
        raise HaustraError(f"There is no finding {finding_id} any more.")
    return record.procedure.findings[finding_id]


def _reference(record: Record, time_s: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The nearest box that is known both in the input's pixels and in the record's."""
    known = (each for each in record.procedure.found.values() if each.picture_xyxy)
    nearest = min(known, key=lambda each: abs(each.best_s - time_s), default=None)
    return (nearest.best_xyxy, nearest.picture_xyxy) if nearest else ((), ())


def _view(
    record: Record,
    player: Player,
    finding_id: int,
    time_s: float,
    box: tuple[float, ...],
    on: ReviewedFinding | None = None,
) -> events.BestView:
    folder, procedure, found = record.folder, record.procedure, record.procedure.found.values()
    frame_xyxy, picture_xyxy = _reference(record, time_s)
    last = max(found, key=lambda each: each.last_s, default=None)
    whole = record.summary.frames * procedure.header.stride, procedure.time_s
    frames, span_s = (last.last_frame, last.last_s) if last else whole
    frame, file, is_plain = round(time_s * frames / (span_s or 1)), "", True
    same = next((each for each in found if abs(each.best_s - time_s) < SAME_FRAME_S), None)
    if on:
        seen, own = on.seen, on.corrections.view
        source, is_plain = folder / (own.image if own else on.plain_image), not own or own.is_plain
        frame, time_s, file = seen.best_frame, seen.best_s, on.finding.file
        if seen.picture_xyxy:
            frame_xyxy, picture_xyxy = seen.best_xyxy, seen.picture_xyxy
        if not source.is_file():
            raise HaustraError(f"The picture of finding {on.finding.id} is missing from the folder.")
        rgb = read_view(source)
    elif same and plain_view(folder, same.id).is_file():
        frame, time_s, rgb = same.best_frame, same.best_s, read_view(plain_view(folder, same.id))
    elif shown := player.image(time_s):
        time_s, rgb = round(shown[0], 4), shown[1]
        has_marks = procedure.header.synthetic or any(
            each.was_in_view(-1, time_s, SAME_FRAME_S) for each in found
        )
        is_plain = not (procedure.header.fingerprint and has_marks)
    else:
        rgb, box, is_plain = np.zeros((*CANVAS[::-1], 3), np.uint8), (), False
        draw_caption(rgb, "No picture was stored", (250, CANVAS[1] // 2), NOTICE_RGB)
    blanks = [blank for blank in procedure.blanks if blank.covers(frame, time_s)]
    if box and any(blank.touches(box) for blank in blanks):
        raise HaustraError("That part of the picture has been blanked.")
    name = f"reviewed/{digest(rgb.tobytes(), box, finding_id, frame)}.jpg"
    view = events.BestView(frame, time_s, moved(box, picture_xyxy, frame_xyxy), box, name, is_plain, file)
    save_image(folder / name, paint(rgb, blanks))
    write_marked(folder, view, finding_id, procedure.header.synthetic)
    if not procedure.header.fingerprint:
        keep_private(folder)
    return view
