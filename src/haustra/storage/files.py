"""Writes that leave the old result or the new one, whole; and the one way to read text."""

import os
import re
import shutil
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
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder on the same disk as `folder`, so that a rename out of it is atomic."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as name:
        yield Path(name)


def sweep(folder: Path) -> None:
    """Remove the drafts that a killed run left in `folder`."""
    for scratch in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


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


@contextmanager
def replacing_files(folder: Path, outdated: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block ends without an error, what it holds moves into `folder`.

    Names in `outdated` that were not written again are removed then. The user's own files stay.
    The first of them moves last, so it can stand for the whole.
    """
    was_there = folder.exists()
    try:
        with _scratch(folder) as scratch:
            yield scratch
            written = sorted(scratch.iterdir(), key=lambda draft: draft.name in outdated[:1])
            for name in set(outdated) - {draft.name for draft in written}:
                _remove(folder / name)
            for draft in written:
                if draft.is_dir():
                    _remove(folder / draft.name)
                    draft.replace(folder / draft.name)
                else:
                    commit(draft, folder / draft.name)
    finally:
        if not was_there and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
