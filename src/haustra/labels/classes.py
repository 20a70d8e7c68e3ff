"""Which classes of a label file are polyps."""

import re
from collections.abc import Collection, Iterable
from typing import Literal
from unicodedata import normalize

Kind = Literal["polyp", "other", "unclear"]

CLEAR_WORDS = {"clear", "nopolyp", "nopolyps", "polypfree", "nonpolyp", "negative", "normal", "background"}
"""Labels that say that there is no polyp."""
CHOOSE = "Name each class that is a polyp with --polyp-class."

_POLYP = re.compile(
    r"pol[yi]p|pólip|息肉|腺瘤|ポリープ|용종|полип|ad[eé]nom|hyperpl|neoplas|serrated|sessile|peduncul|stalked"
    r"|l[eéä]sion|carcinom|cancer|tumou?r|\b(flat|ssl|ssa|ssp|tsa|lst|hp|yamada|paris|nice|jnet|kudo)\b"
    r"|^(0 ?)?(i(p|sp?)|ii[abc])$"
)
_OTHER = re.compile(
    r"\b(instrument|tool|forcep|snare|needle|catheter|clip|cap|device|bubble|foam|stool|f[ae]+ces|debris|fluid"
    r"|water|blood|art[ei]fact|specular(ity)?|reflection|glare|saturation|blur|contrast|text|lumen|fold"
    r"|ca?ecum|valve|orifice|diverticul(um|a)|ulcer|ha?emorrhoid|器械|气泡)s?\b"
)


def spelling(name: str) -> str:
    """What two ways to write one class have in common: `Adenoma` is `adenoma`, and `1.0` is `1`."""
    return re.sub(r"\.0*$", "", normalize("NFKC", name)).strip().casefold()


def kind_of(name: str) -> Kind:
    """By its name alone. One that names both, such as `polyp forceps`, is unclear."""
    words = re.sub(r"[\W_]+", " ", spelling(name)).strip()
    if words.replace(" ", "") in CLEAR_WORDS or re.match(r"(not?|non) (a )?(polyp|lesion)|[无非]息肉", words):
        return "other"
    is_polyp, is_other = bool(_POLYP.search(words)), bool(_OTHER.search(words))
    return "unclear" if is_polyp == is_other else "polyp" if is_polyp else "other"


def kinds_of(names: Iterable[str], chosen: Collection[str] = ()) -> dict[str, Kind]:
    """If polyp classes are `chosen`, no other is one. A set's only class needs no telling name."""
    if chosen:
        polyps = set(map(spelling, [chosen] if isinstance(chosen, str) else chosen))
        return {name: "polyp" if spelling(name) in polyps else "other" for name in names}
    kinds = {name: kind_of(name) for name in names}
    return dict.fromkeys(kinds, "polyp") if list(kinds.values()) == ["unclear"] else kinds


def predicted_kinds(
    names: Collection[str], chosen: Collection[str], labelled: Collection[str] = ()
) -> dict[str, Kind]:
    """For a detector's classes. A choice among the `labelled` classes says nothing of names of its own."""
    by_name, by_choice = kinds_of(names), kinds_of(names, chosen)
    is_for_these = "polyp" in by_choice.values()
    return {name: (by_choice if is_for_these or name in labelled else by_name)[name] for name in names}
