"""From labels and footage to the pictures of one training run, and those held out to judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from haustra.errors import HaustraError
from haustra.labels.footage import Stretch
from haustra.labels.splits import held_out
from haustra.labels.types import Labels, joined
from haustra.progress import log
from haustra.training.ivy.clips import draw_clips
from haustra.training.ivy.samples import Sample, TrainingSet, still_samples

HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Material:
    data: TrainingSet
    validation: list[Sample]
    class_names: tuple[str, ...]


def gather(
    stills: Labels, footage: Sequence[Stretch], validation: Labels | None, side_px: int, seed: int
) -> Material:
    """Without `validation`, some patients' stills and some clear recordings are held out."""
    images, stretches, clear_held = stills.images, list(footage), []
    if validation is None:
        held = held_out([image.group for image in images], HELD_OUT_SHARE, seed)
        validation, images = Labels(tuple(compress(images, held))), tuple(compress(images, ~held))
        clear = [stretch.group for stretch in footage if stretch.label == "clear"]
        groups = set(compress(clear, held_out(clear, HELD_OUT_SHARE, seed)))
        groups = (groups - {image.group for image in images}) | {image.group for image in validation.images}
        clear_held = [s for s in footage if s.group in groups and s.label == "clear"]
        stretches = [stretch for stretch in footage if stretch.group not in groups]
    for name, some in (("training", images), ("validation", validation.images)):
        if not any(len(image.xyxy) for image in some):
            raise HaustraError(f"The {name} stills hold no polyp. Give boxed stills of several patients.")
    class_names = joined([stills, validation]).class_names
    data = TrainingSet(still_samples(images, class_names, side_px), *draw_clips(stretches, side_px))
    frames = draw_clips(clear_held, side_px)[0]
    samples = still_samples(validation.images, class_names, side_px)
    samples += frames[:: len(frames) // (2 * len(samples)) + 1]  # Too many would drown the polyps.
    log.info(
        "Training on %d stills, %d clear frames and %d triplets; judging on %d pictures.",
        *map(len, (data.stills, data.clear_frames, data.triplets, samples)),
    )
    return Material(data, samples, class_names)
