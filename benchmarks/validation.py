"""Models on the validation splits, with every picture at each of four quarter turns.

The video is so short that a turn alone can move its AP50 by 0.08, which is more than most changes do.

python benchmarks/validation.py VIDEO_LABELS STILL_LABELS MODEL...
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from haustra.detection.second_look import SecondLook
from haustra.evaluation.matching import TOLERATED_FALSE_RATE
from haustra.labels.read import read_labels
from haustra.runtime.model import Model
from haustra.threads import cores
from haustra.training.ivy.data.samples import Sample, from_jpeg, still_samples, to_jpeg
from haustra.training.ivy.export.model_file import validate

TURNS = 4


def turned(sample: Sample) -> Iterator[Sample]:
    rgb, xyxy = from_jpeg(sample.jpeg), sample.xyxy
    for _ in range(TURNS):
        yield Sample(to_jpeg(rgb), xyxy)
        rgb, xyxy = np.ascontiguousarray(np.rot90(rgb)), np.abs([0, 1, 0, 1] - xyxy[:, [1, 2, 3, 0]])


def main(video_labels: str, still_labels: str, *models: str) -> None:
    splits = [
        still_samples(read_labels(Path(labels)).images, ("polyp",), 320)
        for labels in (video_labels, still_labels)
    ]
    views = [[view for sample in samples for view in turned(sample)] for samples in splits]
    for path in models:
        model = Model(Path(path), threads=cores())
        for look in [None, SecondLook()] if model.info.second_look else [None]:
            video, stills = (validate(model.run, model.info.size_px, each, look) for each in views)
            turn = np.arange(len(video.top_scores)) % TURNS
            each = [video.average_precision(turn == number) for number in range(TURNS)]
            print(
                f"{path}{' with the second look' * bool(look)}: video AP50 {video.average_precision():.3f}",
                f"({min(each):.3f} to {max(each):.3f} by turn),",
                f"sensitivity {video.sensitivity_at(TOLERATED_FALSE_RATE):.3f};",
                f"stills AP50 {stills.average_precision():.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
