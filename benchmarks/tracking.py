"""The tracker against single frames, at thresholds that leave a box on as many polyp-free frames.

python benchmarks/tracking.py LABELS [MODEL]
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import haustra
from haustra.detection.boxes import LOWEST_SCORE, ious, leading
from haustra.detection.result import FrameResult
from haustra.detection.tracker import PolypTracker
from haustra.labels.read import read_labels
from haustra.labels.types import LabelledImage, sequences
from haustra.workflows.evaluation.predictors import as_frames

FALSE_RATES = (0.02, 0.05, 0.1, 0.2)
Run = list[tuple[LabelledImage, FrameResult]]


def results(labels: str | Path, detector: haustra.Detector) -> Iterator[Run]:
    for run in sequences(read_labels(labels).images):
        yield list(zip(run, detector.scan(as_frames(run), True, LOWEST_SCORE), strict=True))


def single(run: Run, threshold: float) -> Iterator[list[int]]:
    return (leading(seen.boxes, threshold) for _, seen in run)


def tracked(run: Run, threshold: float) -> Iterator[list[int]]:
    """Only the boxes that the live screen would show."""
    tracker = PolypTracker(threshold)
    return ([box for box, track in tracker.update(seen).items() if track.is_due] for _, seen in run)


def judged(runs: list[Run], show: Callable, threshold: float) -> tuple[float, float, list[float]]:
    """The false rate, the sensitivity, and the polyp frames before each sequence's first hit."""
    false, hits, waits = [], [], []
    for run in runs:
        found = []
        for (image, seen), shown in zip(run, show(run, threshold), strict=True):
            if len(image.xyxy):
                found.append((ious(image.xyxy, seen.boxes.xyxy[shown]) >= 0.5).any(axis=1))
            else:
                false.append(bool(shown))
        hits += found
        if found:
            waits.append(next((n for n, hit in enumerate(found) if hit.any()), np.inf))
    return np.mean(false), np.concatenate(hits).mean(), waits


def main(labels: str, model: str | None = None) -> None:
    runs = list(results(labels, haustra.Detector(model)))
    for show in (single, tracked):
        curve = [(threshold, *judged(runs, show, threshold)) for threshold in np.arange(0.2, 1, 0.01)]
        for rate in FALSE_RATES:
            threshold, _, sensitivity, waits = next(point for point in curve if point[1] <= rate)
            print(f"{show.__name__}, {rate:.0%} at {threshold:.2f}: finds {sensitivity:.3f}, waits {waits}")


if __name__ == "__main__":
    main(*sys.argv[1:])
