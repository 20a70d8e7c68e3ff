"""A finding: one polyp, however often it leaves the view."""

from dataclasses import dataclass


@dataclass(eq=False)
class Finding:
    """One polyp, as far as it has been seen.

    Attributes:
        id: From 1, in the order of first appearance. Those of joined duplicates are left out.
        first_frame: The first frame with a box on it. `first_s` is that frame's time.
        last_frame: The last one so far, at `last_s`.
        best_frame: The frame in which it scored highest, at `best_s`.
        best_xyxy: Its box there, in the frame's pixels.
        picture_xyxy: The same box in the gallery's image. It is empty if that is hidden, or not written yet.
        confidence: The score in its best frame.
        label: The class in its best frame.
        file: Its best frame's image file, if it came from one.
        appearances: The start and end of each time that it was in view, in seconds.
    """

    id: int
    first_frame: int
    first_s: float
    last_frame: int
    last_s: float
    best_frame: int = 0
    best_s: float = 0.0
    best_xyxy: tuple[float, ...] = ()
    picture_xyxy: tuple[float, ...] = ()
    confidence: float = 0.0
    label: str = ""
    file: str = ""
    appearances: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        self.appearances = self.appearances or ((self.first_s, self.last_s),)

    def was_in_view(self, frame: int, time_s: float, margin_s: float = 0.0) -> bool:
        """Whether a frame lies in one of its appearances. Stills have no time, so there the frame decides."""
        if not self.last_s:
            return frame == self.best_frame
        return any(start_s - margin_s <= time_s <= end_s + margin_s for start_s, end_s in self.appearances)
