"""What a set of labels and footage amounts to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from haustra.labels.footage import Interval
from haustra.labels.patients import patient_key
from haustra.labels.types import LabelledImage


@dataclass(frozen=True)
class DatasetSummary:
    """The counts on one side of a split."""

    groups: int
    """Patients, or recordings where the patient is unknown."""
    images: int
    ungrouped_images: int
    clear_images: int
    boxes: dict[str, int]
    """By class."""
    videos: int
    minutes: dict[str, float]
    """Of video, by label."""

    @classmethod
    def of(cls, images: Sequence[LabelledImage], footage: Sequence[Interval]) -> "DatasetSummary":
        groups = {image.group or image.sequence for image in images} | {
            interval.group for interval in footage
        }
        return cls(
            groups=len(set(map(patient_key, groups)) - {""}),
            images=len(images),
            ungrouped_images=sum(not (image.group or image.sequence) for image in images),
            clear_images=sum(not image.classes for image in images),
            boxes=dict(Counter(name for image in images for name in image.classes)),
            videos=len({id(interval.source) for interval in footage}),
            minutes={
                label: sum(interval.duration_s for interval in footage if interval.label == label) / 60
                for label in ("clear", "polyp", "unlabelled")
            },
        )
