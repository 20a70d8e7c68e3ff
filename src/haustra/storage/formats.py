"""Stored formats: each has a name and a version, and none runs code when it is read."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from haustra.errors import FileError, HaustraError
from haustra.storage import limits
from haustra.storage.files import existing, read_text, replacing, write_text

Document = TypeVar("Document")
adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validated(
    content: object, kind: type[Document], path: Path, remedy: str = "The file is damaged."
) -> Document:
    """JSON's lists and dictionaries as a dataclass or a model, with every field checked against its type."""
    try:
        return adapter(kind).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{first['msg'][:1].lower()}{first['msg'][1:]}."
        raise FileError(path, problem, remedy, "/".join(map(str, first["loc"]))) from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise HaustraError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    except ValueError:
        raise HaustraError(f"{path}: it holds a number that is too long to be real data.") from None
    except RecursionError:
        raise HaustraError(f"{path}: the JSON is nested too deeply to be real data.") from None


@dataclass(frozen=True)
class Format:
    """A kind of file that Haustra writes, such as `Format("haustra-findings", 1)`."""

    name: str
    version: int

    def stamp(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, **content}

    def check(self, stamped: Any, where: object) -> dict[str, Any]:
        """The content of a stamped document, if it is of this format and not from a later release."""
        if not isinstance(stamped, dict) or stamped.get("format") != self.name:
            raise HaustraError(f"{where}: this is not a {self.name} file.")
        if stamped.get("version") not in range(1, self.version + 1):
            raise HaustraError(
                f"{where}: its format is version {stamped.get('version')}, "
                f"and this Haustra reads up to {self.version}. Upgrade Haustra."
            )
        return {key: value for key, value in stamped.items() if key not in ("format", "version")}

    def write_json(self, path: Path, content: Mapping[str, Any]) -> None:
        write_text(path, self._text(content))

    def read_json(self, path: Path) -> dict[str, Any]:
        return self.check(read_json(path), path)

    def write(self, path: Path, document: object) -> None:
        """Write a dataclass as JSON."""
        write_text(path, self.dumps(document))

    def dumps(self, document: object) -> str:
        return self._text(adapter(type(document)).dump_python(document))

    def _text(self, content: Mapping[str, Any]) -> str:
        return json.dumps(self.stamp(content), indent=1, allow_nan=False) + "\n"

    def read(self, path: Path, kind: type[Document]) -> Document:
        return validated(self.read_json(path), kind, path)

    def write_arrays(self, path: Path, content: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """Write JSON-like content and named arrays as one safetensors file."""
        from safetensors.numpy import save

        packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        with replacing(path) as draft:
            draft.write_bytes(save(packed, metadata={"haustra": json.dumps(self.stamp(content))}))

    def read_arrays(self, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        from safetensors import SafetensorError, safe_open

        limits.ARRAY_BYTES.check(existing(path).stat().st_size, path)
        try:
            with safe_open(path, framework="numpy") as file:
                content = self.check(json.loads((file.metadata() or {}).get("haustra", "null")), path)
                return content, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, json.JSONDecodeError):
            raise HaustraError(f"{path}: this is not a {self.name} file, or it is damaged.") from None
