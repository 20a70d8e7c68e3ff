"""Writes that leave the old result or the new one, whole; and the one way to read text."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from haustra.errors import FileError, HaustraError
from haustra.storage import limits

StrPath = str | os.PathLike[str]
SCRATCH = ".unfinished-"


def existing(path: StrPath) -> Path:
    path = Path(path)
    if not path.exists():
        raise HaustraError(f"{path}: no such file or folder. Check the path.")
    return path


def listed(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 with its mark, or what Windows writes in Western Europe or China."""
    from charset_normalizer import from_bytes

    limits.TEXT_BYTES.check(existing(path).stat().st_size, path)
    # The smallest sample leaves the choice to what decodes. Judged by language, short UTF-8 is often garbled.
    encodings = ["utf_8", "utf_16", "gb2312", "cp1252"]
    found = from_bytes(path.read_bytes(), steps=1, chunk_size=1, threshold=1, cp_isolation=encodings).best()
    if found is None or "\0" in str(found):
        raise FileError(path, "this is not a text file.", "Save it as UTF-8 text.")
    return str(found)


def number_order(name: object) -> list[str | int]:
    """A sort key that puts `2` before `10`."""
    parts = re.split(r"([0-9]{1,99})", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder on the same disk as `folder`, so that a rename out of it is atomic."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as name:
        yield Path(name)


def commit(draft: Path, path: Path) -> None:
    """Move a finished file into place, so that a power cut leaves the old one or the new one."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` only if the block ends without an error."""
    with _scratch(path.parent) as scratch:
        yield scratch / path.name
        commit(scratch / path.name, path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
