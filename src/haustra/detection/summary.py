"""`findings.json`: what was found in one input, and how."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from haustra.detection.tracker import Finding
from haustra.errors import HaustraError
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
    name: str
    is_video: bool
    model: str
    """The start of the model file's SHA-256."""
    threshold: float
    frames: int = 0
    duration_s: float = 0.0
    hidden_frames: int = 0
    """Analysed, but blanked in the video."""
    partial: bool = False
    damage: str = ""
    synthetic: bool = False
    origin: str = ""
    """Tells this input from another of the same name, without giving its path."""
    fingerprint: str = ""
    """Changes when the input, the model or an option does."""
    findings: list[Finding] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        FORMAT.write_json(folder / SUMMARY, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Summary":
        content = FORMAT.read_json(folder / SUMMARY)
        try:
            content["findings"] = [Finding(**finding) for finding in content["findings"]]
            return cls(**content)
        except (KeyError, TypeError):
            raise HaustraError(f"{folder / SUMMARY}: it is damaged. Run detect again.") from None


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
