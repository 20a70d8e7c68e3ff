"""Text files with a box on each line: YOLO, LDPolypVideo, PolypGen and SUN."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from haustra.errors import HaustraError
from haustra.labels.annotations import Box, ImageAnnotation, NotLabelsError, around, from_centre
from haustra.labels.formats.numbers import NUMBER, number
from haustra.storage.files import read_text

SUN_LINE = re.compile(r'"?(.+\.(?:jpe?g|png)) (.+)', re.IGNORECASE)
SUN_CELL = re.compile(r'[^\s,;"]+')
LARGEST_FRACTION = 2.0  # A YOLO box may overhang, but a larger number is in pixels.

Lines = list[tuple[str, list[str]]]
"""Each line's place, and its words."""


def read_lines(path: Path, class_names: Callable[[Path], Mapping[int, str]]) -> list[ImageAnnotation]:
    """An empty file says that its image is polyp-free."""
    lines = [
        (f"{path}, line {line}", words)
        for line, text in enumerate(read_text(path).splitlines(), start=1)
        if (words := text.strip("\x1a").split()) and not words[0].startswith("#")
    ]
    if not lines:
        return [ImageAnnotation(path, (path.stem,))]
    first = lines[0][1]
    if SUN_LINE.fullmatch(" ".join(first)):
        return _sun(path, lines)
    if len(first) == 1 and first[0].isdecimal():
        return [ImageAnnotation(path, (path.stem,), _counted(lines))]
    if len(first) > 1 and NUMBER.fullmatch(first[0]):
        names = class_names(path.parent)
        return [ImageAnnotation(path, (path.stem,), [_yolo(*line, names) for line in lines], normalized=True)]
    if len(first) == 5 and all(map(NUMBER.fullmatch, first[1:])):
        return [
            ImageAnnotation(
                path, (path.stem,), [Box(_pixels(where, rest), name) for where, (name, *rest) in lines]
            )
        ]
    raise NotLabelsError(
        f"{lines[0][0]}: this is not a box. Write the class, the centre's x and y, the width and the height, "
        "with spaces between."
    )


def _pixels(where: str, words: list[str]) -> list[float]:
    if len(words) != 4:
        raise HaustraError(f"{where}: it has {len(words)} coordinates. Give left, top, right and bottom.")
    return [number(word, where) for word in words]


def _counted(lines: Lines) -> list[Box]:
    """LDPolypVideo: the number of boxes, and then their corners."""
    (where, (count,)), *rest = lines
    if number(count, where) != len(rest):
        raise HaustraError(f"{where}: it announces {count} boxes, and {len(rest)} follow. Correct the count.")
    return [Box(_pixels(*line)) for line in rest]


def _sun(path: Path, lines: Lines) -> list[ImageAnnotation]:
    """One file a case, whose folder may lie in any part of the set. Class 1 marks a polyp-free frame."""
    annotations: dict[str, ImageAnnotation] = {}
    for where, words in lines:
        if not SUN_CELL.search(line := " ".join(words)):
            continue
        found = SUN_LINE.fullmatch(line)
        cells = SUN_CELL.findall(found[2]) if found else []
        classes = {number(cell, where, "the class") for cell in cells[4::5]}
        if not found or len(cells) % 5 or classes not in ({0}, {1}, {0, 1}):
            raise HaustraError(f"{where}: this is not a box. Write the file, a space, and x1,y1,x2,y2,class.")
        annotations.setdefault(found[1], ImageAnnotation(path, (f"/{path.stem}/{found[1]}",))).boxes.extend(
            Box(_pixels(where, cells[at : at + 4]), polyp_id=path.stem)
            for at in range(0, len(cells), 5)
            if not number(cells[at + 4], where)
        )
    return list(annotations.values())


def _yolo(where: str, words: list[str], names: Mapping[int, str]) -> Box:
    index, *fractions = (number(word, where) for word in words)
    if len(fractions) < 4 or len(fractions) % 2:
        raise HaustraError(
            f"{where}: it has {len(words)} numbers. Give a class and four for a box, or pairs for a polygon, "
            "and no score."
        )
    if max(fractions) > LARGEST_FRACTION:
        raise HaustraError(
            f"{where}: {max(fractions):g} is in pixels. Divide by the image's width and height."
        )
    if index < 0 or not index.is_integer() or (names and int(index) not in names):
        raise HaustraError(f"{where}: there is no class {index:g}. Number the classes from 0, and name each.")
    corners = from_centre(*fractions) if len(fractions) == 4 else around(fractions)
    return Box(corners, names.get(int(index), str(int(index))))
