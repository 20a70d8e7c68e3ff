"""Which of a record's best views can be labels, and why the others cannot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from haustra.labels.types import LabelledImage
from haustra.procedure.events import StoredBox, StoredBoxes
from haustra.procedure.gallery import moved
from haustra.procedure.quality import SAME_VISIT_S
from haustra.procedure.record import Record
from haustra.procedure.reviewed import ReviewedFinding
from haustra.video.redaction import CANVAS

MARGIN_S = 1.0  # A polyp is in view a little before its first box, and after its last.
ADDED_MARGIN_S = 5.0  # Of a polyp that a person added, only one moment is known.
EXCLUDED, NOT_REVIEWED = "It is excluded.", "It is not reviewed."


@dataclass(frozen=True)
class Exported:
    """What became of one finding in an export.

    Attributes:
        recording: The name of its record.
        id: Its id; None for a verdict on an earlier analysis that fits none of the findings.
        verdict: Empty if it is not reviewed.
        file: The image or clip that shows it. Empty if it was left out.
        reason: Why it was left out.
    """

    recording: str
    id: int | None
    verdict: str
    file: str = ""
    reason: str = ""


class _LeftOutError(Exception):
    pass


def labelled_views(record: Record, pre_labels: bool) -> tuple[dict[str, LabelledImage], list[Exported]]:
    """The images in the record's folder, by the names to give them; and what became of each finding.

    An image has a box for every polyp that may be in it, or it is left out. With `pre_labels`, the machine's
    boxes that nobody has judged count too.
    """
    procedure, group = record.procedure, record.procedure.header.origin
    everything = [*procedure.reviewed(), *procedure.unmatched]
    frames = {each.seen.best_frame for each in everything if pre_labels or each.verdict == "dismissed"}
    boxes = defaultdict[int, list[StoredBox]](list)
    for event in record.events("boxes") if frames else ():
        if isinstance(event, StoredBoxes) and event.frame in frames:
            boxes[event.frame] += event.boxes
    on_still = defaultdict[int, list[ReviewedFinding]](list)  # Thousands of stills are not compared in pairs.
    for each in everything:
        for frame in {each.finding.best_frame, each.seen.best_frame}:
            on_still[frame].append(each)
    images, names, outcomes = dict[str, LabelledImage](), dict[tuple[int, float], str](), []
    for number, each in enumerate(everything):
        finding_id = each.finding.id if number < len(procedure.findings) else None
        outcome, seen = Exported(record.folder.resolve().name, finding_id, each.verdict), each.seen
        try:
            source = _plain_image(record, each, pre_labels)
            near = everything if procedure.header.is_video else on_still[seen.best_frame]
            labels = _labels(record, each, near, boxes[seen.best_frame], pre_labels)
        except _LeftOutError as reason:
            outcomes.append(replace(outcome, reason=str(reason)))
            continue
        name = names.setdefault(_moment(each), f"{group}-{source.stem.removesuffix('-plain')}.jpg")
        xyxy = np.reshape([xyxy for xyxy, _ in labels], (-1, 4))
        images.setdefault(name, LabelledImage(source, CANVAS, xyxy, tuple(kind for _, kind in labels), group))
        outcomes.append(replace(outcome, file=name))
    return images, outcomes


def _moment(each: ReviewedFinding) -> tuple[int, float]:
    return each.seen.best_frame, round(each.seen.best_s, 2)


def _plain_image(record: Record, one: ReviewedFinding, pre_labels: bool) -> Path:
    if one.verdict == "excluded" or not (one.verdict or pre_labels):
        raise _LeftOutError(EXCLUDED if one.verdict else NOT_REVIEWED)
    if not (source := record.folder / one.plain_image).is_file():
        raise _LeftOutError("The record has no image of it without marks drawn on it.")
    if not one.seen.picture_xyxy:
        raise _LeftOutError("Its best view is hidden or blanked.")
    return source


def _labels(
    record: Record,
    one: ReviewedFinding,
    near: Sequence[ReviewedFinding],
    boxes: Sequence[StoredBox],
    pre_labels: bool,
) -> list[tuple[tuple[float, ...], str]]:
    """Each box of this finding's best view, with its class."""
    procedure, seen, labels = record.procedure, one.seen, []
    for other in near:
        if other.verdict == "dismissed" or not (other is one or _may_show(one, other)):
            continue
        xyxy: tuple[float, ...] = ()
        if _moment(other) == _moment(one):
            xyxy = other.seen.picture_xyxy
        elif pre_labels and not other.corrections.view and not procedure.blanks:
            its = (
                box for box in boxes if box.track and procedure.finding_of(box.track, seen.best_s) is other
            )
            xyxy = moved(next((box.xyxy for box in its), ()), seen.best_xyxy, seen.picture_xyxy)
        if not xyxy or other.verdict == "excluded" or not (other.verdict or pre_labels):
            raise _LeftOutError(f"Finding {other.finding.id} may be in its image too, and would have no box.")
        labels.append((tuple(np.clip(xyxy, 0, CANVAS * 2).tolist()), other.seen.label))
    if not labels and any(not box.track and box.score >= procedure.header.threshold for box in boxes):
        raise _LeftOutError("Its image has another box, which nobody has judged.")
    return labels


def _may_show(one: ReviewedFinding, other: ReviewedFinding) -> bool:
    """Whether the other may be in this one's best view. An image with no box needs the most proof."""
    seen, margin_s = one.seen, ADDED_MARGIN_S if other.corrections.is_added else MARGIN_S
    gaps = pairwise(other.finding.appearances if one.verdict == "dismissed" else ())
    return (
        _moment(other) == _moment(one)
        or other.finding.was_in_view(seen.best_frame, seen.best_s, margin_s)
        or any(left_s < seen.best_s < back_s < left_s + SAME_VISIT_S for (_, left_s), (back_s, _) in gaps)
    )
