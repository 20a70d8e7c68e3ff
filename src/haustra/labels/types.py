"""The one type that every label format is read into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from haustra.errors import FileError, HaustraError
from haustra.progress import log

MERGED_CLASS = "polyp"


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One image with its polyps."""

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
    coco: "CocoRecord | None" = None


@dataclass(frozen=True, eq=False)
class CocoRecord:
    """What a COCO file says of an image beyond its boxes, so that it scores as it does in pycocotools."""

    id: int | str
    """Other systems' results name the image by it."""
    size: tuple[float, float]
    """As the file states it. Those results are in these pixels."""
    xyxy: np.ndarray
    """The image's boxes, not clipped."""
    is_crowd: np.ndarray


@dataclass(frozen=True)
class Fault:
    """Something wrong with a label file, an image or a video."""

    file: Path
    problem: str
    remedy: str
    fatal: bool = True
    """Whether training or scoring would go wrong. If not, the file is at most left out."""
    place: str = ""
    """Where in the file, such as `row 14`."""

    @classmethod
    def of(cls, file: Path, error: HaustraError | OSError, fatal: bool = True) -> "Fault":
        """From an error that arose in reading `file`."""
        if isinstance(error, FileError):
            return cls(error.file, error.problem, error.remedy, fatal, error.place)
        if isinstance(error, OSError):
            return cls(file, f"it cannot be opened ({error.strerror}).", "Check its permissions.", fatal)
        return cls(file, str(error).removeprefix(str(file)).lstrip(",: "), "", fatal)

    def __str__(self) -> str:
        return str(FileError(self.file, self.problem, self.remedy, self.place))


def refuse_fatal(faults: Sequence[Fault]) -> None:
    """Raise if a fault would spoil a result. Lesser faults are logged."""
    worst = [fault for fault in faults if fault.fatal] or faults
    more = f" (and {len(worst) - 1} more: `haustra check` lists them all)" * (len(worst) > 1)
    if worst and worst[0].fatal:
        raise HaustraError(f"{worst[0]}{more}")
    if worst:
        log.warning("Warning: %s%s", worst[0], more)


@dataclass(frozen=True)
class Labels:
    """A labelled set of images, with everything that was found wrong in it."""

    images: tuple[LabelledImage, ...]
    faults: tuple[Fault, ...] = ()
    categories: Mapping[int | str, str] = field(default_factory=dict)
    """The names of COCO's or YOLO's numbered classes, in order, whether they are polyps or not."""
    files: tuple[Path, ...] = ()
    """The label files and masks that were read."""

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(sorted({name for image in self.images for name in image.classes})) or (MERGED_CLASS,)

    @property
    def inputs(self) -> list[Path]:
        """Files whose content tells this set from any other: its labels, and a sample of its images."""
        return [*self.files, *(image.path for image in self.images[:: len(self.images) // 50 + 1])]

    def sound(self) -> "Labels":
        """These labels, unless a fault would spoil a result. Lesser faults are logged."""
        refuse_fatal(self.faults)
        return self

    def merged(self) -> "Labels":
        """The same boxes, all of one class."""
        images = (replace(image, classes=(MERGED_CLASS,) * len(image.classes)) for image in self.images)
        return replace(self, images=tuple(images))


def joined(parts: Sequence[Labels]) -> Labels:
    return Labels(
        tuple(image for part in parts for image in part.images),
        tuple(fault for part in parts for fault in part.faults),
        files=tuple(file for part in parts for file in part.files),
    )


def sequences(images: Iterable[LabelledImage]) -> list[list[LabelledImage]]:
    """Video frames by sequence and in order; each still stands alone."""
    runs: dict[object, list[LabelledImage]] = {}
    for number, image in enumerate(images):
        runs.setdefault(image.sequence or number, []).append(image)
    return [sorted(run, key=lambda image: image.frame) for run in runs.values()]


def polyp_id(image: LabelledImage, box: int) -> str:
    """Within the image's sequence. Boxes without ids count as one polyp a sequence."""
    return image.polyp_ids[box] if image.polyp_ids else ""
