"""The images, masks and label files in a folder tree."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from haustra.labels.finder import IMAGE_WORDS, LABEL_WORDS, MASK_WORDS, word
from haustra.storage.files import number_order
from haustra.storage.tables import SPREADSHEET_SUFFIXES
from haustra.video.images import is_dicom, is_image

TABLE_SUFFIXES = (".csv", ".tsv", *SPREADSHEET_SUFFIXES)
LABEL_SUFFIXES = (".json", ".xml", ".txt", *TABLE_SUFFIXES)
MASK_ENDING = re.compile(r"[_-](mask|gt|seg|segmentation)$", re.IGNORECASE)
# Hidden folders; PolypGen's second copy of its images, and those with the boxes painted in; VOC's lists of
# images, and its second copy of its masks.
SKIPPED = re.compile(
    r"[.~].*|__MACOSX|DICOMDIR|imagesAll_positive|bbox_image(_\w+)?|ImageSets|SegmentationObject"
)
_MASKS, _IMAGES = word(MASK_WORDS), word(IMAGE_WORDS)
_ONLY_LABELS = word(f"{LABEL_WORDS}|{MASK_WORDS}")


@dataclass(frozen=True)
class Tree:
    """Each list is in number order."""

    image_files: list[Path] = field(default_factory=list)
    masks: list[Path] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)


def walk(root: Path) -> Tree:
    tree, seen = Tree(), set()
    for place, folders, names in os.walk(root, followlinks=True):
        folder = Path(place)
        if (real := folder.resolve()) in seen:  # A link may lead back up.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted((name for name in folders if not SKIPPED.fullmatch(name)), key=number_order)
        holds_masks = _holds_masks(folder, root)
        for name in sorted((name for name in names if not SKIPPED.fullmatch(name)), key=number_order):
            file = folder / name
            if file.suffix.lower() in LABEL_SUFFIXES:
                tree.label_files.append(file)
            elif is_image(file):
                (tree.masks if holds_masks or MASK_ENDING.search(file.stem) else tree.image_files).append(
                    file
                )
            elif is_dicom(file):
                tree.image_files.append(file)
    return tree


def _holds_masks(folder: Path, root: Path) -> bool:
    """The innermost folder that is named for masks or for images decides."""
    for name in reversed(folder.relative_to(root).parts):
        if _MASKS.search(name) or _IMAGES.search(name):
            return bool(_MASKS.search(name))
    return any(_MASKS.match(name) for name in root.absolute().parts[-1:]) or bool(
        _MASKS.fullmatch(root.absolute().parent.name)
    )


def image_root(folder: Path) -> Path:
    """Where the images of the labels in `folder` lie: above it, if it is `labels` or `labels/train`."""
    for each in (folder.resolve(), folder.resolve().parent):
        if _ONLY_LABELS.search(each.name) and any(
            _IMAGES.search(other.name) or _ONLY_LABELS.fullmatch(each.name) for other in each.parent.iterdir()
        ):
            return each.parent
    return folder
