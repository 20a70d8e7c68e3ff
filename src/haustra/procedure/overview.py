"""`procedure.json`: all that an audit needs of one record, so that it need not read the events."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from haustra.detection.summary import REPORT
from haustra.errors import HaustraError
from haustra.procedure.details import Details, Polyp
from haustra.procedure.exports import finding_row
from haustra.procedure.quality import Quality
from haustra.procedure.record import Record
from haustra.storage.formats import Format, adapter

FORMAT = Format("haustra-overview", 1)
OVERVIEW = "procedure.json"
ADENOMAS = ("tubular adenoma", "tubulovillous adenoma", "villous adenoma")
Adenoma = Literal["yes", "no", "pending", ""]


@dataclass(frozen=True)
class Overview:
    """One record, as a unit's audit sees it.

    Attributes:
        origin: A digest of the input's content.
        kind: `video`, `stills`, or `poses` for a live procedure without video.
        duration_s: Its length, over `frames`.
        damage: What was lost, or empty.
        has_endoscopy: False if no frame showed the inside of a body.
        synthetic: Whether Haustra simulated it.
        quality: Its times.
        details: Its date, endoscopist and the like.
        cecum_reached: None if nobody has said.
        findings: Its rows of `findings.csv`.
        is_reviewed: Whether every finding has a verdict, and a person has entered anything at all.
        has_polyp: Whether a polyp was confirmed.
        adenoma: `yes`, `no`, or `pending` while a polyp's histology is missing. Empty until it is reviewed.
        report: The name of its page.
        index: The name of the page above its folder that the report links to, or empty.
        log_bytes: The size of each file of events that this was made from. They only grow.
    """

    origin: str
    kind: Literal["video", "stills", "poses"]
    frames: int
    duration_s: float
    damage: str
    has_endoscopy: bool
    synthetic: bool
    quality: Quality
    details: Details
    cecum_reached: bool | None
    findings: list[dict[str, str | int | float | None]]
    is_reviewed: bool
    has_polyp: bool
    adenoma: Adenoma
    report: str
    index: str
    log_bytes: dict[str, int]

    def count(self, verdict: str) -> int:
        """How many findings have this verdict. An empty one counts those that are yet to be reviewed."""
        return sum(row["verdict"] == verdict for row in self.findings)

    def write(self, folder: Path) -> None:
        """Into a record's folder."""
        FORMAT.write_json(folder / OVERVIEW, adapter(Overview).dump_python(self, mode="json"))


def overview_of(
    record: Record, report: str = REPORT, index: str = "", log_bytes: dict[str, int] | None = None
) -> Overview:
    procedure, summary = record.procedure, record.summary
    findings = procedure.reviewed()
    polyps = [each.polyp for each in (*findings, *procedure.unmatched) if each.verdict == "confirmed"]
    # With no finding to judge, only a mark or a field shows that somebody has looked.
    was_opened = findings or procedure.cecum_reached is not None or procedure.details != Details()
    is_reviewed = bool(was_opened) and all(each.verdict for each in findings)
    return Overview(
        origin=summary.origin,
        kind="poses" if not procedure.header.video else "video" if summary.is_video else "stills",
        frames=summary.frames,
        duration_s=summary.duration_s,
        damage=summary.damage,
        has_endoscopy=summary.has_endoscopy,
        synthetic=summary.synthetic,
        quality=procedure.quality,
        details=procedure.details,
        cecum_reached=procedure.cecum_reached,
        findings=[finding_row(procedure, each) for each in findings],
        is_reviewed=is_reviewed,
        has_polyp=bool(polyps),
        adenoma=_adenoma(polyps) if is_reviewed else "",
        report=report,
        index=index,
        log_bytes=log_bytes or {},
    )


def _adenoma(polyps: list[Polyp]) -> Adenoma:
    if any(polyp.histology in ADENOMAS for polyp in polyps):
        return "yes"
    is_awaited = (
        polyp.histology == "pending" or (not polyp.histology and polyp.resection != "not removed")
        for polyp in polyps
    )
    return "pending" if any(is_awaited) else "no"


def log_bytes(folder: Path) -> dict[str, int]:
    with os.scandir(folder) as files:
        return dict(
            sorted((file.name, file.stat().st_size) for file in files if file.name.endswith(".jsonl"))
        )


def stored_overview(folder: Path) -> Overview | None:
    """None if there is none, or if events have been added since it was written."""
    with suppress(HaustraError, OSError):
        if (overview := FORMAT.read(folder / OVERVIEW, Overview)).log_bytes == log_bytes(folder):
            return overview
    return None
