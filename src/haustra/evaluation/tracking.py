"""What the tracker makes of a system's boxes, and whether it counts each polyp once."""

from collections.abc import Iterable, Iterator, Sequence, Set

import numpy as np

from haustra.detection.boxes import Detections, ious
from haustra.detection.result import FrameResult
from haustra.detection.tracker import Tracker
from haustra.evaluation.bootstrap import Statistic, weighted_mean
from haustra.labels.types import LabelledImage, polyp_id
from haustra.video.field_of_view import FieldOfViewFinder
from haustra.video.picture import Frame

ON_POLYP_IOU = 0.3  # A finding's box may be loose, but one that only touches a polyp is not on it.

FrameBoxes = Iterable[tuple[Frame, Detections]]
"""A video's frames in order, each with a system's boxes."""


def weakest_followed(threshold: float) -> float:
    """The lowest score that the tracker makes use of at this threshold."""
    return Tracker(threshold).min_score


def findings_shown(
    video: FrameBoxes, thresholds: Sequence[float]
) -> Iterator[tuple[float, list[dict[int, np.ndarray]]]]:
    """Each frame's time and, for each threshold, the box of each finding on the screen, by its id."""
    trackers = [Tracker(threshold) for threshold in thresholds]
    finder = FieldOfViewFinder()
    for frame, boxes in video:
        result = FrameResult(frame, finder.update(frame), boxes)
        updates = [tracker.update(result).items() for tracker in trackers]
        yield (
            frame.time_s,
            [{track.finding.id: boxes.xyxy[box] for box, track in each if track.finding} for each in updates],
        )


def findings_on_polyps(
    images: Sequence[LabelledImage], video: FrameBoxes, threshold: float
) -> dict[str, set[int]]:
    """For each polyp of one sequence, by its id, the findings that were on it in some frame."""
    findings: dict[str, set[int]] = {}
    for image, (_, (shown,)) in zip(images, findings_shown(video, [threshold]), strict=True):
        for finding, xyxy in shown.items():
            if (overlaps := ious(xyxy[None], image.xyxy)[0]).max(initial=0) >= ON_POLYP_IOU:
                findings.setdefault(polyp_id(image, int(overlaps.argmax())), set()).add(finding)
    return findings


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
