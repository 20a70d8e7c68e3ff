"""A record, played on the console for review."""

import threading
from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from typing import Any

from haustra.console import corrections
from haustra.console.base import Console, JpegFrame
from haustra.console.commands import Command, Cut, Draw, Play, StepFrame
from haustra.console.player import Player
from haustra.errors import HaustraError, explained
from haustra.procedure import events
from haustra.procedure.blanking import finish_blanks, paint
from haustra.procedure.log import EVENT, read_lines
from haustra.procedure.record import EVENTS, Record, add_edit

PLAYING_S, PAUSED_S = 0.008, 0.1
EDIT_NAMES = {
    "verdict": "the verdict on {id}",
    "note": "the note on {id}",
    "polyp": "the fields of {id}",
    "details": "the procedure's fields",
    "cecum": "the cecum",
    "add": "adding {id}",
    "redraw": "the box of {id}",
    "merge": "merging {id} into {into}",
    "split": "splitting {id}",
}


class ReviewConsole(Console):
    is_live = False

    def __init__(self, record: Record) -> None:
        super().__init__(record.folder, record.procedure, threading.RLock())
        self.record, self.player = record, Player(record.video, record.procedure.time_s)
        self.fault = ""
        """What could not be saved or blanked."""
        self._marks: dict[float, list[list[int]]] = {}
        self._tip_lines: list[bytes] = []
        self._parsed = lru_cache(64)(EVENT.validate_json)
        self._changed, self._background = threading.Event(), ThreadPoolExecutor(1)
        self._blanked: float | None = None
        self._message = 0, ""

    def now_s(self) -> float:
        return self.player.now_s

    def run(self) -> None:
        threading.Thread(target=self._load_marks_and_tips, daemon=True).start()
        with closing(self.player), self._background:
            shown = None
            while not self.stop.is_set():
                self._changed.clear()
                time_s, blanks = self.player.frame_time(self.now_s()), list(self.procedure.blanks)
                wanted = time_s, len(blanks), self._boxes(time_s or 0.0)
                if time_s is not None and wanted != shown and (image := self.player.image(time_s)):
                    # The file may still be waiting for its blanks.
                    rgb = paint(image[1], (blank for blank in blanks if blank.covers(-1, time_s)))
                    self.picture.put(JpegFrame.of(time_s, rgb, (shown := wanted)[2]))
                self._changed.wait(PLAYING_S if self.player.is_playing else PAUSED_S)
            self.keep_typed()

    def _load_marks_and_tips(self) -> None:
        if self.procedure.path:  # Of these long lines, only the few that are shown are ever parsed.
            lines = (line for _, line in read_lines(self.folder / EVENTS, ["tip"]))
            self._tip_lines = [line for line in lines if b'"tip"' in line and line.endswith(b"}\n")][::3]
        for event in self.record.events("marks"):
            if isinstance(event, events.StoredMarks):
                self._marks[round(event.time_s, 2)] = event.boxes

    def _boxes(self, time_s: float) -> list[list[int]]:
        near = (self._marks.get(round(time_s + slip_s, 2)) for slip_s in (0, -1e-4, 1e-4))
        with self.lock:
            return [
                [one.finding.id if (one := self.procedure.finding_of(track, time_s)) else 0, *corners]
                for track, *corners in next(filter(None, near), [])
            ]

    def health(self) -> dict[str, str]:
        return {"saving": self.fault} if self.fault else {}

    def tip(self) -> events.StoredTip | None:
        if not (lines := self._tip_lines):
            return None
        from haustra.procedure.guidance import LONGEST_GAP_S  # It brings in SciPy.

        now_s = self.now_s()
        tip = self._parsed(
            lines[max(bisect_right(lines, now_s, key=lambda line: self._parsed(line).time_s) - 1, 0)]
        )
        return tip if isinstance(tip, events.StoredTip) and abs(now_s - tip.time_s) < LONGEST_GAP_S else None

    def setup(self) -> dict[str, Any]:
        return super().setup() | {"picture": self.player.has_video}

    def own_state(self) -> dict[str, Any]:
        last = self.procedure.last_decision
        return {
            "playing": self.player.is_playing,
            "undo": last and EDIT_NAMES[last.kind].format(**vars(last)),
            "undo_id": getattr(last, "id", None),
            "looping": self.player.is_looping,
            "message": self._message,
            "blanking": self._blanked,
        }

    def act(self, command: Command) -> None:
        try:
            match command:
                case Play():
                    self.player.play(command)
                case StepFrame():
                    self.player.step(command.by)
                case Draw():
                    self._store(corrections.draw(self.record, self.player, command))
                case Cut():
                    self._store(corrections.cut(self.record, self.player, command))
                case events.Merge():
                    self._store(corrections.merge(self.record, command))
                case events.Blank():
                    self._store(command)
                    self._blanked = 0.0
                    self._background.submit(self._blank)
                case _ if isinstance(command, events.Edit):
                    self._store(replace(command, time_s=min(max(command.time_s, 0), self.procedure.time_s)))
        except HaustraError as error:
            self._message = self._message[0] + 1, str(error)
        except OSError as error:
            self.fault = f"An edit was not saved: {error.strerror or 'a write failed'}"
        self._changed.set()

    def _store(self, edit: events.Edit) -> None:
        with self.lock:
            add_edit(self.record, edit)

    def _blank(self) -> None:
        try:
            finish_blanks(self.record, lambda done: setattr(self, "_blanked", min(done, 1)))
            self.player.reopen()
        except Exception as error:
            self.fault = f"Blanking is not finished: {explained(error)}"
        self._blanked = None
