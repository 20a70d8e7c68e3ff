"""Another system's detections, matched to labelled images or to the frames of a video."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from haustra.detection.boxes import NOTHING, Detections
from haustra.detection.frame_lookup import by_input, frame_keys
from haustra.detection.image_lookup import (
    Matching,
    images_by_id,
    images_by_name,
    in_image_pixels,
    likelier_matching,
    with_class_indices,
)
from haustra.detection.stored import StoredResult, result_of_images, result_of_source, stored_results
from haustra.errors import FileError
from haustra.labels.classes import CHOOSE, kind_of, predicted_kinds
from haustra.labels.predictions import Prediction, read_predictions
from haustra.labels.types import MERGED_CLASS, LabelledImage, Labels
from haustra.progress import log
from haustra.storage.files import StrPath, existing
from haustra.video.images import images_in, pages_in
from haustra.video.picture import Frame
from haustra.video.sources import Source

UNSTATED_THRESHOLD = 0.5


@dataclass(frozen=True)
class ExternalDetector:
    """Call it with any frame of its source, in any order, for that frame's boxes in pixels."""

    boxes: Mapping[int | str, list[Prediction]]
    """By the frame's image file if it has one, and else by its index."""
    class_names: list[str]
    threshold: float
    """The one that `detect` ran with, or 0.5 for another system."""
    stride: int = 1
    """It has the boxes of one frame in this many."""

    def __call__(self, frame: Frame) -> Detections:
        listed = self.boxes.get(frame.file) or self.boxes.get(frame.index, [])
        return _detections(listed, frame.picture.size, self.class_names)


def external_detector(path: StrPath, source: Source, inputs: Sequence[Path] = ()) -> ExternalDetector:
    """Take one source's boxes from a file, in place of a model.

    Args:
        path: A table with `time_s`, `frame` or `file`, COCO results, Ultralytics' `predictions.json` or
            `save_txt` folder, or a folder that `detect` wrote.
        source: An open video, still or folder of images. A video is read through once to match times.
        inputs: Every video, still and folder that the file may speak of. By default only `source`.

    Raises:
        HaustraError: The file is malformed, or a row fits no input or no frame.
    """
    return ExternalDetections(existing(path)).for_source(source, inputs)


