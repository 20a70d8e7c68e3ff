"""Labels from a file or a folder tree, in whichever format they are."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np

from haustra.errors import HaustraError
from haustra.labels.entries import Entry, NotLabelsError, fitted
from haustra.labels.finder import Finder, base_name
from haustra.labels.formats.class_names import class_names
from haustra.labels.formats.lines import read_lines
from haustra.labels.formats.masks import BKAI_CLASSES, mask_names, read_mask
from haustra.labels.formats.table import read_box_table
from haustra.labels.layouts import is_published_polyp_free, with_layout
from haustra.labels.tree import TABLE_SUFFIXES, Tree, picture_root, walk
from haustra.labels.types import MERGED_CLASS, Fault, LabelledImage, Labels, short_path
from haustra.progress import progress
from haustra.storage.files import existing
from haustra.video.images import is_image

COMPANIONS = re.compile(
    r"(readme|licen[sc]e|classes|labelmap|notes|train|val|valid|trainval|test|(video|lesion)_info)\b",
    re.IGNORECASE,
)
MADE_FROM_MASKS = re.compile(r"/(kavsir_bboxes\.json|bbox_(C|seq)\d+/[^/]+|masks_seq\d+/[^/]+\.txt)$")
BKAI = re.compile("bkai|neopolyp", re.IGNORECASE)
FORMATS = "COCO, Pascal VOC, YOLO, CVAT XML, a table of boxes, or `images` beside `masks`"


def read_labels(path: Path, images: Path | None = None) -> Labels:
    """Every usable image, and every fault found on the way. `images` is where else to look for pictures."""
    return _Reading(existing(path), images and existing(images)).labels()


class _Reading:
    def __init__(self, path: Path, images: Path | None) -> None:
        self.path, self.images = path, images
        self.folder = path if path.is_dir() else path.parent
        self.tree = walk(path) if path.is_dir() else Tree(label_files=[path])
        self.class_names = cache(class_names)
        self.spellings = {"": MERGED_CLASS, MERGED_CLASS: MERGED_CLASS}
        self.faults: list[Fault] = []
        self.found: dict[Path, tuple[Path, LabelledImage | Fault]] = {}
        """Each picture's label file, and what came of it."""

    @cached_property
    def pictures(self) -> list[list[Path]]:
        """Those that lie with the labels, and those in `images`.

        Listed only when needed, as a label file that gives true paths may lie at the top of an archive.
        """
        root = picture_root(self.folder)
        own = self.tree.pictures or ([] if self.images and root == self.folder else walk(root).pictures)
        return [own, walk(self.images).pictures if self.images else []]

    @cached_property
    def finders(self) -> list[Finder]:
        return [Finder(self.pictures[0]), Finder(self.pictures[1], self.images)]

    def labels(self) -> Labels:
        files = self.tree.label_files
        if self.tree.masks:  # Kvasir-SEG's and PolypGen's own boxes include their masks' specks.
            files = [file for file in files if not MADE_FROM_MASKS.search(file.absolute().as_posix())]
        with progress("Reading labels", len(files) + len(self.tree.masks)) as advance:
            for file in (*files, *self.tree.masks):
                for entry in self._entries(file):
                    self._add(entry)
                advance(1)
        for picture in self._unlabelled():
            if is_published_polyp_free(picture):
                self._keep(Entry(picture, ()), picture)
            else:
                remedy = "Label it, or give it an empty label file if it is polyp-free."
                self.faults.append(Fault(picture, "it has no label, so it is left out.", remedy, fatal=False))
        results = [result for _, result in self.found.values()]
        faults = [result for result in results if isinstance(result, Fault)] + self.faults
        if not results and not any(fault.fatal for fault in faults):
            remedy = f"Give {FORMATS}. If the pictures lie elsewhere, name their folder with --images."
            faults.insert(0, Fault(self.path, "no picture with a label was found.", remedy))
        usable = with_layout([result for result in results if isinstance(result, LabelledImage)])
        labels = Labels(tuple(usable), tuple(dict.fromkeys(faults)))
        return labels.merged() if self._is_unnamed(labels.class_names) else labels

    def _is_unnamed(self, classes: tuple[str, ...]) -> bool:
        """Whether the only class is a number, or the colour that the masks happen to be painted in."""
        is_colour = bool(self.tree.masks) and not BKAI.search(str(self.path.absolute()))
        return len(classes) == 1 and (classes[0] == "0" or (is_colour and classes[0] in BKAI_CLASSES))

    def _entries(self, file: Path) -> list[Entry]:
        try:
            return self._parsed(file)
        except (HaustraError, OSError) as error:
            pictures = self._pictures_named(mask_names(file)[0], file) if self.path.is_dir() else []
            is_other = self.path.is_dir() and isinstance(error, NotLabelsError) and not pictures
            fault = Fault.of(file, error, fatal=not is_other)
            if not (is_other and COMPANIONS.match(file.name)):
                self.faults.append(fault)
            for picture in pictures:
                self.found.setdefault(picture, (file, fault))
            return []

    def _parsed(self, file: Path) -> list[Entry]:
        suffix = file.suffix.lower()
        if suffix == ".json":
            from haustra.labels.formats.coco import read_json_labels

            return read_json_labels(file)
        if suffix == ".xml":
            return self._parsed_xml(file)
        if suffix == ".txt":
            return read_lines(file, self.class_names)
        if suffix in TABLE_SUFFIXES:
            return read_box_table(file)
        if is_image(file):
            return read_mask(file)
        raise HaustraError(f"{file}: this is not a label file. Give {FORMATS}, as a file or a folder.")

    def _parsed_xml(self, file: Path) -> list[Entry]:
        from haustra.labels.formats import cvat, markup, voc

        root = markup.read_xml(file)
        if root.tag == "annotation":
            return voc.read_voc(file, root)
        if root.tag == "annotations":
            return cvat.read_cvat(
                file, root, lambda: Finder(walk(self.images or file.parent).pictures).names()
            )
        raise NotLabelsError(f"{file}: this XML is neither Pascal VOC nor CVAT. Export it as one of them.")

    def _add(self, entry: Entry) -> None:
        entry.boxes = [replace(box, name=self._spelling(box.name)) for box in entry.boxes]
        pictures = next(filter(None, (self._pictures_named(name, entry.file) for name in entry.names)), [])
        name = base_name(entry.names[0])
        if len(pictures) == 1:
            self._keep(entry, pictures[0])
        elif pictures:
            problem = f"{name} could be {' or '.join(map(short_path, pictures))}."
            self.faults.append(Fault(entry.file, problem, "Name the right folder with --images."))
        else:
            remedy = "Name the pictures' folder with --images, or remove the label."
            self.faults.append(Fault(entry.file, f"the picture {name} was not found.", remedy, fatal=False))

    def _spelling(self, name: str) -> str:
        """As the class was first written: `Adenoma` is `adenoma`, and `1.0` is `1`."""
        name = re.sub(r"\.0*$", "", normalize("NFKC", name))
        return self.spellings.setdefault(name.casefold(), name)

    def _pictures_named(self, name: str, file: Path) -> list[Path]:
        for folder in filter(None, (file.parent, self.images)):
            try:
                if (folder / name).is_file() and folder / name != file:
                    return [folder / name]
            except OSError:  # The name is too long for this system, or leads through a closed folder.
                continue
        own, elsewhere = (finder.find(name, file.parent) for finder in self.finders)
        return own if len(own) == 1 else elsewhere or own

    def _keep(self, entry: Entry, picture: Path) -> None:
        if picture not in self.found:
            self.found[picture] = entry.file, fitted(entry, picture)
            return
        (file, first), second = self.found[picture], fitted(entry, picture)
        if isinstance(first, Fault) or isinstance(second, Fault):
            self.faults += [second] if isinstance(second, Fault) else []
        elif first.xyxy.shape != second.xyxy.shape or not _agree(first, second):
            problem = f"it and {short_path(file)} give different boxes for {picture.name}."
            # Masks often lie beside the boxes that were made from them and then corrected.
            is_mask = is_image(entry.file) and not is_image(file)
            problem += " The mask is not used." * is_mask
            self.faults.append(
                Fault(entry.file, problem, "Keep one set of labels for a picture.", not is_mask)
            )

    def _unlabelled(self) -> Iterator[Path]:
        """In the tree, and beside labelled pictures. One label file may well list only part of a folder."""
        if self.path.is_dir():
            folders = {picture.parent for picture in self.found}
            near = (
                picture for pictures in self.pictures for picture in pictures if picture.parent in folders
            )
            yield from [
                picture
                for picture in dict.fromkeys([*self.tree.pictures, *near])
                if picture not in self.found
            ]


def _agree(first: LabelledImage, second: LabelledImage) -> bool:
    """As two exports of the same boxes do."""
    return np.allclose(np.sort(first.xyxy, axis=0), np.sort(second.xyxy, axis=0), atol=2)
