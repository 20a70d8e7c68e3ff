"""Findings that turn out to be one polyp, once every view of each is known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product

from haustra.detection.findings import Finding
from haustra.detection.reidentification import Appearance, similarity_needed

JOIN_WITHIN_S = 60.0  # Every further pair of findings is one more chance of a wrong merge.


def duplicates(
    appearances: Mapping[Finding, Appearance], apart: Collection[frozenset[Finding]]
) -> list[list[Finding]]:
    """Groups that are one polyp each, in the order of their ids. The most alike are joined first.

    No group holds two findings that were in view together, or a pair of `apart`.
    """
    margins = {}
    for first, second in combinations(appearances, 2):
        if second.first_s - first.last_s <= JOIN_WITHIN_S and (gap_s := _gap_s(first, second)) > 0:
            needed = similarity_needed(gap_s, is_reviewed=False)
            margins[first, second] = appearances[first].similarity_to(appearances[second]) - needed
    groups = {finding: frozenset([finding]) for finding in appearances}
    for first, second in sorted(margins, key=margins.__getitem__, reverse=True):
        pairs = product(groups[first], groups[second])
        if margins[first, second] >= 0 and all(
            _gap_s(*pair) > 0 and frozenset(pair) not in apart for pair in pairs
        ):
            group = groups[first] | groups[second]
            groups |= dict.fromkeys(group, group)
    return [
        sorted(group, key=lambda each: each.id) for group in dict.fromkeys(groups.values()) if len(group) > 1
    ]


def joined(group: Sequence[Finding]) -> Finding:
    """One finding, with the first one's id, the best one's view, and the times of all."""
    return replace(
        max(group, key=lambda each: each.confidence),
        id=group[0].id,
        first_frame=min(each.first_frame for each in group),
        first_s=min(each.first_s for each in group),
        last_frame=max(each.last_frame for each in group),
        last_s=max(each.last_s for each in group),
        appearances=tuple(sorted(times for each in group for times in each.appearances)),
    )


def _gap_s(first: Finding, second: Finding) -> float:
    """Between their nearest appearances. It is 0 or less if they were in view together."""
    pairs = product(first.appearances, second.appearances)
    return min(max(ours[0] - theirs[1], theirs[0] - ours[1]) for ours, theirs in pairs)
