"""What the page is told, and what it may ask: the same for a live procedure and for a saved one."""

import threading
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
from pydantic import BaseModel, Field, TypeAdapter

from haustra.console.latest import Latest
from haustra.procedure.examination import Examination
from haustra.procedure.guidance import colon_name
from haustra.procedure.record import Event
from haustra.procedure.stages import Shown

JPEG_QUALITY = 85
LONGEST_NOTE = 500


class Verdict(BaseModel):
    kind: Literal["verdict"]
    id: int
    value: Literal["confirmed", "dismissed", ""]


class Note(BaseModel):
    kind: Literal["note"]
    id: int
    value: Annotated[str, Field(max_length=LONGEST_NOTE)]


class Cecum(BaseModel):
    kind: Literal["cecum"]
    value: bool


class Sensitivity(BaseModel):
    kind: Literal["sensitivity"]
    value: Annotated[int, Field(ge=-2, le=2)]


class Seek(BaseModel):
    kind: Literal["seek"]
    value: Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Finish(BaseModel):
    kind: Literal["finish"]


Command = Verdict | Note | Cecum | Sensitivity | Seek | Finish
COMMANDS: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="kind")])


@dataclass(frozen=True, eq=False)
class Picture:
    time_s: float
    jpeg: bytes
    boxes: list[list[int]]

    @classmethod
    def of(cls, shown: Shown) -> "Picture":
        bgr = cv2.cvtColor(shown.rgb, cv2.COLOR_RGB2BGR)
        return cls(
            shown.time_s,
            cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes(),
            shown.boxes,
        )


class Screen(ABC):
    is_live: bool

    def __init__(self, folder: Path, examination: Examination, lock: "threading.RLock") -> None:
        self.folder, self.examination, self.lock = folder, examination, lock
        self.picture = Latest[Picture]()
        self.stop = threading.Event()

    @abstractmethod
    def run(self) -> None:
        """Until the end, or until `stop` is set."""

    @abstractmethod
    def now_s(self) -> float: ...

    @abstractmethod
    def health(self) -> dict[str, str]:
        """For each part that is in use, what is wrong with it; empty if nothing is."""

    @abstractmethod
    def tip(self) -> Event | None:
        """The tip as it is now; None if that is not known."""

    @abstractmethod
    def obey(self, command: Command) -> None: ...

    def setup(self) -> dict[str, Any]:
        """What never changes."""
        header, course = self.examination.header, self.examination.course
        plan = None
        if course:
            colon, step = course.colon, len(course.colon.radius_mm) // 120 + 1
            plan = {
                "length_mm": colon.length_mm,
                "points": colon.centerline.points_mm[::step].round().tolist(),
                "radii": colon.radius_mm[::step].round(1).tolist(),
                "targets": [{"name": target.name, "arc_mm": target.arc_mm} for target in colon.targets],
            }
        return {key: header[key] for key in ("name", "video", "synthetic")} | {
            "live": self.is_live,
            "plan": plan,
        }

    def state(self, known: dict[str, Any]) -> dict[str, Any]:
        """The findings and the shapes come only when they differ from those `known`, which this updates."""
        with self.lock:
            exam, now_s, tip = self.examination, self.now_s(), self.tip()
            state = {
                "now_s": now_s,
                "health": self.health(),
                "withdrawal_s": None
                if exam.cecum_s is None or now_s < exam.cecum_s
                else now_s - exam.cecum_s,
                "sensitivity": exam.sensitivity,
                "missed": [target.name for target in exam.missed_targets],
                "seen": sorted(exam.seen_targets),
                "where": "",
                "direction": "",
            }
            if exam.course and tip and tip["state"] != "lost":
                segment, reach_cm = (
                    exam.course.colon.segment(tip["arc_mm"]),
                    (tip["high_mm"] - tip["low_mm"]) / 20,
                )
                state["where"] = (
                    f"{colon_name(segment)}, {tip['arc_mm'] / 10:.0f} ± {reach_cm:.0f} cm from the anus"
                )
                state["direction"] = exam.course.direction(
                    tip["arc_mm"], exam.seen_targets, state["withdrawal_s"] is not None
                )
            if known.get("tip", 0) is not tip:
                state["tip"] = known["tip"] = tip
            if known.get("revision") != exam.revision:
                known["revision"], state["entries"] = (
                    exam.revision,
                    [asdict(entry) for entry in exam.entries.values()],
                )
        return state
