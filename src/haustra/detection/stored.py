"""Which of the results that `detect` wrote belongs to a video or to a folder of images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from haustra.detection.boxes import LOWEST_SCORE
from haustra.detection.summary import DETECTIONS, FORMAT, SUMMARY
from haustra.errors import FileError
from haustra.labels.predictions import Prediction, read_predictions
from haustra.storage.digests import frames_digest
from haustra.storage.formats import validated
from haustra.video.images import images_in, is_image, pages_in
from haustra.video.sources import Source

BOXES_A_FRAME_IN_0_1 = 20  # At most.
SAME_LENGTH = 0.02  # A header's duration may be out by this fraction, and a second.


@dataclass(frozen=True)
class _RunFacts:
    """The part of `findings.json` that says what was analysed."""

    name: str
    threshold: float
    frames: int
    duration_s: float = 0.0
    partial: bool = False
    origin: str = ""
    min_score: float | None = None
    stride: int = 1


@dataclass(frozen=True)
class StoredResult:
    folder: Path
    facts: _RunFacts

    @cached_property
    def predictions(self) -> list[Prediction]:
        return read_predictions(self.folder / DETECTIONS)

    def require_stride(self, stride: int) -> None:
        """Raise unless it has the boxes of one frame in `stride`."""
        if stride % self.facts.stride:
            problem = f"only one frame in {self.facts.stride} was analysed, and more are needed here."
            raise FileError(self.folder, problem, "Run detect again without --stride.")

    def is_named(self, name: str) -> bool:
        """`detect` numbers the results of inputs that have one name."""
        return name.casefold() in (own := self.facts.name.casefold(), re.sub(r"-\d+$", "", own))


def stored_results(path: Path) -> list[StoredResult]:
    """Those in a folder tree, or the one that `path` is the table of. Empty if `detect` did not write it."""
    summaries = (
        sorted(path.rglob(SUMMARY))
        if path.is_dir()
        else [path.with_name(SUMMARY)] * (path.name == DETECTIONS)
    )
    return [
        StoredResult(file.parent, validated(FORMAT.read_json(file), _RunFacts, file))
        for file in summaries
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path.parent).parts[1:])
    ]


def result_of_source(results: Sequence[StoredResult], source: Source, root: Path) -> StoredResult:
    if source.path.is_dir() or is_image(source.path):
        return result_of_images(results, source.path, root)
    slack_s = 1 + SAME_LENGTH * source.duration_s
    fitting = [
        each
        for each in results
        if each.is_named(source.path.stem) or each.is_named(source.path.name)
        if each.facts.partial
        or not source.duration_s
        or abs(each.facts.duration_s - source.duration_s) < slack_s
    ]
    return _the_one(_of_content(results, [source.path], fitting), source.path, root)


def result_of_images(results: Sequence[StoredResult], path: Path, root: Path) -> StoredResult:
    """`path` is a folder of images, or one image that `detect` was given alone."""
    files = images_in(path) if path.is_dir() else [path] * path.is_file()
    names = {"", *(file.name for file in files)}
    frames = len(pages_in(files))
    named = [each for each in results if each.is_named(path.resolve().name if path.is_dir() else path.stem)]
    fitting = [
        each
        for each in _of_content(results, files, named)
        if each.facts.frames in (frames, len(files)) or each.facts.partial or each.facts.stride > 1
        if each.facts.min_score is not None or names.issuperset(box.image for box in each.predictions)
    ]
    return _the_one(fitting, path, root)


def _of_content(
    results: Sequence[StoredResult], files: Sequence[Path], named: list[StoredResult]
) -> list[StoredResult]:
    """Release 0.1 stored no digest of the content, so its results are known only by name."""
    origin = frames_digest(files)
    same = [each for each in results if each.facts.origin == origin]
    return (
        [each for each in same if each in named]
        or same
        or [each for each in named if each.facts.min_score is None]
    )


def _the_one(fitting: Sequence[StoredResult], path: Path, root: Path) -> StoredResult:
    if not fitting:
        raise FileError(
            root,
            f"none of its results is for {path}, by name, length and content.",
            "Run detect on that, without --pseudonyms, and give its --out folder.",
        )
    if len(fitting) > 1:
        twins = " and ".join(str(each.folder) for each in fitting[:2])
        raise FileError(
            root, f"both {twins} may be the result for {path}.", "Give only one, or run detect again."
        )
    if fitting[0].facts.partial:
        remedy = "Run detect again on the whole of it."
        raise FileError(fitting[0].folder, f"not every frame of {path} was analysed.", remedy)
    return fitting[0]


def lowest_listed(results: Sequence[StoredResult]) -> float:
    """The score from which no box is missing. Release 0.1 did not store it, so there the boxes must tell."""
    lowest = max((each.facts.min_score or 0.0 for each in results), default=0.0)
    old = [each for each in results if each.facts.min_score is None]
    if all(len(each.predictions) == BOXES_A_FRAME_IN_0_1 * each.facts.frames for each in old):
        return lowest
    weakest = min((box.score for each in old for box in each.predictions), default=1.0)
    return max(lowest, LOWEST_SCORE if weakest < 1.2 * LOWEST_SCORE else weakest)
