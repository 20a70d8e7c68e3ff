"""Short names for content, which stay the same when a file is moved, renamed or touched."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

WHOLE_BYTES = 2**24  # A larger file is sampled: reading all of an archive of video would take days.
SAMPLES, SAMPLE_BYTES = 16, 2**18


def digest(*parts: object) -> str:
    """Of bytes, and of values whose `repr` is stable."""
    found = hashlib.sha256()
    for part in parts:
        found.update(hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return found.hexdigest()[:16]


def file_digest(path: Path) -> str:
    """Of a file's content. Over 16 MB, of its size and of 4 MB spread evenly from its start to its end."""
    size = path.stat().st_size
    if size <= WHOLE_BYTES:
        return digest(path.read_bytes())
    samples = []
    with path.open("rb") as file:
        for number in range(SAMPLES):
            file.seek((size - SAMPLE_BYTES) * number // (SAMPLES - 1))
            samples.append(file.read(SAMPLE_BYTES))
    return digest(size, *samples)


def content_digest(paths: Iterable[Path]) -> str:
    """Of the files, in any order and under any names. A folder stands for the files directly in it."""
    files = (file for path in paths for file in (path.iterdir() if path.is_dir() else [path]))
    return digest(sorted(file_digest(file) for file in files if file.is_file() and file.name[0] != "."))


def frames_digest(files: Sequence[Path]) -> str:
    """Of a video, or of images in their order, under any names. What cannot be read is left to fail later."""
    digests = []
    for file in files:
        with suppress(OSError):
            digests.append(file_digest(file) if file.is_file() else "")
    return digest(digests)
