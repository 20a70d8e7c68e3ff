"""Times into a recording, as people type them."""

import re

from haustra.storage.tables import Row

_NUMBER = r"\d{1,9}(?:\.\d+)?"
CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]\d(?:\.\d+)?)(am)?")
UNITS = re.compile(
    rf"(?:({_NUMBER})(?:h|hrs?|hours?))?(?:({_NUMBER})(?:m|mins?|minutes?|'))?"
    rf"(?:({_NUMBER})(?:s|secs?|seconds?|\"|'')?)?"
)
# How a spreadsheet's cell of 24 hours or more arrives: as a duration, or as a date in its first days.
LONG_CELL = re.compile(r"(?:(\d{1,3}) days?,|1900-01-(\d\d)) (\d\d?):(.*)")
WHOLE_MINUTES = re.compile(r"(\d+):(\d\d):00")
TYPED_IN_FULL = re.compile(r"0+:\d\d:(?!00$).*")


def cell_time(row: Row, column: str) -> str:
    text = row.text(column)
    if long := LONG_CELL.fullmatch(text):
        return f"{24 * int(long[1] or long[2]) + int(long[3])}:{long[4]}"
    return text


def seconds(row: Row, column: str) -> float:
    """From `1:02:03`, `62:03`, `3723`, `1h 2m 3s` or a time cell; any may end in a fraction."""
    text = re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", cell_time(row, column).casefold()).replace(",", ".")
    if not (found := CLOCK.fullmatch(text) or UNITS.fullmatch(text)) or not text:
        raise row.error(f"{column} is {row.text(column)!r}. Write a time as 1:02:03, 62:03 or 3723 seconds.")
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
