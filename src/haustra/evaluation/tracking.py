"""What the tracker makes of a system's boxes, and whether it counts each polyp once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

import numpy as np

from haustra.detection.boxes import Detections, ious
from haustra.detection.result import FrameResult
from haustra.detection.tracker import PolypTracker
from haustra.evaluation.bootstrap import Statistic, weighted_mean
from haustra.labels.types import LabelledImage, polyp_id
from haustra.video.field_of_view import FieldOfViewFinder
from haustra.video.picture import Frame

ON_POLYP_IOU = 0.3  # A finding's box may be loose, but one that only touches a polyp is not on it.

FrameBoxes = Iterable[tuple[Frame, Detections]]
"""A video's frames in order, each with a system's boxes."""


def weakest_followed(threshold: float) -> float:
    """The lowest score that the tracker makes use of at this threshold."""
    return PolypTracker(threshold).min_score


def findings_shown(
    video: FrameBoxes, trackers: Sequence[PolypTracker]
) -> Iterator[tuple[float, list[set[int]]]]:
    """Each frame's time and, for each tracker, the ids of the findings on the screen."""
    for result in _results(video):
        updates = [tracker.update(result).values() for tracker in trackers]
        yield result.frame.time_s, [{track.finding.id for track in each if track.finding} for each in updates]
    for tracker in trackers:
        tracker.flush()
        tracker.join_duplicates()


def findings_on_polyps(
    images: Sequence[LabelledImage], video: FrameBoxes, threshold: float, as_live: bool = False
) -> dict[str, set[int]]:
    """For each polyp of one sequence, by its id, the findings that have a box on it in the record.

    With `as_live`, duplicates are not joined at the end.
    """
    tracker, findings = PolypTracker(threshold), defaultdict[str, set[int]](set)
    waiting = defaultdict[int, list[tuple[int, str]]](list)  # A finding reaches back to its first boxes.

    def collect() -> None:
        for track in tracker.updated:
            for frame, polyp in waiting.pop(track.id, ()):
                if track.finding and frame >= track.since_frame:
                    findings[polyp].add(track.finding.id)

    for image, result in zip(images, _results(video), strict=True):
        for box, track in tracker.update(result).items():
            if (overlaps := ious(result.boxes.xyxy[[box]], image.xyxy)[0]).max(initial=0) >= ON_POLYP_IOU:
                waiting[track.id].append((result.frame.index, polyp_id(image, int(overlaps.argmax()))))
        collect()
    tracker.flush()
    collect()
    if not as_live:
        tracker.join_duplicates()
    return {polyp: {tracker.joined.get(each, each) for each in ids} for polyp, ids in findings.items()}


def _results(video: FrameBoxes) -> Iterator[FrameResult]:
    finder = FieldOfViewFinder()
    return (FrameResult(frame, finder.update(frame), boxes) for frame, boxes in video)


def counting_statistics(videos: Iterable[Sequence[tuple[int, Set[int]]]]) -> dict[str, Statistic]:
    """Of the polyps that have a finding: their findings each, and the fraction that share one with another.

    Args:
        videos: For each polyp of each video, the item that gives it its weight, and its findings. Only
            videos in which several polyps have a finding can show a wrong merge.
    """
    rows = []
    for video in videos:
        found = [(item, findings) for item, findings in video if findings]
        for item, findings in found:
            sharers = sum(bool(findings & others) for _, others in found)
            rows.append((item, len(findings), sharers > 1, len(found) > 1))
    items, counts, is_merged, has_neighbour = np.array(rows, int).reshape(-1, 4).T
    return {
        "findings_per_polyp": lambda weights: weighted_mean(counts, weights[items]),
        "wrong_merges": lambda weights: weighted_mean(is_merged, weights[items] * has_neighbour),
    }
