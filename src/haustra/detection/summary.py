"""`findings.json`: what was found in one input, and how."""

from dataclasses import dataclass, field
from pathlib import Path

from haustra.detection.findings import Finding
from haustra.storage.formats import Format

FORMAT = Format("haustra-findings", 1)
SUMMARY, DETECTIONS, VIDEO, REPORT, GALLERY = (
    "findings.json",
    "detections.csv",
    "annotated.mp4",
    "report.html",
    "findings",
)


@dataclass
class Summary:
    """What `findings.json` holds.

    Attributes:
        name: Of the result's folder.
        is_video: If not, the frames were unrelated stills.
        model: The start of the model file's SHA-256.
        threshold: The score that made a finding.
        frames: How many were analysed, over `duration_s`.
        hidden_frames: How many of those the video hides, as not from inside the body.
        partial: Whether something was lost. `damage` says what.
        synthetic: Whether Haustra simulated the input.
        origin: A digest of the input's content, or a random one for a live procedure.
        fingerprint: Changes when the input, the model or an option does.
        min_score: From this score up, `detections.csv` lists every box.
        has_endoscopy: False if no frame showed the inside of a body.
        stride: One frame in this many was analysed.
    """

    name: str
    is_video: bool
    model: str
    threshold: float
    frames: int = 0
    duration_s: float = 0.0
    hidden_frames: int = 0
    partial: bool = False
    damage: str = ""
    synthetic: bool = False
    origin: str = ""
    fingerprint: str = ""
    min_score: float | None = None
    has_endoscopy: bool = True
    findings: list[Finding] = field(default_factory=list)
    stride: int = 1

    def write(self, folder: Path) -> None:
        FORMAT.write(folder / SUMMARY, self)

    @classmethod
    def read(cls, folder: Path) -> "Summary":
        """From a result's folder. Raises `HaustraError` if it is missing or damaged."""
        return FORMAT.read(folder / SUMMARY, cls)


@dataclass
class Timeline:
    """The highest score in each half second."""

    bin_s: float = 0.5
    scores: list[float] = field(default_factory=list)

    def add(self, time_s: float, score: float) -> None:
        while time_s / self.bin_s > 2**16:  # Keeps it small whatever a timestamp says.
            self.bin_s, self.scores = (
                2 * self.bin_s,
                [max(self.scores[n : n + 2]) for n in range(0, len(self.scores), 2)],
            )
        place = int(time_s / self.bin_s)
        self.scores += [0.0] * (place + 1 - len(self.scores))
        self.scores[place] = max(self.scores[place], score)
