"""When a finding is stored, and with which image."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from haustra.detection.duplicates import joined
from haustra.detection.findings import Finding
from haustra.detection.result import FrameResult
from haustra.procedure.events import Header
from haustra.procedure.gallery import marked_view, plain_view, read_view, write_best_view
from haustra.threads import cores, map_ahead
from haustra.video.redaction import Redacted, redact_still

LIVE_SAVE_EVERY_S = 0.5
ENDED_AFTER_S = 3.0  # Out of view for this long, a finding in a file is saved.
STILLS_AT_ONCE = 12  # Looking for text takes most of a still's time, so several share the cores.

BestView = tuple[Redacted | FrameResult, np.ndarray]
"""The video's own image of the best frame or, if the video lacks it, the frame's result; and the box."""


class FindingWriter:
    """Live, a finding is stored twice a second. From a file, it is stored once it has left the view."""

    def __init__(self, folder: Path, header: Header, is_live: bool) -> None:
        self._folder, self._header, self._is_live = folder, header, is_live
        self._latest: dict[int, Finding] = {}
        self._unsaved: set[int] = set()
        self._views: dict[int, BestView] = {}
        self._saved_s: dict[int, float] = {}
        self._picture_xyxy: dict[int, tuple[float, ...]] = {}

    def update(self, finding: Finding) -> None:
        self._latest[finding.id] = finding
        self._unsaved.add(finding.id)

    def set_view(self, finding_id: int, view: BestView) -> None:
        self._views[finding_id] = view
        self._unsaved.add(finding_id)

    def join(self, finding_id: int, ids: tuple[int, ...]) -> None:
        """Make stored findings part of another. It takes the best image, if there is one; theirs go."""
        self.update(finding := joined([self._latest[each] for each in (finding_id, *ids)]))
        for each in ids:
            if self._latest.pop(each).best_frame == finding.best_frame and each in self._picture_xyxy:
                xyxy, rgb = self._picture_xyxy[each], read_view(plain_view(self._folder, each))
                self.set_view(finding.id, (Redacted(rgb, not xyxy, np.ones(2), np.zeros(2)), np.array(xyxy)))
            for view in (plain_view, marked_view):
                view(self._folder, each).unlink(missing_ok=True)

    def due(self, now_s: float) -> list[int]:
        """The ids of those that should be stored now. At infinity, that is all."""
        if not self._header.is_video:
            return sorted(self._unsaved) * (now_s == math.inf or len(self._unsaved) >= STILLS_AT_ONCE)
        if self._is_live:
            due = [
                each
                for each in self._unsaved
                if now_s >= self._saved_s.get(each, -math.inf) + LIVE_SAVE_EVERY_S
            ]
            self._saved_s |= dict.fromkeys(due, now_s)
            return sorted(due)
        return sorted(each for each in self._unsaved if now_s >= self._latest[each].last_s + ENDED_AFTER_S)

    def write_views(self, finding_ids: list[int]) -> None:
        views = {each: self._views.pop(each) for each in finding_ids if each in self._views}
        by_image = defaultdict[int, list[int]](list)  # An image with several findings is redacted once.
        for finding_id, (image, _) in views.items():
            by_image[id(image)].append(finding_id)

        def write(its_ids: list[int]) -> None:
            image = views[its_ids[0]][0]
            safe = redact_still(image.frame, image.field_of_view) if isinstance(image, FrameResult) else image
            for each in its_ids:
                self._picture_xyxy[each] = write_best_view(
                    self._folder, each, safe, views[each][1], self._header.synthetic
                )

        list(map_ahead(write, by_image.values(), cores()))

    def take(self, finding_ids: list[int]) -> Iterator[Finding]:
        """Each as it now stands, with the box in the image that is on disk."""
        self._unsaved -= set(finding_ids)
        for each in finding_ids:
            self._views.pop(each, None)  # One that could not be written.
            yield replace(self._latest[each], picture_xyxy=self._picture_xyxy.get(each, ()))
