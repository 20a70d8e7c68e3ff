"""Taking a person's verdicts, notes and fields from one analysis of an input to the next."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from haustra.detection.boxes import ious
from haustra.detection.findings import Finding
from haustra.procedure.details import Details, Polyp
from haustra.procedure.events import Cecum, EarlierReview, Edit, ProcedureFields, StoredBox, StoredBoxes
from haustra.procedure.gallery import plain_view
from haustra.procedure.log import EventLog
from haustra.procedure.record import Record, review_file
from haustra.procedure.state import ReviewedFinding
from haustra.storage.digests import digest
from haustra.storage.files import replacing

SAME_PLACE_IOU = 0.3
NEAR_FRAMES = 3  # Another model may have no box in the very frame that was the best.
MARGIN_S = 1.0


def carry_over(old: Record, new: Record, folder: Path) -> None:
    """Start the review of `new`, which is to lie in `folder`, with all that a person said of `old`.

    A verdict goes to the finding at the same time and place. One that fits none is kept, with its image.
    """
    reviewed = [
        each
        for each in (*old.procedure.reviewed(), *old.procedure.unmatched)
        if each.verdict or each.note or each.polyp != Polyp()
    ]
    seen = [each.earlier.finding if each.earlier else each.finding for each in reviewed]
    matches = _matches(seen, new)
    edits: list[Edit] = []
    for number, (each, finding, match) in enumerate(zip(reviewed, seen, matches, strict=True)):
        rivals = {other.verdict for other, theirs in zip(reviewed, matches, strict=True) if theirs == match}
        is_free = match not in matches[:number] and len(rivals - {""}) <= 1
        image = _kept_image(each, old.folder, folder)
        # The file's name is left out: the new result may have pseudonyms.
        edits.append(
            EarlierReview(
                match * is_free, replace(finding, file=""), each.verdict, each.note, image, each.polyp
            )
        )
    if old.procedure.cecum_s is not None:
        edits.append(Cecum(True, time_s=old.procedure.cecum_s))
    elif old.procedure.cecum_reached is False:
        edits.append(Cecum("not reached"))
    if old.procedure.details != Details():
        edits.append(ProcedureFields(old.procedure.details))
    if edits and not (path := review_file(folder, new.procedure.header)).exists():
        with replacing(path) as draft, closing(EventLog(draft, {})) as review:
            for edit in edits:
                review.append(edit)


def _matches(seen: Sequence[Finding], new: Record) -> list[int]:
    """For each, the id of the new finding with a box on its best view, or 0.

    The new one's own best view must lie in the time that the person saw, or it may be another polyp's too.
    """
    reach = NEAR_FRAMES * new.procedure.header.is_video
    wanted = {finding.best_frame + step for finding in seen for step in range(-reach, reach + 1)}
    boxes = defaultdict[int, list[StoredBox]](list)
    for event in new.events("boxes") if seen else ():
        if isinstance(event, StoredBoxes) and event.frame in wanted:
            boxes[event.frame] += [box for box in event.boxes if box.track]
    matches = []
    for finding in seen:
        overlaps = [
            (-abs(step), ious(np.array([finding.best_xyxy]), np.array([box.xyxy])).item(), int(box.track))
            for step in range(-reach, reach + 1)
            for box in boxes[finding.best_frame + step]
        ]
        match = max((each for each in overlaps if each[1] >= SAME_PLACE_IOU), default=(0, 0, 0))[2]
        if match:
            now = new.procedure.findings[match].finding
            match *= finding.was_in_view(now.best_frame, now.best_s, MARGIN_S)
        matches.append(match)
    return matches


def _kept_image(reviewed: ReviewedFinding, old: Path, new: Path) -> str:
    """A copy of the view that was judged, which no later analysis replaces."""
    source = old / reviewed.earlier.image if reviewed.earlier else plain_view(old, reviewed.finding.id)
    if not source.is_file():
        return ""
    name = f"reviewed/{digest(content := source.read_bytes())}.jpg"
    with replacing(new / name) as draft:
        draft.write_bytes(content)
    return name
