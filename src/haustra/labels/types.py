"""The one type that every label format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.progress import log

MERGED_CLASS = "polyp"


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    size: tuple[int, int]
    """Width and height as displayed."""
    xyxy: np.ndarray
    """(boxes, 4), in pixels as displayed. No boxes means polyp-free."""
    classes: tuple[str, ...]
    group: str = ""
    """The patient or source video, which a split never parts. Empty if unknown."""
    sequence: str = ""
    """The run of video frames that this is one of. Empty for a still."""
    frame: int = 0
    centre: str = ""


@dataclass(frozen=True)
class Fault:
    file: Path
    problem: str
    remedy: str
    fatal: bool = True
    """Whether training or scoring would go wrong. If not, the file is only left out."""

    def __str__(self) -> str:
        return f"{self.file}: {self.problem} {self.remedy}"


@dataclass(frozen=True)
class Labels:
    images: tuple[LabelledImage, ...]
    faults: tuple[Fault, ...] = ()

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(sorted({name for image in self.images for name in image.classes})) or (MERGED_CLASS,)

    def sound(self) -> "Labels":
        """These labels, unless a fault would spoil a result. Lesser faults are logged."""
        if fatal := [fault for fault in self.faults if fault.fatal]:
            more = f" (and {len(fatal) - 1} more: `haustra check` lists them all)" * (len(fatal) > 1)
            raise HaustraError(f"{fatal[0]}{more}")
        if self.faults:
            log.warning("%d files were left out, such as %s", len(self.faults), self.faults[0])
        return self

    def merged(self) -> "Labels":
        """The same boxes, all of one class."""
        images = (replace(image, classes=(MERGED_CLASS,) * len(image.classes)) for image in self.images)
        return Labels(tuple(images), self.faults)


def joined(parts: Sequence[Labels]) -> Labels:
    return Labels(
        tuple(image for part in parts for image in part.images),
        tuple(fault for part in parts for fault in part.faults),
    )


def sequences(images: Iterable[LabelledImage]) -> list[list[LabelledImage]]:
    """Video frames by sequence and in order; each still stands alone."""
    runs: dict[object, list[LabelledImage]] = {}
    for number, image in enumerate(images):
        runs.setdefault(image.sequence or number, []).append(image)
    return [sorted(run, key=lambda image: image.frame) for run in runs.values()]
