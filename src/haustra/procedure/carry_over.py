"""Taking all of a person's work from one analysis of an input to the next."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from haustra.detection.boxes import ious
from haustra.detection.findings import Finding
from haustra.procedure import events
from haustra.procedure.blanking import blank_files
from haustra.procedure.details import Details, Polyp
from haustra.procedure.gallery import moved, write_marked
from haustra.procedure.log import EventLog
from haustra.procedure.record import Record, review_file
from haustra.procedure.reviewed import ReviewedFinding, parts
from haustra.storage.digests import digest
from haustra.storage.files import replacing

SAME_PLACE_IOU = 0.3
NEAR_FRAMES = 3  # Another model may have no box in the very frame that was the best.
MARGIN_S = 1.0


def carry_over(old: Record, new: Record, folder: Path) -> None:
    """Start the review of `new`, which is to lie in `folder`, with all that a person did to `old`.

    What was said of a finding goes to the one at the same time and place. If none fits, it is kept, with its
    image. What was blanked is blanked in the files of `new`.
    """
    before, edits = old.procedure, list[events.Edit]()

    def make(edit: events.Edit) -> None:
        edits.append(edit)
        new.procedure.apply(edit)

    if before.cecum_reached is not None:
        make(events.Cecum(before.cecum_reached or "not reached", time_s=before.cecum_s or 0.0))
    if before.details != Details():
        make(events.ProcedureFields(before.details))
    reviewed = [
        each
        for each in (*before.reviewed(), *before.unmatched)
        if each.verdict or each.note or each.polyp != Polyp() or each.corrections != events.Corrections()
    ]
    images = [_kept_image(each, old.folder, folder) for each in reviewed]
    tracks = _tracks([part for each in reviewed for part in parts(each)], new)
    _split_again(list(zip(reviewed, images, strict=True)), tracks, new, make)
    for edit in edits:
        if isinstance(edit, events.SplitFinding):
            write_marked(folder, edit.view, edit.new_id, before.header.synthetic)
    fitting = [_fitting(each, tracks, new) for each in reviewed]
    matches = [ids[0] if ids else 0 for ids in fitting]
    claims, rivals = Counter(chain.from_iterable(fitting)), defaultdict[int, list[int]](list)
    for number, match in enumerate(matches):
        rivals[match].append(number)
    for number, (each, image, match) in enumerate(zip(reviewed, images, matches, strict=True)):
        if match and rivals[match][0] == number:
            match *= len({reviewed[rival].verdict for rival in rivals[match]} - {""}) <= 1
        else:
            match = 0
        for other in fitting[number][1:] if match else ():
            if claims[other] == 1:
                make(events.Merge(other, match))
        if each.corrections.is_added and not match:
            match = new.procedure.free_id
        # Files' names are left out: the new result may have pseudonyms.
        view = each.corrections.view if image else None
        if view:
            view = replace(view, image=image, file="", picture_xyxy=each.seen.picture_xyxy)
            write_marked(folder, view, match or each.finding.id, before.header.synthetic)
        nameless = tuple(replace(part, file="") for part in each.corrections.parts)
        corrections = replace(each.corrections, view=view, parts=nameless)
        seen = replace(each.seen, file="")
        make(events.EarlierReview(match, seen, each.verdict, each.note, image, each.polyp, corrections))
    if before.blanks:
        blank_files(new, before.blanks)
        edits += [*before.blanks, events.Blanked(len(before.blanks))]
    # A file of this name is from an attempt that failed, and so was never reviewed.
    if (path := review_file(folder, new.procedure.header)).exists() or edits:
        with replacing(path) as draft, closing(EventLog(draft, {})) as review:
            for edit in edits:
                review.append(edit)


def _tracks(seen: Sequence[Finding], new: Record) -> dict[Finding, int]:
    """For each, the id of the machine's new finding with a box on its best view, or 0."""
    reach = (NEAR_FRAMES + new.procedure.header.stride // 2) * new.procedure.header.is_video
    wanted = {finding.best_frame + step for finding in seen for step in range(-reach, reach + 1)}
    boxes = defaultdict[int, list[events.StoredBox]](list)
    for event in new.events("boxes") if seen else ():
        if isinstance(event, events.StoredBoxes) and event.frame in wanted:
            boxes[event.frame] += [box for box in event.boxes if box.track]

    def overlap(finding: Finding, box: events.StoredBox) -> float:
        theirs = new.procedure.found[int(box.track)]
        xyxy = finding.best_xyxy or moved(finding.picture_xyxy, theirs.picture_xyxy, theirs.best_xyxy)
        return ious(np.array([xyxy]), np.array([box.xyxy])).item() if xyxy else 0.0

    tracks = {}
    for finding in seen:
        overlaps = [
            (-abs(step), overlap(finding, box), int(box.track))
            for step in range(-reach, reach + 1)
            for box in boxes[finding.best_frame + step]
        ]
        tracks[finding] = max((each for each in overlaps if each[1] >= SAME_PLACE_IOU), default=(0, 0, 0))[2]
    return tracks


def _split_again(
    reviewed: Sequence[tuple[ReviewedFinding, str]],
    tracks: dict[Finding, int],
    new: Record,
    make: Callable[[events.Edit], None],
) -> None:
    """Where the machine has joined again what a person had split."""
    halves = defaultdict[int, list[tuple[Finding, str]]](list)
    for each, image in sorted(reviewed, key=lambda pair: pair[0].seen.first_s):
        for track in {tracks[part] for part in parts(each)} if each.corrections.is_split and image else ():
            halves[track].append((each.seen, image))
    for track, found in halves.items():
        for first, second in pairwise(found):
            cut_s = second[0].first_s
            whole = new.procedure.finding_of(track, cut_s)
            if whole and max(first[0].last_s, whole.finding.first_s) < cut_s <= whole.finding.last_s:
                seen, image = first if whole.finding.best_s >= cut_s else second
                view = events.BestView(seen.best_frame, seen.best_s, seen.best_xyxy, seen.picture_xyxy, image)
                make(
                    events.SplitFinding(
                        whole.finding.id, new.procedure.free_id, view, seen.confidence, time_s=cut_s
                    )
                )


def _fitting(one: ReviewedFinding, tracks: dict[Finding, int], new: Record) -> list[int]:
    """The ids of the new findings that show it.

    A new one's own best view must lie in the time that the person saw, or it may be another polyp's too.
    """
    ids: dict[int, None] = {}
    for part in parts(one):
        now = new.procedure.finding_of(tracks[part], part.best_s)
        if now and (
            one.corrections.is_added
            or any(
                each.was_in_view(now.finding.best_frame, now.finding.best_s, MARGIN_S)
                for each in (one.seen, *parts(one))
            )
        ):
            ids[now.finding.id] = None
    return list(ids)


def _kept_image(reviewed: ReviewedFinding, old: Path, new: Path) -> str:
    """A copy of the view that was judged, which no later analysis replaces."""
    view = reviewed.corrections.view
    source = old / (view.image if view else reviewed.plain_image)
    if not source.is_file():
        return ""
    content = source.read_bytes()
    name = view.image if view else f"reviewed/{digest(content)}.jpg"
    with replacing(new / name) as draft:
        draft.write_bytes(content)
    return name
