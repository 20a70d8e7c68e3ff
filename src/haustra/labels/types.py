"""The one type that every label format is read into."""

import re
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
    polyp_ids: tuple[str, ...] = ()
    """For each box, its track or lesion within the sequence. Empty if the format has none."""
    image_id: str = ""
    """In a COCO file, where other systems' results name the image by it."""


@dataclass(frozen=True)
class Fault:
    file: Path
    problem: str
    remedy: str
    fatal: bool = True
    """Whether training or scoring would go wrong. If not, the file is at most left out."""
    place: str = ""
    """Where in the file, such as `row 14`."""

    @classmethod
    def of(cls, file: Path, error: HaustraError | OSError, fatal: bool = True) -> "Fault":
        """An error about `file`, taken apart into where, what, and what to do."""
        if isinstance(error, OSError):
            return cls(file, f"it cannot be opened ({error.strerror}).", "Check its permissions.", fatal)
        place, _, message = str(error).removeprefix(str(file)).partition(": ")
        *problem, remedy = re.split(r"(?<=\.) (?=[A-Z])", message)
        if not problem:
            problem, remedy = [remedy], "Correct it, or export it again."
        return cls(file, " ".join(problem), remedy, fatal, place.removeprefix(", "))

    def __str__(self) -> str:
        return f"{self.file}{', ' * bool(self.place)}{self.place}: {self.problem} {self.remedy}"


def refuse_fatal(faults: Sequence[Fault]) -> None:
    """Raise if a fault would spoil a result. Lesser faults are logged."""
    worst = [fault for fault in faults if fault.fatal] or faults
    more = f" (and {len(worst) - 1} more: `haustra check` lists them all)" * (len(worst) > 1)
    if worst and worst[0].fatal:
        raise HaustraError(f"{worst[0]}{more}")
    if worst:
        log.warning("Warning: %s%s", worst[0], more)


def short_path(path: Path) -> str:
    """Enough of a path to find the file, without the way to it or the name of a home folder."""
    return "/".join(path.absolute().parts[3:][-3:]) or path.name


@dataclass(frozen=True)
class Labels:
    images: tuple[LabelledImage, ...]
    faults: tuple[Fault, ...] = ()

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(sorted({name for image in self.images for name in image.classes})) or (MERGED_CLASS,)

    def sound(self) -> "Labels":
        """These labels, unless a fault would spoil a result. Lesser faults are logged."""
        refuse_fatal(self.faults)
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
