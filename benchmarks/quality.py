"""The quality figures against labelled frames and against procedures whose times are known.

python benchmarks/quality.py DATA

`view_labels.csv` is model-labelled. The limits were chosen on its `choose` rows alone.
"""

import csv
import sys
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import skimage.data

import haustra
from haustra.procedure.view_state import judge_view
from haustra.video.field_of_view import find_field_of_view
from haustra.video.writer import writing_video

SIZE, RATE_HZ = (560, 480), 15


def states(paths):
    pictures = (haustra.Frame(0, 0.0, path).picture for path in paths)
    return dict(Counter(judge_view(picture, find_field_of_view(picture)).state for picture in pictures))


def agreement(data):
    with Path(__file__).with_name("view_labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    for use in ("choose", "report"):
        for usable in "10":
            paths = [data / row["file"] for row in rows if (row["use"], row["usable"]) == (use, usable)]
            print(f"{use}, labelled {'usable' if usable == '1' else 'unusable'}:", states(paths))
    for folder in sorted((data / "view-quality").glob("*/")):
        print(f"view-quality/{folder.name}:", states(folder.iterdir()))


def times(data):
    """Photographs, a clip, photographs, another clip, photographs. The cecum is where the second starts."""
    random = np.random.default_rng(0)
    clips = sorted((data / "video/clips").glob("*.mp4"))
    photographs = [getattr(skimage.data, name)() for name in ("astronaut", "coffee", "chelsea", "rocket")]
    for number in range(len(clips)):
        first, second = (
            [cv2.resize(frame.rgb, SIZE) for frame in haustra.read_video(clips[at % len(clips)])]
            for at in (number, number + 1)
        )
        before, between, after = (
            [cv2.resize(photographs[random.integers(4)], SIZE)] * random.integers(3 * RATE_HZ, 8 * RATE_HZ)
            for _ in range(3)
        )
        with tempfile.TemporaryDirectory() as scratch:
            with writing_video(path := Path(scratch, "case.mp4"), SIZE, RATE_HZ) as write:
                for index, rgb in enumerate([*before, *first, *between, *second, *after]):
                    write(rgb, index / RATE_HZ)
            for video in (False, True):
                (result,) = haustra.detect(path, Path(scratch, "out"), model=lambda _: [], video=video)
                procedure = haustra.open_record(result.folder).procedure
                procedure.apply(haustra.Cecum(True, time_s=len([*before, *first, *between]) / RATE_HZ))
                quality = procedure.quality
                print(
                    f"procedure {number + 1}, video {video}: "
                    f"inside {quality.inside_s:.2f} s for {(len(first) + len(second)) / RATE_HZ:.2f}, "
                    f"withdrawal {quality.withdrawal_s:.2f} s for {len(second) / RATE_HZ:.2f}, "
                    f"usable {quality.usable_s:.2f} s"
                )


if __name__ == "__main__":
    agreement(Path(sys.argv[1]))
    times(Path(sys.argv[1]))
