"""What an image's path tells: the public sets as downloaded, and folders named for patients."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

from haustra.labels.types import LabelledImage
from haustra.storage.files import number_order

# The last frame of each of CVC-ClinicDB's 29 sequences, from its README.
CLINICDB_ENDS = (
    *(25, 50, 67, 78, 103, 126, 151, 177, 199, 205, 227, 252, 277, 297, 317),
    *(342, 363, 383, 408, 428, 447, 466, 478, 503, 528, 546, 571, 591, 612),
)
CLINICDB = re.compile(r"clinic-?db[^/]*/(?:\w+/)?(?:original|images)/(\d{1,3})\.\w+$", re.IGNORECASE)
VIDEO_FOLDERS = {
    re.compile(r"/(\d{3})-(\d{3})_frames$"): (r"real-colon-\1-\2", r"real-colon-\1"),
    re.compile(r"/sundatabase_(positive|negative)_part\d/(case\d+)$"): (r"sun-\1-\2", "sun"),
    re.compile(r"/(?:images_|negativeOnly/)(seq\d+(?:_neg)?)$"): (r"\1", "polypgen"),
    re.compile(r"/(TrainValid|Test)/Images/(\d+)$"): (r"ldpolypvideo-\1-\2", "ldpolypvideo"),
    re.compile(r"/(train|val|test)2019/Image/(\d+)$"): (r"kumc-\1-\2", "kumc"),
}
"""A folder that holds one video's frames, with the names of its sequence and its centre."""
POLYPGEN_CENTRE = re.compile(r"/images_(C\d)$")
POLYP_FREE_FOLDER = re.compile(r"/(sundatabase_negative_part\d/case\d+|negativeOnly/seq\d+_neg)$")
PATIENT_FOLDER = re.compile(r"(?:patient|pat|pt|case|subject|p(?=\d\d))[ _-]?\d+", re.IGNORECASE)
EXPORTED = re.compile(r"(?:^|-)([0-9a-f]{16})-(?:\d+|[0-9a-f]{16})(?:\.jpg$|_jpg\.)")
"""An image from `haustra export` is named for its recording, which no other tool's labels would keep."""


def is_published_polyp_free(image_file: Path) -> bool:
    """SUN and PolypGen give their polyp-free video no label files."""
    return bool(POLYP_FREE_FOLDER.search(image_file.absolute().parent.as_posix()))


def patient_folder(folder: Path) -> str:
    """The name of this folder or the one above, if it is like `patient_12` or `P012`."""
    return next(filter(PATIENT_FOLDER.fullmatch, folder.absolute().parts[:-3:-1]), "")


def with_layout(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    """The images, with a patient or sequence from their path where their labels name neither."""
    folders: dict[Path, list[LabelledImage]] = {}
    for image in images:
        if not (image.group or image.sequence):
            folders.setdefault(image.path.parent, []).append(image)
    placed = {old: new for folder, some in folders.items() for old, new in _placed(folder.absolute(), some)}
    for image in chain(*folders.values()):
        if image not in placed and (found := EXPORTED.search(image.path.name)):
            placed[image] = replace(image, group=found[1])
    return [placed.get(image, image) for image in images]


def _placed(folder: Path, images: list[LabelledImage]) -> list[tuple[LabelledImage, LabelledImage]]:
    place = folder.as_posix()
    for pattern, names in VIDEO_FOLDERS.items():
        if found := pattern.search(place):
            video, centre = map(found.expand, names)
            images.sort(key=lambda image: number_order(image.path.name))
            return [
                (
                    image,
                    replace(image, group=video, sequence=video, frame=frame, centre=image.centre or centre),
                )
                for image, frame in zip(images, _frame_numbers(images), strict=True)
            ]
    if found := POLYPGEN_CENTRE.search(place):
        return [(image, replace(image, centre=image.centre or f"polypgen-{found[1]}")) for image in images]
    if patient := patient_folder(folder):
        return [(image, replace(image, group=patient)) for image in images]
    return [
        (image, replace(image, group=f"clinicdb-{bisect_left(CLINICDB_ENDS, int(found[1])) + 1}"))
        for image in images
        if (found := CLINICDB.search(f"{place}/{image.path.name}"))
    ]


def _frame_numbers(images: Sequence[LabelledImage]) -> Sequence[int]:
    """The number that ends each name, so that gaps stay gaps; or a count, where those numbers start again."""
    ends = [re.search(r"(\d+)(?:\.0)?$", image.path.stem) for image in images]
    numbers = [int(end[1]) for end in ends if end]
    return numbers if all(ends) and all(a < b for a, b in pairwise(numbers)) else range(len(images))
