"""What the page is told, and what it may ask: the same for a live procedure and for a saved one."""

import threading
import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import cv2
import numpy as np

from haustra.console.commands import Command, Finish, Typed, Typing
from haustra.console.latest import Latest
from haustra.procedure import details
from haustra.procedure.events import StoredTip
from haustra.procedure.reviewed import ReviewedFinding
from haustra.procedure.state import Procedure

JPEG_QUALITY = 85
MEASURE_EVERY_S = 0.5
CHOICES = {
    name.lower(): get_args(getattr(details, name))
    for name in ("Paris", "Site", "Resection", "Histology", "Indication")
}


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
        self.report: Path | None = None
        self.ending = ""
        """Once all is written: what the page is to say."""
        self._typed: Typed | None = None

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
    def own_state(self) -> dict[str, Any]:
        """What only this kind of console tells."""

    @abstractmethod
    def act(self, command: Command) -> None: ...

    def handle(self, command: Command) -> None:
        if isinstance(command, Finish):
            self.stop.set()
        elif isinstance(command, Typing):
            self._typed = command.edit
        elif not self.stop.is_set():
            if isinstance(command, Typed):
                self._typed = None
            self.act(command)

    def keep_typed(self) -> None:
        edit, self._typed = self._typed, None
        if edit:
            self.act(edit)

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
        return {
            "name": header.name,
            "video": header.video,
            "picture": header.video,
            "stills": not header.is_video,
            "synthetic": header.synthetic,
            "live": self.is_live,
            "plan": plan,
            "choices": CHOICES,
        }

    def state(self, known: dict[str, Any]) -> dict[str, Any]:
        """What is large comes only where it differs from what is `known`, which this updates."""
        with self.lock:
            procedure, now_s, tip = self.procedure, self.now_s(), self.tip()
            state = self.own_state() | self._guidance(now_s, tip)
            state |= {
                "now_s": now_s,
                "length_s": max(procedure.time_s, now_s),
                "health": self.health(),
                "sensitivity": procedure.sensitivity,
                "cecum_s": procedure.cecum_s,
                "cecum_reached": procedure.cecum_reached,
                "blanks": [(blank.start_s, blank.end_s) for blank in procedure.blanks],
                "blanks_done": procedure.blanks_done,
                "views": [(each.time_s, each.state) for each in procedure.views[known.get("views", 0) :]],
                "first_view": known.get("views", 0),
                "stopped": self.stop.is_set(),
                "ending": self.ending,
                "has_report": bool(self.report),
            }
            known["views"] = len(procedure.views)
            if known.get("tip", 0) is not tip:
                known["tip"], state["tip"] = tip, tip and vars(tip)
            is_changed = known.get("revision") != procedure.revision
            if is_changed or (self.is_live and time.monotonic() > known["measured"] + MEASURE_EVERY_S):
                known["measured"], state["quality"] = time.monotonic(), asdict(procedure.quality)
            if is_changed:
                sent = known.get("findings", {})
                known["revision"], known["findings"] = procedure.revision, dict(procedure.findings)
                state["details"] = asdict(procedure.details)
                state["ids"] = list(procedure.findings)
                state["entries"] = [
                    self._entry(each) for key, each in procedure.findings.items() if sent.get(key) is not each
                ]
        return state

    def _guidance(self, now_s: float, tip: StoredTip | None) -> dict[str, Any]:
        procedure, path = self.procedure, self.procedure.path
        if not path:
            return {}
        from haustra.procedure.guidance import colon_name  # It brings in SciPy.

        unseen = procedure.unseen_targets
        state: dict[str, Any] = {
            "missed": [target.name for target in procedure.missed_targets],
            "seen": [target.name for target in path.colon.targets if target not in unseen],
        }
        if tip and tip.state != "lost":
            segment, reach_cm = colon_name(path.colon.segment(tip.arc_mm)), (tip.high_mm - tip.low_mm) / 20
            is_withdrawing = procedure.cecum_s is not None and now_s >= procedure.cecum_s
            state["where"] = f"{segment}, {tip.arc_mm / 10:.0f} ± {reach_cm:.0f} cm from the anus"
            state["direction"] = path.direction(tip.arc_mm, unseen, is_withdrawing)
        return state

    def _entry(self, one: ReviewedFinding) -> dict[str, Any]:
        place, image, view = (
            self.procedure.place(one.finding),
            self.folder / one.marked_image,
            one.corrections.view,
        )
        return {
            "finding": vars(one.finding),
            "seen": {"time_s": one.seen.best_s, "xyxy": one.seen.picture_xyxy},
            "verdict": one.verdict,
            "note": one.note,
            "polyp": vars(one.polyp),
            "place": place and asdict(place),
            "tracks": one.tracks,
            "is_added": one.corrections.is_added,
            "image": view.image if view else one.plain_image,
            "marked_image": one.marked_image,
            "pictured": image.exists() and image.stat().st_mtime,
        }
