"""The file that a name means, though it was written on another computer or with another extension."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from haustra.video.images import IMAGE_SUFFIXES
from haustra.video.sources import VIDEO_SUFFIXES

IMAGE_WORDS = "jpegimages|images?|imgs?|frames?|originals?|pictures?"
MASK_WORDS = "masks?|gts?|ground[ _-]?truths?|segmentationclass"
LABEL_WORDS = "labels?|annotations?(?:_txt)?|bbox(?:es)?"
KNOWN_SUFFIXES = {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".dcm", ".dicom"}
DEEPEST = 8  # Folders above these tell nothing more.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")  # Label Studio puts it before each file's name.

Key = tuple[str, ...]


def word(words: str) -> re.Pattern[str]:
    """Matches one of the words as a whole part of a folder's name."""
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])", re.IGNORECASE)


_ROLE = word(f"{IMAGE_WORDS}|{MASK_WORDS}|{LABEL_WORDS}")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


@lru_cache(maxsize=4096)
def _folder_key(name: str) -> str:
    """`images_C1` and `masks_C1` are one place, and `images` alone is none."""
    return _ROLE.sub("", _folded(name)).strip("_-. ")


def _key(path: str) -> Key:
    *folders, name = re.split(r"[\\/]", path)
    stem, dot, suffix = name.rpartition(".")
    name = stem if (dot + suffix).lower() in KNOWN_SUFFIXES else name
    return (*filter(None, map(_folder_key, folders)), _folded(name))


def _series(folder: str) -> str:
    """What `case1` and `case2`, or `train` and `test`, have in common."""
    return re.sub(r"\d+|train|valid|val|test", "#", folder)


def base_name(name: str) -> str:
    return PureWindowsPath(name).name


class Finder:
    """Files by the ends of their paths."""

    def __init__(self, files: Iterable[Path], chosen: Path | None = None) -> None:
        """`chosen` is the files' folder if the user named it, so that its own name is no matter."""
        self._chosen = chosen
        self._ends: dict[Key, list[Path]] = {}
        self._folders: set[Key] = set()
        for file in files:
            key = _key(str(file.absolute()))
            self._folders.add(key[:-1])
            for start in range(max(len(key) - DEEPEST, 0), len(key)):
                self._ends.setdefault(key[start:], []).append(file)

    def names(self) -> Iterator[str]:
        return (key[0] for key in self._ends if len(key) == 1)

    def find(self, name: str, near: Path | None = None) -> list[Path]:
        """Files whose paths end most like `name`, written in the folder `near`. Two mean it is ambiguous."""
        key = _key(f"{near.absolute()}/{name}" if near and not PureWindowsPath(name).root else name)
        if (key[-1],) not in self._ends:
            key = (*key[:-1], _folded(unquote(UPLOAD_PREFIX.sub("", key[-1]))))
        for start in range(len(key)):
            if files := self._ends.get(key[start:]):
                break
        else:  # Sets are often merged by putting the set's name before each file's.
            return self._ends.get(key[-1].rpartition("_")[::2], [])[:2]
        fitting = list(islice((file for file in files if self._fits(file, key, start)), len(KNOWN_SUFFIXES)))
        # Files of one name in one folder are told apart by their extensions.
        exact = [file for file in fitting if _folded(file.name) == _folded(base_name(name))]
        return exact if len(exact) == 1 and len({file.parent for file in fitting}) == 1 else fitting[:2]

    def _fits(self, file: Path, key: Key, start: int) -> bool:
        """Whether a file whose path ends as `key` does from `start` on may be the one meant."""
        if not start:
            return True
        if key[:-1] in self._folders:  # The image's own folder is known, so a namesake elsewhere is another.
            return _key(str(file.absolute()))[: len(key) - 1] == key[:-1]
        own = _key(str(file.relative_to(self._chosen) if self._chosen else file.absolute()))[
            : start - len(key)
        ]
        # `case3/1.jpg` is not `case5/1.jpg`, though no other file is called `1.jpg`.
        return not own or _series(key[start - 1]) != _series(own[-1])
