"""Which folder each input's result goes to, and whether it is there already."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path

from haustra.detection.summary import SUMMARY, Summary
from haustra.errors import HaustraError
from haustra.storage.files import SCRATCH
from haustra.video.images import images_in
from haustra.workflows.archive.job import RESULT_FILES, Job, Options
from haustra.workflows.archive.pseudonyms import pseudonyms_for

SAMPLED_BYTES = 65_536  # From each end of a video: hashing all of an archive would take hours.
INDEX, ALL_FINDINGS = "index.html", "findings.csv"


def stored_summaries(out: Path) -> dict[str, Summary]:
    """By folder name."""
    found = {}
    for path in out.glob(f"*/{SUMMARY}"):
        with suppress(HaustraError):
            found[path.parent.name] = Summary.read(path.parent)
    return found


def plan_jobs(
    inputs: Sequence[Path], out: Path, stored: dict[str, Summary], options: Options, key: Path | None
) -> list[Job]:
    stills = {
        path: images_in(path) if path.is_dir() and os.access(path, os.R_OK) else [path] for path in inputs
    }
    pseudonyms = (
        pseudonyms_for([*inputs, *(file for files in stills.values() for file in files)], key) if key else {}
    )
    owners = {summary.origin: name for name, summary in stored.items()}
    taken = {name.casefold() for name in (*stored, INDEX, ALL_FINDINGS)}
    settings = repr((version("haustra"), options.model_digest, options.device, options.fps, options.settings))
    jobs, numbers = [], dict[str, Iterator[int]]()
    for path in inputs:
        origin = _digest(os.fsencode(pseudonyms.get(path) or path.resolve()))
        name = owners.get(origin, "")
        stem = pseudonyms.get(path) or _stem(path)
        while not name:
            number = next(numbers.setdefault(stem, count(1)))
            name = stem if number == 1 else f"{stem}-{number}"
            if name.casefold() in taken or _holds_other_files(out / name):
                name = ""
        taken.add(name.casefold())
        aliases = {file.name: pseudonyms[file] for file in stills[path]} if key else {}
        fingerprint = _digest(f"{settings}{origin}{_content(path, stills[path])}".encode())
        jobs.append(Job(str(path), str(out / name), options, origin, fingerprint, aliases))
    return jobs


def _stem(path: Path) -> str:
    """A DICOM file's name is often a dotted number, of which no part is a suffix."""
    name = path.resolve().name if path.is_dir() else path.name if path.suffix[1:].isdigit() else path.stem
    return os.fsencode(name).decode(errors="replace").lstrip(".") or "input"


def _holds_other_files(folder: Path) -> bool:
    if not folder.is_dir():
        return folder.exists()
    return any(
        child.name not in RESULT_FILES and not child.name.startswith(SCRATCH) for child in folder.iterdir()
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _content(path: Path, files: Sequence[Path]) -> str:
    """Changes when the input does. One that cannot be read is left to fail as a job."""
    with suppress(OSError):
        stamps = ascii([(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files])
        if not path.is_file():
            return stamps
        with path.open("rb") as file:
            start = file.read(SAMPLED_BYTES)
            file.seek(max(path.stat().st_size - SAMPLED_BYTES, 0))
            return stamps + _digest(start + file.read())
    return ""
