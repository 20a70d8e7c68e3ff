"""A file of events that only grows, and opens wherever it was cut off."""

import json
import os
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from haustra.errors import HaustraError
from haustra.procedure.events import Stored
from haustra.storage.formats import Format

FORMAT = Format("haustra-procedure", 1)
EVENT: TypeAdapter[Stored] = TypeAdapter(Annotated[Stored, Field(discriminator="kind")])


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


def read_events(path: Path, kinds: Container[str] | None = None) -> Iterator[Stored]:
    """Those of these kinds, or all. A line that was cut off is passed over."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                content = json.loads(line)
            except ValueError:
                continue
            try:
                if number == 1:
                    FORMAT.check(content, path)
                elif kinds is None or content["kind"] in kinds:
                    yield EVENT.validate_python(content)
            except (ValidationError, KeyError, TypeError):
                raise HaustraError(f"{path}, line {number}: it has been altered, and is no event.") from None
