"""Coordinates written as text."""

import re

from haustra.errors import HaustraError

NUMBER = re.compile(r"[-+]?(\d{1,20}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")


def number(text: str | None, where: object, what: str = "a coordinate") -> float:
    """A finite number, with a decimal point or comma."""
    text = (text or "").strip()
    if not NUMBER.fullmatch(text):
        raise HaustraError(f"{where}: {what} is {text[:40]!r}. Write a plain number.")
    return float(text.replace(",", "."))


def stated_size(width: str | None, height: str | None, where: object) -> tuple[float, float] | None:
    """None where a tool wrote nothing, or 0."""
    size = number(width or "0", where, "the width"), number(height or "0", where, "the height")
    return size if min(size) > 0 else None