class ExternalDetections:
    """A file or folder of detections. Keep one to match it to many sources, as it is read only once."""

    def __init__(self, path: Path, polyp_classes: Collection[str] = ()) -> None:
        self.path, self._polyp_classes = path, polyp_classes
        self._results = stored_results(path)
        self._predictions = [] if self._results else read_predictions(path)
        self._by_inputs: dict[tuple[Path, ...], dict[Path, list[Prediction]]] = {}
        self.used: list[StoredResult] = []
        """The results of `detect` that have been matched so far."""

    def for_source(
        self, source: Source, inputs: Sequence[Path] = (), stride: int | None = 1
    ) -> ExternalDetector:
        """As `external_detector`. The boxes of one frame in `stride` are needed; with None, any will do."""
        threshold, own_stride = UNSTATED_THRESHOLD, 1
        paths = tuple(dict.fromkeys(map(Path.absolute, (*inputs, source.path))))
        if self._results:
            self.used.append(result := result_of_source(self._results, source, self.path))
            threshold, own_stride = result.facts.threshold, result.facts.stride
            result.require_stride(stride or own_stride)
            own = [replace(each, time_s=None) for each in result.predictions]
        else:
            if paths not in self._by_inputs:
                self._by_inputs[paths] = by_input(self._predictions, paths)
            own = self._by_inputs[paths][source.path.absolute()]
        own = self._polyps(own)
        boxes: dict[int | str, list[Prediction]] = defaultdict(list)
        for key, each in zip(frame_keys(own, source), own, strict=True):
            boxes[key].append(each)
        return ExternalDetector(
            dict(boxes), sorted({each.label for each in own}) or [MERGED_CLASS], threshold, own_stride
        )

    def for_images(self, labels: Labels, match: Matching | None = None) -> list[Detections]:
        """Each labelled image's boxes. One that the file does not mention has none.

        Raises:
            HaustraError: A box fits no image or several, or `detect` did not see an image.
        """
        images, listed = labels.images, self._predictions
        if self._results:
            return self._stored_for(images)
        is_json = any(each.image_id is not None for each in listed)
        if is_json and (match or likelier_matching(listed, images)) == "id":
            numbers = images_by_id(listed, images)
            listed = [in_image_pixels(each, images[at]) for each, at in zip(listed, numbers, strict=True)]
        else:
            numbers, listed = (
                images_by_name(listed, images),
                with_class_indices(listed, len(labels.categories)),
            )
        own: list[list[Prediction]] = [[] for _ in images]
        for each, at, name in zip(
            listed, numbers, self._polyp_names(listed, labels.categories, True), strict=True
        ):
            own[at] += [each] * bool(name)
        return [_detections(each, image.size) for each, image in zip(own, images, strict=True)]

    def _stored_for(self, images: Sequence[LabelledImage]) -> list[Detections]:
        by_path: dict[Path, dict[str, list[Prediction]]] = {}
        lone, found = {each.facts.name for each in self._results if each.facts.frames == 1}, []
        for image in images:
            path = image.path if image.path.stem in lone else image.path.parent
            if path not in by_path:
                self.used.append(result := result_of_images(self._results, path, self.path))
                result.require_stride(1)
                by_path[path] = defaultdict(list)
                pages = pages_in(images_in(path) if path.is_dir() else [path])
                names = [file.name * (not page) for file, page in pages]  # Labels are for a first page.
                is_numbered = result.facts.min_score is not None and result.facts.frames == len(names)
                for each in self._polyps(result.predictions):  # Its own names may be pseudonyms.
                    name = names[each.frame or 0] if is_numbered else each.image or image.path.name
                    by_path[path][name].append(each)
            found.append(_detections(by_path[path][image.path.name], image.size))
        return found

    def _polyps(self, listed: list[Prediction]) -> list[Prediction]:
        names = self._polyp_names(listed, {}, must_know=False)
        return [replace(each, label=name) for each, name in zip(listed, names, strict=True) if name]

    def _polyp_names(
        self, listed: list[Prediction], categories: Mapping[int | str, str], must_know: bool
    ) -> list[str]:
        """Each box's class, or nothing if that is no polyp. Numbered classes take the labels' names."""
        numbered = dict(enumerate(categories.values()))
        names = [_class_name(each, categories, numbered) for each in listed]
        counts = Counter(names)
        kinds = predicted_kinds(counts, self._polyp_classes, categories.values())
        if must_know and set(kinds.values()) == {"other"}:
            raise FileError(
                self.path,
                f"none of its classes ({', '.join(kinds)}) is a polyp.",
                "Name or number them as the labels do.",
            )
        for name, kind in kinds.items():
            if kind == "unclear" and must_know:
                raise FileError(self.path, f"the class {name!r} may or may not be a polyp.", CHOOSE)
            if kind == "other":
                log.warning(
                    "%s: the class %r, on %d of the boxes, is left out, as no polyp.",
                    self.path,
                    name,
                    counts[name],
                )
        sole = MERGED_CLASS if len(counts) == 1 and kind_of(names[0]) == "unclear" else ""
        return ["" if kinds[name] == "other" else sole or name for name in names]


def _class_name(box: Prediction, categories: Mapping[int | str, str], numbered: Mapping[int, str]) -> str:
    if box.class_index is not None:
        return numbered.get(box.class_index, str(box.class_index))
    return box.label or (
        MERGED_CLASS if box.category_id is None else categories.get(box.category_id, str(box.category_id))
    )


def _detections(
    listed: Sequence[Prediction], size: tuple[int, int], class_names: Sequence[str] = ()
) -> Detections:
    if not (listed := sorted(listed, key=lambda each: -each.score)):
        return NOTHING
    return Detections(
        np.array([np.multiply(each.xyxy, size * 2 if each.normalized else 1.0) for each in listed]),
        np.array([each.score for each in listed]),
        np.array([class_names.index(each.label) if class_names else 0 for each in listed], np.int64),
    )
