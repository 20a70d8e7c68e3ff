"""Whether each polyp is counted once: sequences that are cut in three, and different polyps in succession.

python benchmarks/reidentification.py DATA SPLIT [MODEL]
"""

import runpy
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

import haustra
from haustra.detection.reidentification import Appearance, Hit, similarity_needed
from haustra.evaluation.tracking import findings_on_polyps
from haustra.labels.footage import FRAME_FOLDER_RATE_HZ
from haustra.labels.read import read_labels
from haustra.labels.types import LabelledImage, sequences
from haustra.video.field_of_view import find_field_of_view
from haustra.workflows.evaluation.predictors import as_frames

Run = list[tuple[LabelledImage, haustra.FrameResult]]
NEAR_FRAMES = 12  # Of two polyps in succession, from each side of the cut.
BUILD = Path(__file__).parents[1] / "tools/build_embedder.py"


def played(parts: Sequence[Run], between: Run, threshold: float, as_live: bool = False) -> list[set[int]]:
    """The findings on each polyp that has any. A polyp is known by its sequence."""
    run = [seen for part in parts for seen in (*between, *part)][len(between) :]
    images = [replace(image, polyp_ids=(image.sequence,) * len(image.xyxy)) for image, _ in run]
    video = (
        (haustra.Frame(index, index / FRAME_FOLDER_RATE_HZ, result.frame.picture), result.boxes)
        for index, (_, result) in enumerate(run)
    )
    return list(findings_on_polyps(images, video, threshold, as_live).values())


def are_confused(still: LabelledImage) -> bool:
    """Whether its two largest polyps would pass for one, had they never been in view together."""
    frame, sizes = next(as_frames([still])), (still.xyxy[:, 2:] - still.xyxy[:, :2]).prod(axis=1)
    boxes = haustra.Detections(still.xyxy[sizes.argsort()[-2:]], np.ones(2), np.zeros(2, int))
    result = haustra.FrameResult(frame, find_field_of_view(frame.picture), boxes)
    return Appearance(Hit(result, 1)).similarity([Hit(result, 0)]) >= similarity_needed(0, is_reviewed=False)


def main(data: str, split: str, model: str | None = None) -> None:
    detector = haustra.Detector(model)
    threshold = detector.threshold
    runs = [
        list(zip(run, detector.scan(as_frames(run), True, threshold / 2), strict=True))
        for run in sequences(read_labels(Path(data, f"{split}.json")).images)
    ]
    polyps = [run for run in runs if any(len(image.xyxy) for image, _ in run)]
    other_video = max((run for run in runs if run not in polyps), key=len)

    def between(gap_s: float) -> Run:
        return other_video[: round(gap_s * FRAME_FOLDER_RATE_HZ)]

    for name, count in (("whole", 1), ("cut in three, 4 s apart", 3)):
        cut = [
            [run[len(run) * n // count : len(run) * (n + 1) // count] for n in range(count)] for run in polyps
        ]
        for when, as_live in (("at the end", False), ("live", True)):
            counts = [len(found) for parts in cut for found in played(parts, between(4), threshold, as_live)]
            print(f"{name}, {when}: {np.mean(counts):.2f} findings a polyp {counts}")
    boxed = [[seen for seen in run if len(seen[0].xyxy) and len(seen[1].boxes)] for run in polyps]
    for gap_s in (0, 0.5, 4):
        merged = {}
        for first, second in permutations(filter(None, boxed), 2):
            found = played([first[-NEAR_FRAMES:], second[:NEAR_FRAMES]], between(gap_s), threshold)
            if len(found) == 2:
                merged[first[0][0].sequence, second[0][0].sequence] = bool(found[0] & found[1])
        print(
            f"different polyps {gap_s} s apart: {sum(merged.values())} of {len(merged)} merged",
            *filter(merged.get, merged),
        )
    found = played(polyps, between(4), threshold)
    shared = sum(bool(one & other) for one, other in permutations(found, 2)) // 2
    print(f"all {len(found)} polyps in one video, 4 s apart: {shared} pairs merged")
    stills = runpy.run_path(str(BUILD))["split_stills"](Path(data))[1]
    print(f"two polyps of one held-out still: {sum(map(are_confused, stills))} of {len(stills)} pass for one")


if __name__ == "__main__":
    main(*sys.argv[1:])
