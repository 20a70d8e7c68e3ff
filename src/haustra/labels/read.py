"""Labels from a file or a folder tree, in whichever format they are."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np

from haustra.errors import HaustraError
from haustra.labels.annotations import ImageAnnotation, NotLabelsError, fitted
from haustra.labels.finder import Finder, base_name
from haustra.labels.formats.class_names import class_names
from haustra.labels.formats.lines import read_lines
from haustra.labels.formats.masks import BKAI_CLASSES, mask_names, read_mask
from haustra.labels.formats.table import read_box_table
from haustra.labels.layouts import is_published_polyp_free, with_layout
from haustra.labels.tree import TABLE_SUFFIXES, Tree, image_root, walk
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
    """Every usable image, and every fault found on the way. `images` is where else to look for images."""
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
        """Each image's label file, and what came of it."""

    @cached_property
    def image_files(self) -> list[list[Path]]:
        """Those that lie with the labels, and those in `images`.

        Listed only when needed, as a label file that gives true paths may lie at the top of an archive.
        """
        root = image_root(self.folder)
        own = self.tree.image_files or ([] if self.images and root == self.folder else walk(root).image_files)
        return [own, walk(self.images).image_files if self.images else []]

    @cached_property
    def finders(self) -> list[Finder]:
        return [Finder(self.image_files[0]), Finder(self.image_files[1], self.images)]

    def labels(self) -> Labels:
        files = self.tree.label_files
        if self.tree.masks:  # Kvasir-SEG's and PolypGen's own boxes include their masks' specks.
            files = [file for file in files if not MADE_FROM_MASKS.search(file.absolute().as_posix())]
        with progress("Reading labels", len(files) + len(self.tree.masks)) as advance:
            for file in (*files, *self.tree.masks):
                for annotation in self._annotations(file):
                    self._add(annotation)
                advance(1)
        for image_file in self._unlabelled():
            if is_published_polyp_free(image_file):
                self._keep(ImageAnnotation(image_file, ()), image_file)
            else:
                remedy = "Label it, or give it an empty label file if it is polyp-free."
                self.faults.append(
                    Fault(image_file, "it has no label, so it is left out.", remedy, fatal=False)
                )
        results = [result for _, result in self.found.values()]
        faults = [result for result in results if isinstance(result, Fault)] + self.faults
        if not results and not any(fault.fatal for fault in faults):
            remedy = f"Give {FORMATS}. If the images lie elsewhere, name their folder with --images."
            faults.insert(0, Fault(self.path, "no image with a label was found.", remedy))
        usable = with_layout([result for result in results if isinstance(result, LabelledImage)])
        labels = Labels(tuple(usable), tuple(dict.fromkeys(faults)))
        return labels.merged() if self._is_unnamed(labels.class_names) else labels

    def _is_unnamed(self, classes: tuple[str, ...]) -> bool:
        """Whether the only class is a number, or the colour that the masks happen to be painted in."""
        is_colour = bool(self.tree.masks) and not BKAI.search(str(self.path.absolute()))
        return len(classes) == 1 and (classes[0] == "0" or (is_colour and classes[0] in BKAI_CLASSES))

    def _annotations(self, file: Path) -> list[ImageAnnotation]:
        try:
            return self._parsed(file)
        except (HaustraError, OSError) as error:
            image_files = self._images_named(mask_names(file)[0], file) if self.path.is_dir() else []
            is_other = self.path.is_dir() and isinstance(error, NotLabelsError) and not image_files
            fault = Fault.of(file, error, fatal=not is_other)
            if not (is_other and COMPANIONS.match(file.name)):
                self.faults.append(fault)
            for image_file in image_files:
                self.found.setdefault(image_file, (file, fault))
            return []

    def _parsed(self, file: Path) -> list[ImageAnnotation]:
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

    def _parsed_xml(self, file: Path) -> list[ImageAnnotation]:
        from haustra.labels.formats import cvat, markup, voc

        root = markup.read_xml(file)
        if root.tag == "annotation":
            return voc.read_voc(file, root)
        if root.tag == "annotations":
            return cvat.read_cvat(
                file, root, lambda: Finder(walk(self.images or file.parent).image_files).names()
            )
        raise NotLabelsError(f"{file}: this XML is neither Pascal VOC nor CVAT. Export it as one of them.")

    def _add(self, annotation: ImageAnnotation) -> None:
        annotation.boxes = [replace(box, name=self._spelling(box.name)) for box in annotation.boxes]
        image_files = next(
            filter(None, (self._images_named(name, annotation.file) for name in annotation.names)), []
        )
        name = base_name(annotation.names[0])
        if len(image_files) == 1:
            self._keep(annotation, image_files[0])
        elif image_files:
            problem = f"{name} could be {' or '.join(map(short_path, image_files))}."
            self.faults.append(Fault(annotation.file, problem, "Name the right folder with --images."))
        else:
            remedy = "Name the images' folder with --images, or remove the label."
            self.faults.append(
                Fault(annotation.file, f"the image {name} was not found.", remedy, fatal=False)
            )

    def _spelling(self, name: str) -> str:
        """As the class was first written: `Adenoma` is `adenoma`, and `1.0` is `1`."""
        name = re.sub(r"\.0*$", "", normalize("NFKC", name))
        return self.spellings.setdefault(name.casefold(), name)

    def _images_named(self, name: str, file: Path) -> list[Path]:
        for folder in filter(None, (file.parent, self.images)):
            try:
                if (folder / name).is_file() and folder / name != file:
                    return [folder / name]
            except OSError:  # The name is too long for this system, or leads through a closed folder.
                continue
        own, elsewhere = (finder.find(name, file.parent) for finder in self.finders)
        return own if len(own) == 1 else elsewhere or own

    def _keep(self, annotation: ImageAnnotation, image_file: Path) -> None:
        if image_file not in self.found:
            self.found[image_file] = annotation.file, fitted(annotation, image_file)
            return
        (file, first), second = self.found[image_file], fitted(annotation, image_file)
        if isinstance(first, Fault) or isinstance(second, Fault):
            self.faults += [second] if isinstance(second, Fault) else []
        elif first.xyxy.shape != second.xyxy.shape or not _agree(first, second):
            problem = f"it and {short_path(file)} give different boxes for {image_file.name}."
            # Masks often lie beside the boxes that were made from them and then corrected.
            is_mask = is_image(annotation.file) and not is_image(file)
            problem += " The mask is not used." * is_mask
            self.faults.append(
                Fault(annotation.file, problem, "Keep one set of labels for an image.", not is_mask)
            )

    def _unlabelled(self) -> Iterator[Path]:
        """In the tree, and beside labelled images. One label file may well list only part of a folder."""
        if self.path.is_dir():
            folders = {image_file.parent for image_file in self.found}
            near = (
                image_file
                for image_files in self.image_files
                for image_file in image_files
                if image_file.parent in folders
            )
            yield from [
                image_file
                for image_file in dict.fromkeys([*self.tree.image_files, *near])
                if image_file not in self.found
            ]


def _agree(first: LabelledImage, second: LabelledImage) -> bool:
    """As two exports of the same boxes do."""
    return np.allclose(np.sort(first.xyxy, axis=0), np.sort(second.xyxy, axis=0), atol=2)
