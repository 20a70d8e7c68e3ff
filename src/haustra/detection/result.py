"""What is known about one frame."""

from dataclasses import dataclass, field

import numpy as np

from haustra.detection.boxes import Detections
from haustra.detection.drawing import draw_box
from haustra.video.field_of_view import FieldOfView
from haustra.video.picture import Frame
from haustra.video.redaction import Redactor


@dataclass(frozen=True, slots=True)
class TrackedBox:
    """A box that the tracker follows.

    Attributes:
        box: Its index in `FrameResult.boxes`.
        track: The same number for as long as the box stays in view.
        finding: The id of its finding, or 0 while it has none.
        xyxy: Its corners in the frame's pixels, smoothed over time for showing.
        is_shown: Whether it has lasted long enough for a live screen to show it.
    """

    box: int
    track: int
    finding: int
    xyxy: np.ndarray
    is_shown: bool


@dataclass(frozen=True, slots=True)
class DetectionRow:
    """One box as a row of a table, with the columns of `detections.csv`."""

    frame: int
    time_s: float
    file: str
    x1: float
    y1: float
    x2: float
    y2: float
    score: float
    label: str
    track: int | None


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The answer for one frame.

    Attributes:
        frame: The frame itself, not redacted.
        field_of_view: The part of it that the detector saw.
        boxes: In the frame's pixels, best first. It holds weak boxes too, since the tracker follows them.
        class_names: What `boxes.classes` count into.
        threshold: The score from which a box counts.
        tracked: The boxes that the tracker follows. None in a result of `Detector.scan`.
    """

    frame: Frame
    field_of_view: FieldOfView
    boxes: Detections
    class_names: list[str] = field(default_factory=lambda: ["polyp"])
    threshold: float = 0.0
    tracked: tuple[TrackedBox, ...] | None = None
    _redactor: Redactor | None = field(default=None, repr=False)

    def rows(self) -> list[DetectionRow]:
        """The boxes that reach the threshold or are in a finding: `pandas.DataFrame(result.rows())`."""
        frame, boxes = self.frame, self.boxes
        findings = {each.box: each.finding for each in self.tracked or () if each.finding}
        labels = [self.class_names[number] for number in boxes.classes]
        return [
            DetectionRow(
                frame.index, frame.time_s, frame.file, x1, y1, x2, y2, score, label, findings.get(box)
            )
            for box, ((x1, y1, x2, y2), score, label) in enumerate(
                zip(boxes.xyxy.tolist(), boxes.scores.tolist(), labels, strict=True)
            )
            if score >= self.threshold or box in findings
        ]

    def plot(self, redact: bool = True) -> np.ndarray:
        """Draw the frame with its polyps marked.

        Args:
            redact: Whether to take out side panels, text and views from outside the body.

        Returns:
            RGB bytes of the frame's own size.
        """
        rgb = self.frame.rgb if redact else np.array(self.frame.rgb)  # Redaction makes a copy.
        if redact:
            redactor = self._redactor or Redactor()
            rgb = redactor.redact_whole(view := redactor.look(self.frame, self.field_of_view), rgb)
            if view.is_hidden:
                return rgb
        if self.tracked is None:
            for row in self.rows():
                draw_box(rgb, np.array([row.x1, row.y1, row.x2, row.y2]), f"{row.score:.2f}")
        for each in self.tracked or ():
            if each.is_shown:
                draw_box(rgb, each.xyxy, str(each.finding or ""))
        return rgb
