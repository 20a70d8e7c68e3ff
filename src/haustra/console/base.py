"""What the page is told, and what it may ask: the same for a live procedure and for a saved one."""

import threading
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field, TypeAdapter

from haustra.console.latest import Latest
from haustra.procedure.events import Cecum, Note, Sensitivity, StoredTip, Verdict
from haustra.procedure.gallery import marked_view
from haustra.procedure.guidance import colon_name
from haustra.procedure.reviewed import ReviewedFinding
from haustra.procedure.state import Procedure

JPEG_QUALITY = 85


@dataclass(frozen=True)
class Seek:
    """Go to the finding with this id."""

    id: int
    kind: Literal["seek"] = "seek"


@dataclass(frozen=True)
class Finish:
    kind: Literal["finish"] = "finish"


Command = Verdict | Note | Cecum | Sensitivity | Seek | Finish
COMMANDS: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="kind")])


@dataclass(frozen=True, eq=False)
class JpegFrame:
    time_s: float
    jpeg: bytes
    boxes: list[list[int]]

    @classmethod
    def of(cls, time_s: float, rgb: np.ndarray, boxes: list[list[int]]) -> "JpegFrame":
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        return cls(
            time_s, cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes(), boxes
        )


class Console(ABC):
    is_live: bool

    def __init__(self, folder: Path, procedure: Procedure, lock: "threading.RLock") -> None:
        self.folder, self.procedure, self.lock = folder, procedure, lock
        self.picture = Latest[JpegFrame]()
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
    def tip(self) -> StoredTip | None:
        """The tip as it is now; None if that is not known."""

    @abstractmethod
    def handle(self, command: Command) -> None: ...

    def setup(self) -> dict[str, Any]:
        """What never changes."""
        header, path, plan = self.procedure.header, self.procedure.path, None
        if path:
            colon, step = path.colon, len(path.colon.radius_mm) // 120 + 1
            plan = {
                "length_mm": colon.length_mm,
                "points": colon.centerline.points_mm[::step].round().tolist(),
                "radii": colon.radius_mm[::step].round(1).tolist(),
                "targets": [{"name": target.name, "arc_mm": target.arc_mm} for target in colon.targets],
            }
        return {"name": header.name, "video": header.video, "synthetic": header.synthetic} | {
            "live": self.is_live,
            "plan": plan,
        }

    def state(self, known: dict[str, Any]) -> dict[str, Any]:
        """The findings and the shapes come only when they differ from those `known`, which this updates."""
        with self.lock:
            procedure, now_s, tip = self.procedure, self.now_s(), self.tip()
            path, cecum_s, unseen = procedure.path, procedure.cecum_s, procedure.unseen_targets
            is_withdrawing = cecum_s is not None and now_s >= cecum_s
            state = {
                "now_s": now_s,
                "health": self.health(),
                "withdrawal_s": now_s - (cecum_s or 0) if is_withdrawing else None,
                "sensitivity": procedure.sensitivity,
                "missed": [target.name for target in procedure.missed_targets],
                "seen": [target.name for target in path.colon.targets if target not in unseen]
                if path
                else [],
                "where": "",
                "direction": "",
            }
            if path and tip and tip.state != "lost":
                segment, reach_cm = (
                    colon_name(path.colon.segment(tip.arc_mm)),
                    (tip.high_mm - tip.low_mm) / 20,
                )
                state["where"] = f"{segment}, {tip.arc_mm / 10:.0f} ± {reach_cm:.0f} cm from the anus"
                state["direction"] = path.direction(tip.arc_mm, unseen, is_withdrawing)
            if known.get("tip", 0) is not tip:
                known["tip"], state["tip"] = tip, tip and vars(tip)
            if known.get("revision") != procedure.revision:
                known["revision"] = procedure.revision
                state["entries"] = [self._entry(each) for each in procedure.reviewed()]
        return state

    def _entry(self, reviewed: ReviewedFinding) -> dict[str, Any]:
        place, image = self.procedure.place(reviewed.finding), marked_view(self.folder, reviewed.finding.id)
        return {
            "finding": asdict(reviewed.finding),
            "verdict": reviewed.verdict,
            "note": reviewed.note,
            "place": place and asdict(place),
            "pictured": image.exists() and image.stat().st_mtime,
        }
