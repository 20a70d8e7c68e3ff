"""Text files with a box on each line: YOLO, Roboflow's lists, LDPolypVideo, PolypGen and SUN."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from haustra.errors import FileError
from haustra.labels.annotations import Box, ImageAnnotation, NotLabelsError, around, from_centre
from haustra.labels.formats.numbers import is_number, number
from haustra.labels.types import MERGED_CLASS
from haustra.storage.files import read_text

LISTED_IMAGE = re.compile(r'"?(.+\.(?:jpe?g|png))(?: (.*))?', re.IGNORECASE)
LISTED_CELL = re.compile(r'[^\s,;"]+')
SUN_FILE = re.compile(r".*(/annotation_txt/[^/]+|/case\d+\.txt)")
LARGEST_FRACTION = 2.0  # A YOLO box may overhang, but a larger number is in pixels.

Names = Mapping[int | str, str]


@dataclass(frozen=True)
class TextLine:
    file: Path
    place: str
    words: list[str]

    def error(self, problem: str, remedy: str) -> FileError:
        return FileError(self.file, problem, remedy, self.place)

    def numbers(self, words: list[str]) -> list[float]:
        return [number(word, self.file, place=self.place) for word in words]

    def box(self, words: list[str], name: str = MERGED_CLASS, polyp_id: str = "") -> Box:
        if len(words) != 4:
            raise self.error(f"it has {len(words)} coordinates.", "Give left, top, right and bottom.")
        return Box(self.numbers(words), name, polyp_id, place=self.place)

    def class_name(self, index: float, names: Names) -> str:
        if index < 0 or not index.is_integer() or (names and int(index) not in names):
            raise self.error(f"there is no class {index:g}.", "Number the classes from 0, and name each.")
        return names.get(int(index), str(int(index)))

    def outline(self, fractions: list[float]) -> list[float]:
        """Of YOLO's box or polygon."""
        if len(fractions) < 4 or len(fractions) % 2:
            remedy = "Give a class and four for a box, or pairs for a polygon. Labels have no score."
            raise self.error(f"it has {len(self.words)} numbers.", remedy)
        if abs(largest := max(fractions, key=abs)) > LARGEST_FRACTION:
            raise self.error(f"{largest:g} is in pixels.", "Divide by the image's width and height.")
        return from_centre(*fractions) if len(fractions) == 4 else around(fractions)


def text_lines(path: Path) -> list[TextLine]:
    """All but empty lines and comments."""
    return [
        TextLine(path, f"line {line}", words)
        for line, text in enumerate(read_text(path).splitlines(), start=1)
        if (words := text.strip("\x1a").split()) and not words[0].startswith("#")
    ]


def read_lines(path: Path, class_names: Callable[[Path], Names]) -> list[ImageAnnotation]:
    """An empty file says that its image is polyp-free."""
    if not (lines := text_lines(path)):
        return [ImageAnnotation(path, (path.stem,))]
    first = lines[0].words
    if LISTED_IMAGE.fullmatch(" ".join(first)) and any(
        is_number(line.words[-1].rpartition(",")[2]) for line in lines
    ):
        return _listed(path, lines, class_names(path.parent))
    if len(first) == 1 and first[0].isdecimal():
        if lines[0].numbers(first) != [len(lines) - 1]:
            raise lines[0].error(
                f"it announces {first[0]} boxes, and {len(lines) - 1} follow.", "Correct the count."
            )
        return [_boxes(path, lines[1:], lambda line: line.box(line.words))]
    if len(first) > 1 and is_number(first[0]):
        names = class_names(path.parent)
        annotation = _boxes(path, lines, lambda line: _yolo(line, names))
        annotation.normalized, annotation.categories = True, names
        return [annotation]
    if len(first) == 5 and all(map(is_number, first[1:])):
        return [_boxes(path, lines, lambda line: line.box(line.words[1:], line.words[0]))]
    remedy = "Write the class, the centre's x and y, the width and the height, with spaces between."
    raise NotLabelsError(path, "this is not a box.", remedy, lines[0].place)


def _boxes(path: Path, lines: list[TextLine], read: Callable[[TextLine], Box]) -> ImageAnnotation:
    annotation = ImageAnnotation(path, (path.stem,))
    for line in lines:
        try:
            annotation.boxes.append(read(line))
        except FileError as error:
            annotation.errors += (error,)
    return annotation


def _yolo(line: TextLine, names: Names) -> Box:
    index, *fractions = line.numbers(line.words)
    return Box(line.outline(fractions), line.class_name(index, names), place=line.place)


def _listed(path: Path, lines: list[TextLine], names: Names) -> list[ImageAnnotation]:
    """`a.jpg x1,y1,x2,y2,class`. In SUN, class 1 marks a polyp-free frame; for Roboflow it is a class."""
    is_sun = bool(SUN_FILE.fullmatch(path.absolute().as_posix())) and not names
    is_known = is_sun or bool(names) or path.name.lower() == "_annotations.txt"
    annotations: dict[str, ImageAnnotation] = {}
    for line in lines:
        if not LISTED_CELL.search(text := " ".join(line.words)):
            continue
        found = LISTED_IMAGE.fullmatch(text)
        if not found or len(cells := LISTED_CELL.findall(found[2] or "")) % 5:
            raise line.error("this is not a box.", "Write the file, a space, and x1,y1,x2,y2,class.")
        # A case's folder may lie in any part of SUN.
        name = f"/{path.stem}/{found[1]}" if is_sun else found[1]
        boxes = annotations.setdefault(name, ImageAnnotation(path, (name,), categories=names)).boxes
        for at, index in enumerate(line.numbers(cells[4::5])):
            label = line.class_name(index, {0: MERGED_CLASS, 1: ""} if is_sun else names)
            if index == 1 and not is_known:
                raise line.error(
                    "class 1 marks a polyp-free frame in SUN's format, and is a class in Roboflow's.",
                    "For SUN, put the file in a folder annotation_txt. Otherwise add classes.txt beside it.",
                )
            if label:
                boxes.append(line.box(cells[5 * at : 5 * at + 4], label, path.stem * is_sun))
    return list(annotations.values())
