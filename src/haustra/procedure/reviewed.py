"""A finding with what a person said of it, and what their corrections make of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from haustra.detection.findings import Finding
from haustra.detection.summary import GALLERY
from haustra.procedure import events
from haustra.procedure.details import Polyp

INSTANT_S = 1e-3  # Shorter than any frame.


@dataclass(frozen=True)
class ReviewedFinding:
    """A finding, with what a person said of it.

    Attributes:
        finding: What the machine found, after any merge, split or new box.
        verdict: `confirmed`, `dismissed`, `excluded`, or empty until it is reviewed.
        note: The person's own words.
        earlier: Where the verdict came from, if it was given on an earlier analysis of the same input.
        polyp: Its size, shape, site, resection and histology, as far as they have been entered.
        corrections: How a person has changed it.
        tracks: The machine's findings that it has boxes of, by the numbers that the video showed.
    """

    finding: Finding
    verdict: events.VerdictValue = ""
    note: str = ""
    earlier: events.EarlierReview | None = None
    polyp: Polyp = Polyp()  # noqa: RUF009
    corrections: events.Corrections = events.Corrections()  # noqa: RUF009
    tracks: tuple[int, ...] = ()

    @property
    def seen(self) -> Finding:
        """The finding whose best view was judged. Its `picture_xyxy` is the box in `plain_image`."""
        return self.earlier.finding if self.earlier else self.finding

    @property
    def plain_image(self) -> str:
        """That view with nothing drawn on it, as a path in the record's folder; empty if there is none."""
        if view := self.corrections.view:
            return view.image * view.is_plain
        return self.earlier.image if self.earlier else f"{GALLERY}/{self.finding.id}-plain.jpg"

    @property
    def marked_image(self) -> str:
        """The best view with its box drawn, as a path in the record's folder."""
        view = self.corrections.view
        return view.marked_image if view else f"{GALLERY}/{self.finding.id}.jpg"


def added(finding_id: int, view: events.BestView) -> ReviewedFinding:
    finding = Finding(
        finding_id, view.frame, view.time_s, view.frame, view.time_s, confidence=1, label="polyp"
    )
    corrections = events.Corrections(is_added=True)
    return with_view(ReviewedFinding(finding, "confirmed", corrections=corrections), view)


def redrawn(one: ReviewedFinding, view: events.BestView) -> ReviewedFinding:
    corrections = replace(one.corrections, parts=parts(one))
    return with_view(replace(one, earlier=None, corrections=corrections), view)


def with_view(one: ReviewedFinding, view: events.BestView) -> ReviewedFinding:
    finding = replace(
        _over(one.finding, [*one.finding.appearances, (view.time_s, view.time_s)]),
        first_frame=min(one.finding.first_frame, view.frame),
        last_frame=max(one.finding.last_frame, view.frame),
        best_frame=view.frame,
        best_s=view.time_s,
        best_xyxy=view.xyxy,
        picture_xyxy=view.picture_xyxy,
        file=view.file,
    )
    return replace(one, finding=finding, corrections=replace(one.corrections, view=view))


def merged(kept: ReviewedFinding, other: ReviewedFinding) -> ReviewedFinding:
    """`kept` keeps its id, view and verdict. `other` adds its times and its note, and fills empty fields."""
    ours, theirs = kept.finding, other.finding
    finding = replace(
        _over(ours, ours.appearances + theirs.appearances),
        first_frame=min(ours.first_frame, theirs.first_frame),
        last_frame=max(ours.last_frame, theirs.last_frame),
    )
    is_split = kept.corrections.is_split or other.corrections.is_split
    return replace(
        kept,
        finding=finding,
        note=" ".join(filter(None, (kept.note, other.note))),
        polyp=replace(other.polyp, **{name: value for name, value in vars(kept.polyp).items() if value}),
        corrections=replace(kept.corrections, parts=parts(kept) + parts(other), is_split=is_split),
        tracks=tuple(sorted({*kept.tracks, *other.tracks})),
    )


def split(one: ReviewedFinding, edit: events.SplitFinding) -> tuple[ReviewedFinding, ReviewedFinding]:
    """The half with the best view keeps all that was said. The other is a new finding, yet to be reviewed."""
    finding, cut_s = one.finding, edit.time_s

    def half(is_later: bool) -> tuple[Finding, tuple[Finding, ...]]:
        from_s, until_s = (cut_s, finding.last_s) if is_later else (finding.first_s, cut_s - INSTANT_S)
        times = [(max(start_s, from_s), min(end_s, until_s)) for start_s, end_s in finding.appearances]
        part = _over(finding, [(start_s, end_s) for start_s, end_s in times if start_s <= end_s])
        frames = np.interp(
            [part.first_s, part.last_s],
            [finding.first_s, finding.last_s],
            [finding.first_frame, finding.last_frame],
        )
        part = replace(part, first_frame=int(frames[0] + 0.5), last_frame=int(frames[1] + 0.01))
        return part, tuple(each for each in one.corrections.parts if (each.best_s >= cut_s) == is_later)

    (kept, kept_parts), (new, new_parts) = half(finding.best_s >= cut_s), half(finding.best_s < cut_s)
    other = ReviewedFinding(
        replace(new, id=edit.new_id, confidence=edit.confidence),
        corrections=events.Corrections(parts=new_parts, is_split=True),
        tracks=one.tracks,
    )
    corrections = replace(one.corrections, parts=kept_parts, is_split=True)
    return replace(one, finding=kept, corrections=corrections), with_view(other, edit.view)


def blanked(one: ReviewedFinding, blank: events.Blank) -> ReviewedFinding:
    """A view whose box has been blanked is no label any more."""

    def hidden(finding: Finding) -> Finding:
        is_hit = blank.covers(finding.best_frame, finding.best_s) and blank.touches(finding.picture_xyxy)
        return replace(finding, picture_xyxy=()) if is_hit else finding

    earlier = one.earlier and replace(one.earlier, finding=hidden(one.earlier.finding))
    return replace(one, finding=hidden(one.finding), earlier=earlier)


def parts(one: ReviewedFinding) -> tuple[Finding, ...]:
    """The findings that it was made of, as they were seen."""
    return one.corrections.parts or (one.seen,)


def _over(finding: Finding, times: Iterable[tuple[float, float]]) -> Finding:
    joined: list[tuple[float, float]] = []
    for start_s, end_s in sorted(times):
        if joined and start_s <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end_s)
        else:
            joined.append((start_s, end_s))
    return replace(finding, first_s=joined[0][0], last_s=joined[-1][1], appearances=tuple(joined))
