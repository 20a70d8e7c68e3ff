"""What a person enters about a polyp and about a procedure. An empty text, or None, means "not entered"."""

import datetime
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

Paris = Literal["", "Ip", "Isp", "Is", "IIa", "IIb", "IIc", "IIa+Is", "IIa+IIc", "III"]
Site = Literal[
    "",
    "cecum",
    "ascending",
    "hepatic flexure",
    "transverse",
    "splenic flexure",
    "descending",
    "sigmoid",
    "rectum",
]
Resection = Literal[
    "", "not removed", "biopsy", "cold forceps", "hot forceps", "cold snare", "hot snare", "EMR", "ESD"
]
Histology = Literal[
    "",
    "pending",
    "tubular adenoma",
    "tubulovillous adenoma",
    "villous adenoma",
    "sessile serrated lesion",
    "traditional serrated adenoma",
    "hyperplastic",
    "adenocarcinoma",
    "normal mucosa",
    "other",
    "not retrieved",
]
Indication = Literal["", "screening", "positive stool test", "surveillance", "symptoms", "therapy", "other"]


@dataclass(frozen=True)
class Polyp:
    """What a person entered about one polyp.

    Attributes:
        size_mm: Its largest diameter.
        paris: Its shape, in the Paris classification, without the leading `0-`.
        site: The part of the colon that it lies in.
        resection: How it was removed, or that it was not.
        histology: The pathologist's answer, or `pending` until that has come.
    """

    size_mm: Annotated[float, Field(gt=0, le=200)] | None = None
    paris: Paris = ""
    site: Site = ""
    resection: Resection = ""
    histology: Histology = ""


@dataclass(frozen=True)
class Details:
    """What a person entered about a procedure.

    Attributes:
        date: The day on which it was done.
        endoscopist: Who did it: a name, or a code.
        indication: Why it was done.
        bbps: The Boston bowel preparation score, summed over the three parts of the colon.
        note: The person's own words, on no one finding.
    """

    date: datetime.date | None = None
    endoscopist: Annotated[str, Field(max_length=100)] = ""
    indication: Indication = ""
    bbps: Annotated[int, Field(ge=0, le=9)] | None = None
    note: Annotated[str, Field(max_length=5000)] = ""
