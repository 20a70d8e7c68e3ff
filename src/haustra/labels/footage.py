"""Video for training and for event figures: stretches of time, each with what is known of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from haustra.errors import HaustraError
from haustra.labels.read import read_labels
from haustra.labels.types import sequences
from haustra.storage.files import existing
from haustra.video.sources import ImageFiles, Source, open_source, sources_under

FRAME_FOLDER_RATE_HZ = 6.0  # Frames saved as images carry no times, and are usually thinned out.


@dataclass(frozen=True, eq=False)
class Stretch:
    source: Source
    label: Literal["clear", "polyp", "unlabelled"]
    start_s: float = 0.0
    end_s: float = math.inf
    group: str = ""
    """The patient or recording, which a split never parts."""

    @property
    def duration_s(self) -> float:
        return max(min(self.end_s, self.source.duration_s) - self.start_s, 0.0)


def read_footage(
    clear: Sequence[Path] = (), videos: Sequence[Path] = (), intervals: Path | None = None
) -> list[Stretch]:
    """`clear` is polyp-free throughout. `videos` are unlabelled, except where the sheet says otherwise."""
    return [
        *(stretch for path in clear for stretch in _whole(path, "clear")),
        *(stretch for path in videos for stretch in _whole(path, "unlabelled")),
    ]


def _whole(path: Path, label: Literal["clear", "unlabelled"]) -> list[Stretch]:
    if existing(path).suffix.lower() != ".json":
        found = sources_under(path) or [path]
        return [Stretch(open_source(each, FRAME_FOLDER_RATE_HZ), label, group=str(each)) for each in found]
    images = read_labels(path).sound().images
    if label == "clear" and (boxed := [image for image in images if len(image.xyxy)]):
        raise HaustraError(
            f"{path}: {boxed[0].path.name} has a polyp. Give this file as --videos, not --clear."
        )
    return [
        Stretch(
            ImageFiles(run[0].path.parent, [image.path for image in run], FRAME_FOLDER_RATE_HZ),
            label,
            group=run[0].group or str(run[0].path.parent),
        )
        for run in sequences(images)
    ]
