"""The data options that `check`, `train` and `ablate` share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from haustra.labels.footage import Interval, survey_footage
from haustra.labels.read import read_labels
from haustra.labels.types import Fault, Labels, joined, refuse_fatal
from haustra.storage.files import StrPath, existing, listed

if TYPE_CHECKING:
    from haustra.training.ivy.data.dataset import Dataset
    from haustra.training.ivy.recipes import Recipe

Paths = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class TrainingData:
    """Where the data for `check`, `train` and `ablate` lies.

    Attributes:
        stills: Labelled stills, in any label format.
        clear: Video that is polyp-free throughout.
        videos: Video for TCR only, except where `intervals` says that it is clear.
        intervals: A time sheet.
        validation: Labels to judge by. Without them, some of the rest is held out.
        images: Where the images lie, if not beside their labels.
        keep_classes: Whether to tell the kinds of polyp apart. By default they are one class.
        polyp_classes: The classes that are polyps. By default their names tell.
    """

    stills: Paths
    clear: Paths = ()
    videos: Paths = ()
    intervals: StrPath | None = None
    validation: Paths = ()
    images: StrPath | None = None
    keep_classes: bool = False
    polyp_classes: Sequence[str] = ()

    def judged_by(self, tests: Paths) -> "TrainingData":
        """The same data, validated on `tests` if there are any, so that nothing else is held out."""
        return replace(self, validation=tests) if tests else self

    def survey_labels(self, paths: Paths) -> Labels:
        # As they are, with their classes and their faults.
        images = existing(self.images) if self.images else None
        return joined([read_labels(path, images, self.polyp_classes) for path in listed(paths)])

    def survey_footage(self) -> tuple[list[Interval], list[Fault]]:
        sheet = existing(self.intervals) if self.intervals else None
        return survey_footage(listed(self.clear), listed(self.videos), sheet)

    def labels(self, paths: Paths) -> Labels:
        labels = self.survey_labels(paths).sound()
        return labels if self.keep_classes else labels.merged()

    def gather(self, recipe: "Recipe", seed: int) -> "Dataset":
        from haustra.training.ivy.data.dataset import gather

        stills, validation = (
            self.labels(self.stills),
            self.labels(self.validation) if self.validation else None,
        )
        footage, faults = self.survey_footage()
        refuse_fatal(faults)
        return gather(stills, footage, validation, recipe.stored_px, seed)
