"""What is being judged: a model, or detections that something else made."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from haustra.detection.boxes import LOWEST_SCORE, Detections
from haustra.detection.detector import Detector, Sighting
from haustra.detection.external import VideoDetections, read_for_images
from haustra.errors import HaustraError
from haustra.labels.footage import FRAME_FOLDER_RATE_HZ
from haustra.labels.types import LabelledImage, sequences
from haustra.progress import progress
from haustra.video.images import read_image
from haustra.video.picture import Frame, RgbPicture
from haustra.video.sources import Source

EXTERNAL_THRESHOLD = 0.5


def as_frames(images: Iterable[LabelledImage]) -> Iterator[Frame]:
    for index, image in enumerate(images):
        yield Frame(index, index / FRAME_FOLDER_RATE_HZ, RgbPicture(read_image(image.path)))


class Predictor(Protocol):
    threshold: float

    def on_images(self, images: Sequence[LabelledImage]) -> list[Detections]: ...

    def on_videos(self, sources: Sequence[Source]) -> Iterator[Iterable[Sighting]]: ...


class ModelPredictor:
    """Runs the same code as `detect`."""

    def __init__(self, model: Path | None, device: str) -> None:
        self._detector = Detector(model, device)
        self.threshold = self._detector.threshold

    def on_images(self, images: Sequence[LabelledImage]) -> list[Detections]:
        stills = [image for image in images if not image.sequence]
        runs = sequences(image for image in images if image.sequence)
        found = {}
        with progress("Detecting", len(images)) as advance:
            for run in (stills, *runs):
                sightings = self._detector.scan(as_frames(run), run is not stills, LOWEST_SCORE)
                for image, sighting in zip(run, sightings, strict=True):
                    found[image] = sighting.boxes
                    advance(1)
        return [found[image] for image in images]

    def on_videos(self, sources: Sequence[Source]) -> Iterator[Iterable[Sighting]]:
        with progress("Detecting", sum(source.frame_count for source in sources)) as advance:

            def counted(source: Source) -> Iterator[Sighting]:
                for sighting in self._detector.scan(source.frames(), True, 5 * LOWEST_SCORE):
                    advance(1)
                    yield sighting
                if source.damage:
                    raise HaustraError(f"{source.path}: {source.damage} Its figures would be wrong.")

            yield from map(counted, sources)


class ExternalPredictor:
    threshold = EXTERNAL_THRESHOLD

    def __init__(self, path: Path) -> None:
        self._path = path

    def on_images(self, images: Sequence[LabelledImage]) -> list[Detections]:
        return read_for_images(self._path, images)

    def on_videos(self, sources: Sequence[Source]) -> Iterator[Iterable[Sighting]]:
        detections = VideoDetections(self._path)
        detections.check_names(sources)
        return map(detections.replay, sources)
