"""Whether each polyp is counted once: sequences that are cut in three, and different polyps in succession.

python benchmarks/reidentification.py LABELS [MODEL]
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np

import haustra
from haustra.detection.boxes import ious
from haustra.detection.tracker import Tracker
from haustra.evaluation.tracking import ON_POLYP_IOU
from haustra.labels.footage import FRAME_FOLDER_RATE_HZ
from haustra.labels.read import read_labels
from haustra.labels.types import LabelledImage, sequences
from haustra.workflows.evaluation.predictors import as_frames

Seen = tuple[LabelledImage, haustra.FrameResult]
NEAR_FRAMES = 12  # Of two polyps in succession, from each side of the cut.


def findings_on_polyps(parts: list[list[Seen]], gap_s: float, threshold: float) -> list[set[int]]:
    """For each part, the findings that were on its polyp. `gap_s` with no box lies between the parts."""
    tracker, index, found = Tracker(threshold), 0, []
    for part in parts:
        found.append(set())
        for image, result in part:
            frame = haustra.Frame(index, index / FRAME_FOLDER_RATE_HZ, result.frame.picture)
            for box, track in tracker.update(
                haustra.FrameResult(frame, result.field_of_view, result.boxes)
            ).items():
                if (
                    track.finding
                    and ious(result.boxes.xyxy[[box]], image.xyxy).max(initial=0) >= ON_POLYP_IOU
                ):
                    found[-1].add(track.finding.id)
            index += 1
        index += round(gap_s * FRAME_FOLDER_RATE_HZ)
    return found


def main(labels: str, model: str | None = None) -> None:
    detector = haustra.Detector(model)
    threshold, runs = detector.threshold, []
    for run in sequences(read_labels(Path(labels)).images):
        if any(len(image.xyxy) for image in run):
            runs.append(list(zip(run, detector.scan(as_frames(run), True, threshold / 2), strict=True)))
    for name, count in (("whole", 1), ("cut in three, 4 s apart", 3)):
        cut = (
            [run[len(run) * n // count : len(run) * (n + 1) // count] for n in range(count)] for run in runs
        )
        counts = [len(set().union(*findings_on_polyps(parts, 4, threshold))) for parts in cut]
        print(f"{name}: {np.mean([each for each in counts if each]):.2f} findings a polyp {counts}")
    clear = [[seen for seen in run if len(seen[0].xyxy) and len(seen[1].boxes)] for run in runs]
    for gap_s in (0.5, 4):
        merged = []
        for first, second in combinations(clear, 2):
            for parts in (
                [first[-NEAR_FRAMES:], second[:NEAR_FRAMES]],
                [second[-NEAR_FRAMES:], first[:NEAR_FRAMES]],
            ):
                before, after = findings_on_polyps(parts, gap_s, threshold)
                merged += [(parts[0][0][0].sequence, parts[1][0][0].sequence) * bool(before & after)] * bool(
                    before and after
                )
        print(
            f"different polyps {gap_s} s apart: {sum(map(bool, merged))} of {len(merged)} merged",
            *filter(None, merged),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
