"""What a procedure's events add up to. The live screen, the review and the report all read this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from haustra.colon.anatomy import Colon, Target
from haustra.detection.summary import Summary, Timeline
from haustra.detection.tracker import Finding
from haustra.procedure.guidance import Course, Place
from haustra.procedure.record import Event


@dataclass
class Entry:
    """A finding, with what the endoscopist and the tracker add to it."""

    finding: Finding
    verdict: str = ""
    """`confirmed`, `dismissed`, or empty until it is reviewed."""
    note: str = ""
    place: Place | None = None


class Examination:
    def __init__(self, header: Mapping[str, Any], colon: Colon | None) -> None:
        self.header = header
        self.course = Course(colon) if colon else None
        self.entries: dict[int, Entry] = {}
        self.timeline = Timeline()
        self.time_s = 0.0
        self.frames = 0
        self.cecum_s: float | None = None
        self.sensitivity = 0
        self.ended = False
        self.revision = 0
        """Goes up whenever an entry changes."""

    def apply(self, event: Event) -> None:
        self.time_s = max(self.time_s, event["t"])
        match event:
            case {"kind": "boxes", "boxes": boxes}:
                self.timeline.add(event["t"], boxes[0]["score"])
            case {"kind": "tick", "frames": frames}:
                self.frames = frames
            case {"kind": "finding", "finding": fields}:
                self._found(Finding(**fields))
            case {"kind": "tip"} if self.course:
                self.course.add(event)
            case {"kind": "verdict" | "note" as kind, "id": number, "value": value} if number in self.entries:
                setattr(self.entries[number], kind, value)
                self.revision += 1
            case {"kind": "cecum", "value": reached}:
                self.cecum_s = event["t"] if reached else None
                if self.course:
                    self.course.start_withdrawal(reached)
            case {"kind": "sensitivity", "value": level}:
                self.sensitivity = level
            case {"kind": "end"}:
                self.ended = True

    def _found(self, finding: Finding) -> None:
        is_new = finding.id not in self.entries
        entry = self.entries.setdefault(finding.id, Entry(finding))
        if self.course and (is_new or finding.best_s != entry.finding.best_s):
            entry.place = self.course.place(finding.best_s - self.header["delay_s"]) or entry.place
        entry.finding = finding
        self.revision += 1

    @property
    def withdrawal_s(self) -> float | None:
        return None if self.cecum_s is None else self.time_s - self.cecum_s

    @property
    def seen_targets(self) -> set[str]:
        return {
            entry.place.target
            for entry in self.entries.values()
            if entry.place and entry.verdict != "dismissed"
        }

    @property
    def missed_targets(self) -> list[Target]:
        """Passed with nothing seen. Without video nothing could be."""
        if not self.course or not self.header["video"]:
            return []
        seen = self.seen_targets
        return [
            each for each in self.course.colon.targets if each in self.course.passed and each.name not in seen
        ]

    def summary(self) -> Summary:
        header = self.header
        return Summary(
            header["name"],
            is_video=True,
            model=header["model"],
            threshold=header["threshold"],
            frames=self.frames,
            duration_s=self.time_s,
            partial=not self.ended,
            damage="" if self.ended else "The record stops before the procedure's end.",
            synthetic=header["synthetic"],
            origin=header["origin"],
            findings=[entry.finding for entry in self.entries.values()],
        )
