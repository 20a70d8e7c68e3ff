"""Models on the validation splits, with every picture at each of four quarter turns.

The video is so short that a turn alone can move its AP50 by 0.08, which is more than most changes do.

python benchmarks/validation.py VIDEO_LABELS STILL_LABELS MODEL...
"""

import sys
from pathlib import Path

import numpy as np

from haustra.detection.boxes import LOWEST_SCORE, distinct
from haustra.evaluation.matching import TOLERATED_FALSE_RATE, Matches
from haustra.labels.read import read_labels
from haustra.runtime.model import Model
from haustra.threads import cores
from haustra.training.ivy.data.samples import Sample, resized, still_samples

TURNS = 4


def turned(model: Model, samples: list[Sample]) -> Matches:
    truths, found = [], []
    for sample in samples:
        rgb, xyxy = resized(sample, model.info.size_px), sample.xyxy
        for _ in range(TURNS):
            truths.append(xyxy)
            found.append(distinct(*model.run(np.ascontiguousarray(rgb)), LOWEST_SCORE))
            rgb, xyxy = np.rot90(rgb), np.abs([0, 1, 0, 1] - xyxy[:, [1, 2, 3, 0]])
    return Matches.of(truths, found)


def main(video_labels: str, still_labels: str, *models: str) -> None:
    splits = [
        still_samples(read_labels(Path(labels)).images, ("polyp",), 320)
        for labels in (video_labels, still_labels)
    ]
    for path in models:
        model = Model(Path(path), threads=cores())
        video, stills = (turned(model, samples) for samples in splits)
        turn = np.arange(len(video.top_scores)) % TURNS
        each = [video.average_precision(turn == number) for number in range(TURNS)]
        print(
            f"{path}: video AP50 {video.average_precision():.3f}",
            f"({min(each):.3f} to {max(each):.3f} by turn),",
            f"sensitivity {video.sensitivity_at(TOLERATED_FALSE_RATE):.3f};",
            f"stills AP50 {stills.average_precision():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
