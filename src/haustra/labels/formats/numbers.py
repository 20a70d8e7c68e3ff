"""Coordinates written as text."""

import math
from pathlib import Path

from haustra.errors import FileError
from haustra.labels.annotations import Size
from haustra.storage.quantities import quantity


def is_number(text: str) -> bool:
    return math.isfinite(quantity(text))


def number(text: str | None, file: Path, what: str = "a coordinate", place: str = "") -> float:
    """A finite number, with a decimal point or comma."""
    if not math.isfinite(value := quantity(text or "")):
        raise FileError(file, f"{what} is {(text or '').strip()[:40]!r}.", "Write a plain number.", place)
    return value


def stated_size(width: str | None, height: str | None, file: Path) -> Size | None:
    """None where a tool wrote nothing, or 0."""
    size = number(width or "0", file, "the width"), number(height or "0", file, "the height")
    return size if min(size) >= 1 else None
