"""Another system's detections: COCO results, a CSV file, or a folder that `detect` wrote."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from haustra.detection.boxes import NOTHING, Detections
from haustra.detection.detector import Sighting
from haustra.detection.summary import DETECTIONS
from haustra.errors import HaustraError
from haustra.labels.types import LabelledImage
from haustra.storage.files import existing
from haustra.storage.formats import read_json
from haustra.storage.tables import Columns, Row, read_table
from haustra.video.field import NO_FIELD
from haustra.video.picture import Frame
from haustra.video.sources import Source

BOX_COLUMNS = {
    "x1": ("xmin", "left"),
    "y1": ("ymin", "top"),
    "x2": ("xmax", "right"),
    "y2": ("ymax", "bottom"),
    "score": ("confidence", "conf"),
}


def _detections(rows: Sequence[Sequence[float]]) -> Detections:
    table = np.array(sorted(rows, key=lambda row: -row[4]), float).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4], np.zeros(len(table), np.int64))


def _box(row: Row) -> list[float]:
    box = [row.number(column) for column in BOX_COLUMNS]
    if box[2] < box[0] or box[3] < box[1]:
        raise row.error("the box ends before it starts. x2 and y2 are its far corner, not its size.")
    return box


def _rows(path: Path, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    tables = sorted(path.rglob(DETECTIONS)) if existing(path).is_dir() else [path]
    if not tables:
        raise HaustraError(f"{path}: the folder holds no {DETECTIONS}.")
    return (row for table in tables for row in read_table(table, {**required, **BOX_COLUMNS}, optional))


def _endings(name: str) -> list[tuple[str, ...]]:
    """A path's last parts, longest first, without case or suffix."""
    path = PurePosixPath(name.replace("\\", "/").casefold())
    parts = (*path.parent.parts, path.stem)
    return [parts[start:] for start in range(len(parts))]


def read_for_images(path: Path, images: Sequence[LabelledImage]) -> list[Detections]:
    """Each image's boxes. One that the file does not mention has none."""
    found: list[list[list[float]]] = [[] for _ in images]
    if path.suffix.lower() == ".json":
        number_of = {image.image_id: number for number, image in enumerate(images)}
        results = read_json(path)
        try:
            for result in results["annotations"] if isinstance(results, dict) else results:
                if (number := number_of.get(str(result["image_id"]))) is None:
                    raise HaustraError(f"{path}: the labels have no image with id {result['image_id']}.")
                x, y, width, height = map(float, result["bbox"])
                found[number].append([x, y, x + width, y + height, float(result["score"])])
        except (KeyError, TypeError, ValueError):
            raise HaustraError(
                f"{path}: expected COCO results, each with image_id, bbox and score."
            ) from None
        return [_detections(rows) for rows in found]
    numbers = defaultdict(list)
    for number, image in enumerate(images):
        for ending in _endings(image.path.as_posix()):
            numbers[ending].append(number)
    for row in _rows(path, {"file": ("file_name", "image", "path")}):
        # `detect` names its folder after the images' folder, which tells seq1/0.jpg from seq2/0.jpg.
        endings = _endings(f"{row.path.parent.name}/{row.text('file')}")
        matching = next((numbers[ending] for ending in endings if ending in numbers), [])
        if len(matching) > 1:
            raise row.error(f"{len(matching)} labelled images are named {row.text('file')}. Add its folder.")
        for number in matching:
            found[number].append(_box(row))
        if not matching and not path.is_dir():
            raise row.error(f"no labelled image is named {row.text('file')!r}.")
    return [_detections(rows) for rows in found]


class VideoDetections:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._boxes: dict[str, dict[float, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        self._known = (
            {table.parent.name.casefold() for table in path.rglob(DETECTIONS)} if path.is_dir() else None
        )
        for row in _rows(path, {"time_s": ("time",)}, {"video": ("recording",)}):
            name = (
                _endings(row.text("video"))[-1][0] if row.text("video") else row.path.parent.name.casefold()
            )
            self._boxes[name][row.number("time_s")].append(_box(row))

    def check_names(self, sources: Sequence[Source]) -> None:
        names = [source.path.stem.casefold() for source in sources]
        if len(set(names)) < len(names):
            raise HaustraError("Two of the videos have one name, so their detections cannot be told apart.")
        if self._known is not None and (missing := set(names) - self._known):
            raise HaustraError(f"{self._path}: it has no {DETECTIONS} for {min(missing)}.")
        if self._known is None and (unknown := set(self._boxes) - set(names)):
            raise HaustraError(
                f"{self._path}: {min(unknown)} is no labelled video. Name each in a video column."
            )

    def replay(self, source: Source) -> Iterator[Sighting]:
        """A sighting for each of the video's frame periods, with the boxes nearest in time."""
        by_frame: dict[int, list[list[float]]] = defaultdict(list)
        for time_s, rows in self._boxes[source.path.stem.casefold()].items():
            by_frame[round(time_s * source.rate_hz)] += rows
        picture = next(source.frames()).picture  # The tracker asks only for its size.
        for index in range(round(source.duration_s * source.rate_hz)):
            boxes = _detections(by_frame[index]) if index in by_frame else NOTHING
            yield Sighting(Frame(index, index / source.rate_hz, picture), NO_FIELD, boxes, True)
