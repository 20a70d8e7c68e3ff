"""Another system's boxes as its file lists them, before they are matched to images or frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import FiniteFloat

from haustra.errors import FileError
from haustra.labels.annotations import from_corner
from haustra.labels.formats.class_names import LISTS
from haustra.labels.formats.coco import id_order
from haustra.labels.formats.lines import TextLine, text_lines
from haustra.labels.formats.schema import Id, Schema, checked
from haustra.labels.formats.table import BoxTable
from haustra.progress import log
from haustra.storage.files import existing, number_order
from haustra.storage.formats import read_json
from haustra.storage.tables import Row

COLUMNS = {"time_s": ("time", "timestamp", "seconds"), "video": ("recording", "sequence", "video_name")}


@dataclass(frozen=True, slots=True)
class Prediction:
    """One box. Of the fields that say where it lies, each format fills a few."""

    file: Path
    place: str
    xyxy: list[float]
    score: float
    label: str = ""
    class_index: int | None = None
    """Into the model's own classes, from 0."""
    category_id: int | str | None = None
    normalized: bool = False
    image: str = ""
    image_id: int | str | None = None
    video: str = ""
    frame: int | None = None
    time_s: float | None = None

    def error(self, problem: str, remedy: str) -> FileError:
        return FileError(self.file, problem, remedy, self.place)


class _CocoResult(Schema):
    image_id: Id
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    score: FiniteFloat
    category_id: Id | None = None
    file_name: str = ""


def read_predictions(path: Path) -> list[Prediction]:
    """From a table, COCO results, Ultralytics' `predictions.json`, or what its `save_txt` writes."""
    if existing(path).is_dir() or path.suffix.lower() == ".txt":
        predictions = _from_text_files(path)
    else:
        predictions = list(_from_json(path) if path.suffix.lower() == ".json" else _from_table(path))
    for each in predictions:
        if each.xyxy[2] < each.xyxy[0] or each.xyxy[3] < each.xyxy[1]:
            raise each.error("the box ends before it starts.", "x2 and y2 are its far corner, not its size.")
    return predictions


def _from_json(path: Path) -> Iterator[Prediction]:
    content = read_json(path)
    listed = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(listed, list):
        raise FileError(
            path, "this JSON lists no detections.", "Give COCO results: image_id, bbox and score."
        )
    results = enumerate(checked(list[_CocoResult], listed, path))
    for number, each in sorted(results, key=lambda pair: id_order(pair[1].category_id)):
        yield Prediction(
            path,
            f"result {number}",
            from_corner(*each.bbox),
            each.score,
            category_id=each.category_id,
            image=each.file_name,
            image_id=each.image_id,
        )


def _from_table(path: Path) -> Iterator[Prediction]:
    table = BoxTable.read(path, COLUMNS)
    if table.rows and "score" not in table.rows[0].cells:
        raise FileError(path, "no column for score.", "Add one, with numbers from 0 to 1.")
    for row in table.rows:
        if not (xyxy := table.box(row)):
            continue
        if not 0 <= (score := row.number("score")) <= 1:
            raise row.error(f"score is {score:g}.", "Write a number from 0 to 1, or add a percent sign.")
        label = row.text("class") or row.text("class_id")
        yield Prediction(
            path,
            row.place,
            xyxy,
            score,
            label,
            int(label[:9]) if label.isdecimal() else None,
            normalized=table.normalized,
            image=row.text("image") or row.text("image_id"),
            video=row.text("video"),
            frame=_frame(row),
            time_s=row.number("time_s") if row.text("time_s") else None,
        )


def _frame(row: Row) -> int | None:
    if not row.text("frame"):
        return None
    if (frame := row.number("frame")) < 0 or not frame.is_integer():
        raise row.error(f"frame is {frame:g}.", "Count the frames from 0.")
    return int(frame)


def _from_text_files(path: Path) -> list[Prediction]:
    files = [file for file in path.rglob("*.txt") if file.name[0] != "." and file.name not in LISTS]
    if path.is_dir() and not files:
        remedy = (
            "Give a file of detections, a folder that detect wrote, or one that Ultralytics' save_txt wrote."
        )
        raise FileError(path, "the folder holds no detections.", remedy)
    lines = [line for file in sorted(files, key=number_order) or [path] for line in text_lines(file)]
    # A tracker adds its id to each line. Scores are seldom whole numbers, and ids always are.
    tracked = all(line.words[-1].isdecimal() for line in lines) and any(
        len(line.words) in (6, 7) for line in lines
    )
    predictions = [_from_line(line, path, tracked) for line in lines]
    if lines and all(each.score == 1 for each in predictions):
        log.warning(
            "%s has no scores, so all its boxes rank alike. Ultralytics adds them with save_conf.", path
        )
    return predictions


def _from_line(line: TextLine, root: Path, tracked: bool) -> Prediction:
    index, *numbers = line.numbers(line.words[: -1 if tracked and len(line.words) > 5 else None])
    score = numbers.pop() if len(numbers) % 2 else 1.0
    if not 0 <= score <= 1:
        raise line.error(f"the score is {score:g}.", "Write the class, the box, and a score from 0 to 1.")
    name = line.file.relative_to(root if root.is_dir() else root.parent).with_suffix("").as_posix()
    label = line.class_name(index, {})
    return Prediction(
        line.file, line.place, line.outline(numbers), score, label, int(label), None, True, name
    )
