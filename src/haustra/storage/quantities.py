"""Numbers and their units, as people type them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

FACTORS: dict[str, dict[str, float]] = {
    "mm": {"mm": 1, "cm": 10, "m": 1000},
    "s": {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 0.001, "min": 60, "mins": 60, "minutes": 60},
    "px": {"px": 1, "pixel": 1, "pixels": 1},
    "fraction": {"%": 0.01},
}
"""For each unit that a column may be read in, the others that are converted to it."""

_UNIT = "|".join(
    [*(unit for units in FACTORS.values() for unit in units), r"(?:hh?[:._])?m(?:m|in)?[:._]s(?:s|ec)?"]
)
_LAST_WORD = re.compile(rf"(.+?)[\s_/,(\[]+(?:in )?({_UNIT})[)\]]?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ ',.])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_NUMBER = re.compile(r"([-+]?[\d.,' ]{0,40}[\d.,](?:e[-+]?\d{1,3})?) ?([a-z%]*)")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:200]).casefold().replace("\N{MINUS SIGN}", "-").strip()


def split_unit(name: str) -> tuple[str, str]:
    """`X (cm)` as `x` and `cm`. The unit is empty if the name ends in none."""
    found = _LAST_WORD.fullmatch(_folded(name))
    return (found[1], found[2]) if found else (name, "")


def is_unit(text: str) -> bool:
    return split_unit(f"_ {text}")[0] == "_"


@dataclass(frozen=True, slots=True)
class Unit:
    """Of a table's column."""

    stated: str = ""
    """As the header, or a row of units under it, has it."""
    wanted: str = ""
    """A key of `FACTORS`, or empty for a plain number."""
    thousands: str = ""
    """The mark between thousands, where the table has shown it."""

    @classmethod
    def of(cls, stated: str, names: Sequence[str]) -> "Unit":
        """The first of a column's `names` that ends in a unit, as `x_mm` does, says what is wanted."""
        endings = (name.rpartition("_")[2] for name in names if "_" in name)
        return cls(stated, next(filter(FACTORS.__contains__, endings), ""))

    def factor(self, typed: str) -> float:
        """NaN for a unit of another kind. A cell's own unit counts before its column's."""
        if not self.wanted and not typed and self.stated in FACTORS:
            return 1
        return FACTORS.get(self.wanted, {}).get(typed or self.stated, math.nan) if typed or self.stated else 1


PLAIN = Unit()


def quantity(text: str, unit: Unit | None = None) -> float:
    """From `30.5`, `30,5`, `1 030.5` or `30.5 mm`; NaN from anything else. A lone comma is a decimal mark."""
    unit = unit or PLAIN
    if unit.thousands and _GROUPED.fullmatch(text):
        text = text.replace(unit.thousands, "")
    try:
        return math.nan if "_" in text else float(text.replace(",", ".")) * unit.factor("")
    except ValueError:
        if not (found := _NUMBER.fullmatch(_folded(text))):
            return math.nan
    digits = found[1]
    if (grouped := _GROUPED.fullmatch(digits)) and (
        grouped[1] in " '" or len(re.findall("[.,]", digits)) > 1
    ):
        digits = digits.replace(grouped[1], "")
    try:
        return float(digits.replace(",", ".")) * unit.factor(found[2])
    except ValueError:
        return math.nan
