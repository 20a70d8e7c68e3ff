"""Labels from a file or a folder tree, in whichever format they are."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from haustra.errors import HaustraError
from haustra.labels.annotations import ImageAnnotation, NotLabelsError, fitted
from haustra.labels.classes import CHOOSE, kinds_of, spelling
from haustra.labels.finder import Finder
from haustra.labels.formats.class_names import class_names
from haustra.labels.formats.masks import BKAI_CLASSES, mask_names
from haustra.labels.formats.recognition import FORMATS, read_label_file
from haustra.labels.layouts import is_published_polyp_free, with_layout
from haustra.labels.tree import Tree, image_root, walk
from haustra.labels.types import MERGED_CLASS, Fault, LabelledImage, Labels
from haustra.progress import progress
from haustra.storage.files import existing
from haustra.video.images import is_image

COMPANIONS = re.compile(
    r"_?(readme|licen[sc]e|classes|labelmap|notes|train|val|valid|trainval|test|(video|lesion)_info)\b",
    re.IGNORECASE,
)
MADE_FROM_MASKS = re.compile(r"/(kavsir_bboxes\.json|bbox_(C|seq)\d+/[^/]+|masks_seq\d+/[^/]+\.txt)$")
OTHER_COCO_TASKS = re.compile(r"(captions|labels|person_keypoints|stuff|panoptic|image_info)_.+\.json")
BKAI = re.compile("bkai|neopolyp", re.IGNORECASE)


def read_labels(
    path: Path, images: Path | None = None, polyp_classes: Collection[str] = (), *, need_images: bool = True
) -> Labels:
    """Read a labelled set, and match each label to its image.

    Args:
        path: A label file in any format, or a folder tree of them.
        images: Where else to look for the images.
        polyp_classes: The classes that are polyps. By default their names tell.
        need_images: If false, an image of a COCO file is kept without its file, if its size is stated.

    Returns:
        Every usable image, and every fault found on the way. `Labels.sound` raises if one is fatal.

    Raises:
        HaustraError: `path` or `images` does not exist.
    """
    return _Reading(existing(path), images and existing(images), need_images).labels(polyp_classes)


class _Reading:
    def __init__(self, path: Path, images: Path | None, need_images: bool) -> None:
        self.path, self.images, self.need_images = path, images, need_images
        self.folder = path if path.is_dir() else path.parent
        self.tree = walk(path) if path.is_dir() else Tree(label_files=[path])
        self.class_names = cache(class_names)
        self.faults: list[Fault] = []
        self.found: dict[Path, tuple[Path, LabelledImage | None]] = {}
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

    def labels(self, polyp_classes: Collection[str]) -> Labels:
        files = [*self.tree.label_files, *self.tree.masks]
        if self.tree.masks:  # Kvasir-SEG's and PolypGen's own boxes include their masks' specks.
            files = [file for file in files if not MADE_FROM_MASKS.search(file.absolute().as_posix())]
        if any(file.name.startswith("instances_") for file in files):
            files = [file for file in files if not OTHER_COCO_TASKS.fullmatch(file.name)]
        annotations: list[ImageAnnotation] = []
        with progress("Reading labels", len(files)) as advance:
            for file in files:
                annotations += self._annotations(file)
                advance(1)
        self._keep_polyps(annotations, polyp_classes)
        for annotation in [each for each in annotations if not self._add(each, each.names[:1])]:
            self._add_by_other_name(annotation)
        for image_file in self._unlabelled():
            if is_published_polyp_free(image_file):
                self._keep(ImageAnnotation(image_file, ()), image_file)
            else:
                remedy = "Label it, or give it an empty label file if it is polyp-free."
                self.faults.append(
                    Fault(image_file, "it has no label, so it is left out.", remedy, fatal=False)
                )
        if not self.found and not any(fault.fatal for fault in self.faults):
            remedy = f"Give {FORMATS}. If the images lie elsewhere, name their folder with --images."
            self.faults.insert(0, Fault(self.path, "no image with a label was found.", remedy))
        labels = Labels(
            tuple(with_layout([image for _, image in self.found.values() if image])),
            tuple(dict.fromkeys(self.faults)),
            next((each.categories for each in annotations if each.categories), {}),
            tuple(dict.fromkeys(each.file for each in annotations)),
        )
        return labels.merged() if self._is_unnamed(labels.class_names) else labels

    def _is_unnamed(self, classes: tuple[str, ...]) -> bool:
        """Whether the only class is a number, or the colour that the masks happen to be painted in."""
        is_colour = bool(self.tree.masks) and not BKAI.search(str(self.path.absolute()))
        return len(classes) == 1 and (classes[0].isdecimal() or (is_colour and classes[0] in BKAI_CLASSES))

    def _annotations(self, file: Path) -> list[ImageAnnotation]:
        try:
            return read_label_file(file, self.class_names, self.images)
        except (HaustraError, OSError) as error:
            image_files = self._images_named(mask_names(file)[0], file) if self.path.is_dir() else []
            is_other = self.path.is_dir() and isinstance(error, NotLabelsError) and not image_files
            if not (is_other and COMPANIONS.match(file.name)):
                self.faults.append(Fault.of(file, error, fatal=not is_other))
            for image_file in image_files:
                self.found.setdefault(image_file, (file, None))
            return []

    def _keep_polyps(self, annotations: list[ImageAnnotation], chosen: Collection[str]) -> None:
        """Spell each class as it was first written, and drop the boxes of those that are no polyps."""
        first = {"": MERGED_CLASS, MERGED_CLASS: MERGED_CLASS}
        written = Counter(box.name for each in annotations for box in each.boxes)
        names = {name: first.setdefault(spelling(name), re.sub(r"\.0*$", "", name)) for name in written}
        kinds = kinds_of(dict.fromkeys(names.values()), chosen)
        for name, kind in kinds.items():
            count = sum(count for each, count in written.items() if names[each] == name)
            if kind != "polyp":
                verdict = "is left out, as no polyp" if kind == "other" else "may or may not be a polyp"
                problem = f"the class {name!r}, on {count:,} of the boxes, {verdict}."
                self.faults.append(Fault(self.path, problem, CHOOSE, fatal=kind == "unclear"))
        declared = {name for each in annotations[:1] for name in (each.categories or {}).values()}
        if set(kinds.values()) == {"other"} and "polyp" not in kinds_of({*kinds, *declared}, chosen).values():
            problem = (
                f"none of its classes ({', '.join(kinds)}) is a polyp, so it does not say where polyps are."
            )
            self.faults.append(Fault(self.path, problem, CHOOSE))
        for each in annotations:
            boxes = (replace(box, name=names[box.name]) for box in each.boxes)
            each.boxes = [box for box in boxes if kinds[box.name] != "other"]

    def _add(self, annotation: ImageAnnotation, names: tuple[str, ...]) -> bool:
        """Whether one of the names led to an image."""
        self.faults += [Fault.of(annotation.file, error) for error in annotation.errors]
        image_files = next(filter(None, (self._images_named(name, annotation.file) for name in names)), [])
        if len(image_files) == 1:
            self._keep(annotation, image_files[0])
        elif image_files:
            problem = f"{_shortened(names[0])} could be {' or '.join(map(str, image_files))}."
            self.faults.append(Fault(annotation.file, problem, "Name the right folder with --images."))
        return bool(image_files or not names)

    def _add_by_other_name(self, annotation: ImageAnnotation) -> None:
        """The name inside a label file may be stale, so it never takes an image that has its own label."""
        name, file = annotation.names[0], annotation.file
        free = [
            each for each in annotation.names[1:] if not self.found.keys() & self._images_named(each, file)
        ]
        if free and self._add(annotation, tuple(free)):
            return
        if not self.need_images and annotation.size and annotation.coco_id is not None:
            self._keep(annotation, file.parent / name.replace("\\", "/"), is_there=False)
        elif annotation.boxes or not COMPANIONS.fullmatch(file.stem):  # An empty `val.txt` lists no images.
            remedy = "Name the images' folder with --images, or remove the label."
            self.faults.append(
                Fault(file, f"the image {_shortened(name)} was not found.", remedy, fatal=False)
            )

    def _images_named(self, name: str, file: Path) -> list[Path]:
        for folder in filter(None, (file.parent, self.images)):
            try:
                if (folder / name).is_file() and folder / name != file:
                    return [folder / name]
            except OSError:  # The name is too long for this system, or leads through a closed folder.
                continue
        own, elsewhere = (finder.find(name, file.parent) for finder in self.finders)
        return own if len(own) == 1 else elsewhere or own

    def _keep(self, annotation: ImageAnnotation, image_file: Path, is_there: bool = True) -> None:
        result = [] if annotation.errors else fitted(annotation, image_file, is_there)
        image = None if isinstance(result, list) else result
        self.faults += result if isinstance(result, list) else []
        file, first = self.found.setdefault(image_file, (annotation.file, image))
        if first and image and first is not image and not _agree(first, image):
            # Masks often lie beside the boxes that were made from them and then corrected.
            is_mask = is_image(annotation.file) and not is_image(file)
            problem = (
                f"it and {file} give different boxes for {image_file}." + " The mask is not used." * is_mask
            )
            self.faults.append(
                Fault(annotation.file, problem, "Keep one set of labels for an image.", not is_mask)
            )

    def _unlabelled(self) -> Iterator[Path]:
        """In the tree, and beside labelled images. One label file may well list only part of a folder."""
        if self.path.is_dir():
            folders = {image_file.parent for image_file in self.found}
            near = (file for files in self.image_files for file in files if file.parent in folders)
            yield from [
                file for file in dict.fromkeys([*self.tree.image_files, *near]) if file not in self.found
            ]


def _shortened(name: str) -> str:
    """Without the way to it on another computer, which may hold the name of a home folder."""
    path = PureWindowsPath(name)
    return "/".join(path.parts[1:][-2:]) if path.root else name


def _agree(first: LabelledImage, second: LabelledImage) -> bool:
    """As two exports of the same boxes do."""
    ours, theirs = np.sort(first.xyxy, axis=0), np.sort(second.xyxy, axis=0)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=2)
