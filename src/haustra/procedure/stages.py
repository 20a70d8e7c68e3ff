"""A procedure under way. Each stage takes one timed frame or pose, and has no clock or thread of its own."""

import math
import secrets
import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from haustra.colon.anatomy import Colon
from haustra.detection.annotation import write_best_view
from haustra.detection.detector import Detector, Sighting
from haustra.detection.tracker import Finding, Tracker
from haustra.navigation.navigator import Navigator
from haustra.procedure.examination import Examination
from haustra.procedure.record import COLON, Event, Record, keep_private
from haustra.scope.recording import Poses
from haustra.video.field import FieldFinder
from haustra.video.picture import Frame
from haustra.video.privacy import Redactor

SENSITIVITY_STEP = 0.87  # Each level up multiplies the threshold by this.
SAVE_FINDING_EVERY_S = 0.5
SAVE_TIP_EVERY_S = 0.095
SHAPE_POINTS = 60


@dataclass(frozen=True)
class Seen:
    sighting: Sighting
    marks: list[tuple[int, np.ndarray]]
    """Each steady box in shares of the screen, after its finding's id: 0 while it has none."""


@dataclass(frozen=True)
class Shown:
    """A picture that is safe to show, with its findings' boxes in its own pixels."""

    time_s: float
    rgb: np.ndarray
    boxes: list[list[int]]
    """The finding's number, then its corners."""
    is_hidden: bool = False


class Procedure:
    """Each stage may run on a thread of its own."""

    def __init__(
        self,
        folder: Path,
        detector: Detector | None,
        guide: tuple[Colon, Navigator] | None,
        delay_s: float = 0.0,
        synthetic: bool = False,
    ) -> None:
        header = {
            "name": folder.name,
            "origin": secrets.token_hex(8),
            "video": detector is not None,
            "model": detector.model.digest if detector else "",
            "threshold": detector.threshold if detector else 0.0,
            "delay_s": delay_s,
            "synthetic": synthetic,
        }
        colon, navigator = guide or (None, None)
        if colon:
            colon.save(folder / COLON)
            keep_private(folder)
        self.record, self.examination = Record(folder, header), Examination(header, colon)
        self.lock = threading.RLock()
        """Hold it to read the examination."""
        self.frames = 0
        self._detector, self._navigator = detector, navigator
        self._tracker = Tracker(detector.threshold, detector.class_names) if detector else Tracker(1.0)
        self._finder, self._redactor = FieldFinder(), Redactor()
        self._saved_s: dict[int, float] = {}
        self._unsaved: dict[int, tuple[Finding, Sighting]] = {}
        self._pictured: dict[int, Finding] = {}
        self._tip_s = -math.inf

    def emit(self, kind: str, time_s: float, **content: Any) -> None:
        event: Event = {"kind": kind, "t": round(time_s, 4), **content}
        with self.lock:
            self.examination.apply(event)
            self.record.append(event)

    def see(self, frame: Frame) -> Seen:
        """The same field finder, detector and tracker as `detect`."""
        assert self._detector
        tracker = self._tracker
        tracker.threshold = self._detector.threshold * SENSITIVITY_STEP**self.examination.sensitivity
        sighting = self._detector.see(frame, self._finder.update(frame), tracker.min_score)
        tracks, boxes = tracker.update(sighting), sighting.boxes
        findings = {box: track.finding for box, track in tracks.items() if track.finding}
        if len(boxes):
            rows = [
                {
                    "xyxy": xyxy,
                    "score": round(score, 4),
                    "label": self._detector.class_names[boxes.classes[box]],
                }
                | {"track": findings[box].id if box in findings else ""}
                for box, (xyxy, score) in enumerate(
                    zip(boxes.xyxy.round(1).tolist(), boxes.scores.tolist(), strict=True)
                )
            ]
            self.emit("boxes", frame.time_s, frame=frame.index, boxes=rows)
        for finding, best in tracker.best.items():
            if frame.time_s - self._saved_s.get(finding.id, -math.inf) >= SAVE_FINDING_EVERY_S:
                self._saved_s[finding.id] = frame.time_s
                self._unsaved[finding.id] = replace(finding), best
        tracker.ended()
        self.frames += 1
        due = [track for track in tracks.values() if track.is_due]
        return Seen(
            sighting, [(track.finding.id if track.finding else 0, track.steady_xyxy) for track in due]
        )

    def show(self, seen: Seen) -> Shown:
        """Blank what is private, and record the rest."""
        sighting, time_s = seen.sighting, seen.sighting.frame.time_s
        canvas = self._redactor.canvas(self._redactor.look(sighting.frame, sighting.field, sighting.is_colon))
        boxes = [
            [number, *canvas.place(xyxy).round().astype(int).tolist()]
            for number, xyxy in seen.marks
            if canvas.view
        ]
        if boxes:
            self.emit("marks", time_s, boxes=boxes)
        return Shown(time_s, canvas.rgb, boxes, canvas.view is None)

    def keep(self, shown: Shown) -> None:
        """Record a picture and the findings so far. It comes after showing, which must not wait."""
        self.record.add_picture(shown.rgb, shown.time_s)
        self._save_findings()

    def _save_findings(self) -> None:
        while self._unsaved:
            finding, best = self._unsaved.pop(min(self._unsaved))
            known = self._pictured.get(finding.id)
            if known and known.best_s == finding.best_s:
                finding.picture_xyxy = known.picture_xyxy
            else:
                with self.record.guarded():
                    write_best_view(
                        self.record.folder,
                        finding,
                        best,
                        self._redactor,
                        self.examination.header["synthetic"],
                    )
                    keep_private(self.record.folder)
            if not known or vars(known) != vars(finding):
                self.emit("finding", finding.last_s, finding=asdict(finding))
            self._pictured[finding.id] = finding

    def follow(self, poses: Poses) -> None:
        """The same navigator as `navigate`."""
        reference = poses.tracker_from_reference
        self.emit(
            "poses",
            poses.time_s,
            position_mm=_listed(poses.position_mm, 4),
            direction=_listed(poses.direction, 5),
            tracker_from_reference=None if reference is None else _listed(reference, 5),
        )
        if not self._navigator:
            return
        fix = self._navigator.update(poses)
        if poses.time_s - self._tip_s >= SAVE_TIP_EVERY_S:
            self._tip_s = poses.time_s
            along = {name: round(getattr(fix, name), 1) for name in ("arc_mm", "low_mm", "high_mm")}
            self.emit(
                "tip",
                poses.time_s,
                state=fix.state,
                reason=fix.reason,
                **along,
                colon=_thinned(fix.colon_mm),
                scope=_thinned(fix.scope_mm),
            )

    def tick(self, time_s: float) -> None:
        """Call it once or twice a second."""
        self.emit("tick", time_s, frames=self.frames)
        self.record.sync()

    def end(self, time_s: float) -> None:
        self._unsaved |= {
            finding.id: (finding, best) for finding, best in self._tracker.ended(everything=True)
        }
        self._save_findings()
        self.tick(time_s)
        self.emit("end", time_s)
        self.record.close()


def _listed(values: np.ndarray, decimals: int) -> list:
    """JSON has no NaN."""
    return np.where(np.isnan(values), None, values.round(decimals)).tolist()  # type: ignore[call-overload]


def _thinned(points_mm: np.ndarray) -> list[list[int]]:
    rows = np.linspace(0, len(points_mm) - 1, min(len(points_mm), SHAPE_POINTS)).round().astype(int)
    return points_mm[rows].round().astype(int).tolist()
