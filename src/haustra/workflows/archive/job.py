"""One input's work, as a description that can be sent to another process, and its result."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from haustra.detection.analysis import Analysis, Settings
from haustra.detection.detector import Detector
from haustra.detection.summary import DETECTIONS, GALLERY, REPORT, SUMMARY, VIDEO, Summary
from haustra.detection.tracker import Finding
from haustra.errors import HaustraError, one_line
from haustra.pages.detection_report import write_report
from haustra.storage.files import replacing_files, sweep
from haustra.video.sources import Source, open_source
from haustra.workflows.archive.worker import JobLostError

RESULT_FILES = (SUMMARY, DETECTIONS, VIDEO, REPORT, GALLERY)


@dataclass(frozen=True)
class Options:
    model: str
    model_digest: str
    device: str
    fps: float | None
    settings: Settings


@dataclass(frozen=True)
class Job:
    path: str
    folder: str
    options: Options
    origin: str = ""
    fingerprint: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    """Pseudonyms of the input's image files, by their names."""

    @property
    def name(self) -> str:
        return Path(self.folder).name

    def explain(self, error: Exception) -> str:
        """Whatever one input does, it ends as one line."""
        if isinstance(error, JobLostError):
            return f"{self.path}: {error}"
        if isinstance(error, HaustraError | OSError):
            return one_line(error)
        return f"{self.path}: it could not be read ({type(error).__name__}: {error})."

    def without_paths(self, message: str) -> str:
        """A message about this input, fit to be stored."""
        paths = dict.fromkeys((self.folder, str(Path(self.path).absolute()), self.path), self.name)
        names = {
            name: alias for name, alias in (self.aliases | paths).items() if name in message and name != "."
        }
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(pattern, lambda found: names[found[0]], message) if names else message


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: Summary | None
    """None if the input failed."""
    error: str = ""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def findings(self) -> list[Finding]:
        return self.summary.findings if self.summary else []


def run_job(
    job: Job, source: Source, detector: Detector, advance: Callable[[float], None], threads: int | None = None
) -> Summary:
    folder = Path(job.folder)
    sweep(folder)
    with replacing_files(folder, RESULT_FILES) as draft:
        analysis = Analysis(source, job.name, detector, job.options.settings, draft)
        summary = analysis.run(advance, job.aliases, threads)
        summary.origin, summary.fingerprint = job.origin, job.fingerprint
        summary.damage = job.without_paths(summary.damage)
        write_report(draft, summary, analysis.timeline, VIDEO if analysis.has_video else None)
        summary.write(draft)
    return summary


_detector = lru_cache(1)(lambda options: Detector(options.model, options.device))


def run_in_worker(job: Job, advance: Callable[[float], None], threads: int) -> None:
    source = open_source(Path(job.path), job.options.fps)
    run_job(
        job, source, _detector(job.options), lambda done: advance(done / max(source.frame_count, 1)), threads
    )
