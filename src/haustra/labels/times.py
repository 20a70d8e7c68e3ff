"""Times into a recording, as people type them."""

import math
import re
from collections.abc import Set
from unicodedata import normalize

from haustra.storage.quantities import quantity
from haustra.storage.tables import Row

_NUMBER = r"\d{1,9}(?:\.\d+)?"
CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]\d(?:\.\d+)?)(am)?")
UNITS = re.compile(
    rf"(?:({_NUMBER})(?:h|hrs?|hours?))?(?:({_NUMBER})(?:m|mins?|minutes?|'))?"
    rf"(?:({_NUMBER})(?:s|secs?|seconds?|\"|'')?)?"
)
# How a spreadsheet's cell of 24 hours or more arrives: as a duration, or as a date in its first days.
LONG_CELL = re.compile(r"(?:(\d{1,3}) days?,|1900-01-(\d\d)) (\d\d?):(.*)")
DOTTED = re.compile(r"(\d{1,3}\.(?=\d\d\.))?(\d{1,4})(?:\.(\d\d?))?")
WHOLE_MINUTES = re.compile(r"(\d+):(\d\d):00")
TYPED_IN_FULL = re.compile(r"0+:\d\d:(?!00$).*")


def cell_time(row: Row, column: str) -> str:
    text = row.text(column)
    if long := LONG_CELL.fullmatch(text):
        return f"{24 * int(long[1] or long[2]) + int(long[3])}:{long[4]}"
    return text


def seconds(row: Row, column: str, marks: Set[str]) -> float:
    """From `1:02:03`, `62:03`, `3723`, `1h 2m 3s` or a time cell; any may end in a fraction.

    Under a header such as `start (mm:ss)`, `2.10` is 2:10. A bare `2` is then 2:00 if the `marks` in the
    sheet's times are all dots, and 2 s if they include colons.
    """
    text = normalize("NFKC", cell_time(row, column)).casefold()
    text = re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", text).replace(",", ".")
    unit, remedy = row.units[column].stated, "Write a time as 1:02:03, 62:03 or 3723 seconds."
    if 0 <= (value := quantity(row.text(column), row.units[column])) < math.inf:
        return value
    if unit and text.strip("0.") and not text.strip("0123456789."):
        dotted, in_minutes = DOTTED.fullmatch(text), unit.startswith("m")
        if dotted and (dotted[1] or (in_minutes and dotted[3])):
            # A spreadsheet drops the last 0 of 2.10.
            text = f"{dotted[1] or ''}{dotted[2]}.{dotted[3].ljust(2, '0')}".replace(".", ":")
        elif text.isdecimal() and in_minutes and marks == {"."}:
            text += ":00"
        elif ":" not in marks:
            raise row.error(
                f"{column} is {text!r} under a header in {unit}.", "Write it as 2:10, or as 130 s."
            )
    if not (found := CLOCK.fullmatch(text) or UNITS.fullmatch(text)) or not text:
        raise row.error(f"{column} is {row.text(column)!r}.", remedy)
    hours, minutes, rest = (float(part or 0) for part in found.groups()[:3])
    if text.endswith("am"):  # Excel shows the first hour as 12.
        hours %= 12
    return 3600 * hours + 60 * minutes + rest


def misread_by_excel(row: Row, column: str) -> str:
    """If the cell may be minutes and seconds that Excel took for hours and minutes, advice; else nothing."""
    found = WHOLE_MINUTES.fullmatch(cell_time(row, column))
    if not found or not (short_s := 60 * int(found[1]) + int(found[2])):
        return ""
    typed = f"{int(found[1])}:{found[2]}"
    return (
        f"Excel turns a typed {typed} into {int(found[1])} h {int(found[2])} min. "
        f"Write seconds instead: {short_s} for {int(found[1])} min {int(found[2])} s, or else {60 * short_s}."
    )
