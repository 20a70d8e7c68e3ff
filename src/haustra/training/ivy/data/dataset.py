"""From labels and footage to the pictures of one training run, and those held out to judge it."""

from collections.abc import Sequence
from dataclasses import dataclass

from haustra.errors import HaustraError
from haustra.labels.footage import Interval
from haustra.labels.splits import MORE_PATIENTS, split
from haustra.labels.types import Labels, refuse_fatal
from haustra.progress import log
from haustra.training.ivy.data.clips import draw_clips
from haustra.training.ivy.data.samples import Sample, TrainingSamples, still_samples


@dataclass(frozen=True)
class Dataset:
    data: TrainingSamples
    validation: list[Sample]
    class_names: tuple[str, ...]


def gather(
    stills: Labels, footage: Sequence[Interval], validation: Labels | None, side_px: int, seed: int
) -> Dataset:
    """Without `validation`, some stills and clear recordings are held out. A leak is refused."""
    parts = split(stills.images, footage, validation.images if validation else None, seed)
    refuse_fatal(parts.faults)
    if parts.lack:
        raise HaustraError(f"{parts.lack.capitalize()} {MORE_PATIENTS}")
    class_names = Labels((*parts.stills, *parts.validation)).class_names
    data = TrainingSamples(
        still_samples(parts.stills, class_names, side_px), *draw_clips(parts.footage, side_px)
    )
    frames = draw_clips(parts.validation_footage, side_px)[0]
    samples = still_samples(parts.validation, class_names, side_px)
    samples += frames[:: len(frames) // (2 * len(samples)) + 1]  # Too many would drown the polyps.
    log.info(
        "Training on %d stills, %d clear frames and %d triplets; judging on %d pictures.",
        *map(len, (data.stills, data.clear_frames, data.triplets, samples)),
    )
    return Dataset(data, samples, class_names)
