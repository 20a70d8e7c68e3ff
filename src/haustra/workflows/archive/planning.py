"""Which folder each input's result goes to, and whether it is there already."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path

from haustra.detection.summary import SUMMARY, Summary
from haustra.errors import HaustraError
from haustra.procedure.record import EVENTS
from haustra.storage.digests import digest, frames_digest
from haustra.storage.files import number_order
from haustra.threads import cores, map_ahead
from haustra.video.images import images_in
from haustra.workflows.archive.index import ALL_FINDINGS, INDEX, PROCEDURES, RATES, index_page, last_reviewed
from haustra.workflows.archive.job import Job, Options, result_output
from haustra.workflows.archive.pseudonyms import pseudonyms_for


@dataclass(frozen=True)
class Input:
    """A file, a folder of images, or the folder of `parts` to join."""

    path: Path
    parts: tuple[Path, ...] = ()

    def files(self) -> Sequence[Path]:
        is_folder = self.path.is_dir() and os.access(self.path, os.R_OK)
        return self.parts or (images_in(self.path) if is_folder else [self.path])


def stored_summaries(out: Path) -> dict[str, Summary]:
    """By folder name."""
    found = {}
    for path in out.glob(f"*/{SUMMARY}"):
        with suppress(HaustraError):
            found[path.parent.name] = Summary.read(path.parent)
    return found


def plan_jobs(
    inputs: Sequence[Input], out: Path, stored: dict[str, Summary], options: Options, key: Path | None
) -> list[Job]:
    """An input keeps the folder that has its name and its content. Otherwise it gets a new one."""
    files, index = [each.files() for each in inputs], index_page(out).name
    pseudonyms = pseudonyms_for([*(each.path for each in inputs), *chain(*files)], key) if key else {}
    names_by_origin = defaultdict(list)
    for name in sorted(stored, key=number_order):
        names_by_origin[stored[name].origin].append(name)
    settings = (version("haustra"), options.fingerprint())
    taken, used = {name.casefold() for name in (*stored, INDEX, ALL_FINDINGS, PROCEDURES, RATES)}, set[str]()
    jobs, numbers = [], defaultdict[str, Iterator[int]](lambda: count(1))
    for each, its_files, origin in zip(inputs, files, map_ahead(frames_digest, files, cores()), strict=True):
        path = each.path
        stem, same = pseudonyms.get(path) or _stem(path), names_by_origin[origin]
        own = (name for name in same if name not in used and re.fullmatch(re.escape(stem) + r"(-\d+)*", name))
        names = chain(own, (stem if number == 1 else f"{stem}-{number}" for number in numbers[stem]))
        name = next(
            name
            for name in names
            if (name in same or name.casefold() not in taken)
            and name not in used
            and _is_free(out / name, origin)
        )
        taken.add(name.casefold())
        used.add(name)
        aliases = {file.name: pseudonyms[file] for file in its_files} if key else {}
        shown_names = [aliases.get(file.name, file.name) for file in its_files] * (
            path.is_dir() and not each.parts
        )
        earlier = (
            max(same, key=lambda name: last_reviewed(out / name), default="") if name not in same else ""
        )
        jobs.append(
            Job(
                str(path),
                str(out / name),
                options,
                origin,
                digest(settings, origin, shown_names),
                aliases,
                earlier,
                each.parts,
                index,
            )
        )
    return jobs


def _stem(path: Path) -> str:
    """A DICOM file's name is often a dotted number, of which no part is a suffix."""
    name = path.resolve().name if path.is_dir() else path.name if path.suffix[1:].isdigit() else path.stem
    return os.fsencode(name).decode(errors="replace").lstrip(".") or "input"


def _is_free(folder: Path, origin: str) -> bool:
    """Whether it is empty, or holds this input's result as Haustra wrote it."""
    if result_output(folder, origin).obstacle():
        return False
    return (folder / EVENTS).exists() or not any(folder.glob("[!.]*"))
