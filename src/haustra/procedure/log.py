"""A file of events that only grows, and opens wherever it was cut off."""

import json
import os
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field, TypeAdapter, ValidationError

from haustra.errors import HaustraError
from haustra.procedure.events import Stored
from haustra.storage.formats import Format

FORMAT = Format("haustra-procedure", 1)
EVENT: TypeAdapter[Stored] = TypeAdapter(Annotated[Stored, Field(discriminator="kind")])
KIND = re.compile(rb'"kind":"([a-z]+)"')
KINDS = frozenset(event.kind for event in get_args(Stored))


class EventLog:
    """Unbuffered, so that a kill loses nothing."""

    def __init__(self, path: Path, header: Mapping[str, Any], private: bool = True) -> None:
        mode = 0o600 if private else 0o666
        self._file = open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        # An earlier writer may have been cut off in mid-line.
        self._write(b"" if self._file.tell() else json.dumps(FORMAT.stamp(header)).encode())

    def append(self, event: Stored) -> None:
        self._write(EVENT.dump_json(event, by_alias=True))

    def _write(self, line: bytes) -> None:
        line += b"\n"
        while line:
            line = line[self._file.write(line) :]

    def sync(self) -> None:
        """Against a power cut."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def read_header(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, suppress(ValueError):
        return FORMAT.check(json.loads(file.readline()), path)
    raise HaustraError(f"{path}: the procedure was stopped before anything was recorded.")


def read_lines(path: Path, kinds: Container[str] | None = None) -> Iterator[tuple[int, bytes]]:
    """The lines that may be events of these kinds, with their numbers. That is far quicker than parsing."""
    with path.open("rb") as file:
        with suppress(ValueError):
            FORMAT.check(json.loads(file.readline()), path)
        for number, line in enumerate(file, start=2):
            kind = KIND.search(line) if kinds is not None else None
            if kinds is None or not kind or kind[1].decode() in kinds:
                yield number, line


def read_events(path: Path, kinds: Container[str] | None = None, shapes: bool = True) -> Iterator[Stored]:
    """Those of these kinds, or all. A line that was cut off is passed over.

    Without `shapes`, a `StoredTip` lacks the colon's and the scope's, which are most of its length.
    """
    for number, line in read_lines(path, kinds):
        start, found, rest = line.partition(b',"colon":[')
        has_shapes = found and not shapes and rest.endswith(b"}\n")
        try:
            event = EVENT.validate_json(
                start + b',"colon":[],"scope":[],"kind":"tip"}' if has_shapes else line
            )
        except ValidationError as error:
            if error.errors()[0]["type"] == "json_invalid":
                continue
            raise HaustraError(f"{path}, line {number}: it has been altered, and is no event.") from None
        if kinds is None or event.kind in kinds:
            yield event
