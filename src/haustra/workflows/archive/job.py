"""One input's work, as a description that can be sent to another process, and its result."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from haustra.detection.detector import Detector
from haustra.detection.findings import Finding
from haustra.detection.summary import DETECTIONS, GALLERY, SUMMARY, VIDEO, Summary
from haustra.errors import HaustraError, explained
from haustra.procedure.carry_over import carry_over
from haustra.procedure.events import End, Header
from haustra.procedure.exports import write_machine_files
from haustra.procedure.log import read_header
from haustra.procedure.pipeline import Pipeline, check_one_clock
from haustra.procedure.record import EVENTS, Record, exclusive, open_record
from haustra.procedure.recorder import Recorder
from haustra.storage.digests import digest
from haustra.storage.outputs import Output, OutputTakenError
from haustra.threads import read_ahead
from haustra.video.picture import Frame
from haustra.video.sources import Source, open_source
from haustra.video.striding import one_in, strided
from haustra.workflows.archive.parts import JoinedVideo
from haustra.workflows.archive.worker import JobLostError
from haustra.workflows.review import write_outputs
from haustra.workflows.tracking import TrackingOptions

RESULT_FILES = (SUMMARY, EVENTS, DETECTIONS, VIDEO, f"{GALLERY}/*[0-9].jpg", f"{GALLERY}/*[0-9]-plain.jpg")
MOST_RENAMES = 1000


@dataclass(frozen=True)
class Options:
    model: str
    """The model's file. It is empty for a callable or stored boxes, which run in the caller's process."""
    model_digest: str
    device: str
    fps: float | None
    min_score: float | None
    threshold: float | None
    video: bool
    synthetic: bool = False
    tracking: TrackingOptions = TrackingOptions()  # noqa: RUF009
    stride: int = 1
    gallery: bool = True
    second_look: bool = True

    def fingerprint(self) -> str:
        """Changes when a result would. Paths are no part of it."""
        return digest(replace(self, model="", tracking=TrackingOptions()), self.tracking.digest())


@dataclass(frozen=True)
class Result:
    """What `detect` made of one input.

    Attributes:
        folder: Holds its report, tables and video.
        summary: What `findings.json` holds, or None if the input failed.
        error: Why it failed, or empty.
    """

    folder: Path
    summary: Summary | None
    error: str = ""

    @property
    def name(self) -> str:
        """The name of its folder."""
        return self.folder.name

    @property
    def findings(self) -> list[Finding]:
        """Its polyps; none if it failed."""
        return self.summary.findings if self.summary else []


@dataclass(frozen=True)
class Job:
    path: str
    folder: str
    options: Options
    origin: str = ""
    """A digest of the input's content."""
    fingerprint: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    """Pseudonyms of the input's image files, by their names."""
    earlier: str = ""
    """The name of another result for the same content, whose verdicts a new folder starts with."""
    parts: tuple[Path, ...] = ()
    """The videos to join, of which `path` is the folder."""
    index: str = ""
    """The page in the folder above, which the report links to."""

    @property
    def name(self) -> str:
        return Path(self.folder).name

    def failed(self, error: Exception) -> Result:
        names_the_input = isinstance(error, HaustraError | OSError) and not isinstance(error, JobLostError)
        return Result(Path(self.folder), None, f"{self.path}: " * (not names_the_input) + explained(error))

    def without_paths(self, message: str) -> str:
        """A message about this input, fit to be stored."""
        paths = dict.fromkeys((self.folder, str(Path(self.path).absolute()), self.path), self.name)
        names = {
            name: alias for name, alias in (self.aliases | paths).items() if name in message and name != "."
        }
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(pattern, lambda found: names[found[0]], message) if names else message


def result_output(folder: Path, origin: str) -> Output:
    return Output(folder, origin, RESULT_FILES)


def run_job(
    job: Job,
    advance: Callable[[float], None],
    threads: int | None = None,
    detector_for: Callable[[Source], Detector] | None = None,
) -> Result:
    """Whatever the input does, this raises nothing. `advance` gets each fraction that is done."""
    try:
        options = job.options
        source = JoinedVideo(job.parts) if job.parts else open_source(Path(job.path), options.fps)
        detector = (
            detector_for(source)
            if detector_for
            else _detector(options.model, options.model_digest, options.device, options.second_look)
        )
        for number in range(1, MOST_RENAMES):
            # Another run into the same place may have taken the name since it was planned.
            with suppress(OutputTakenError):
                renamed = job if number == 1 else replace(job, folder=f"{job.folder}-{number}")
                _analyse(renamed, source, detector, advance, threads)
                return Result(Path(renamed.folder), write_outputs(Path(renamed.folder), job.index).summary)
        raise HaustraError(f"{job.folder}: this name is taken, and so are its numbered ones.")
    except Exception as error:
        return job.failed(error)


@lru_cache(maxsize=1)
def _detector(model: str, model_digest: str, device: str, second_look: bool) -> Detector:
    return Detector(model, device, second_look=second_look)


def _analyse(
    job: Job, source: Source, detector: Detector, advance: Callable[[float], None], threads: int | None
) -> None:
    options, folder, tracking = job.options, Path(job.folder), job.options.tracking
    guide, poses = tracking.guide(), tracking.recording()
    if poses:
        check_one_clock(poses, source)
    pipeline = Pipeline(
        detector,
        threshold=options.threshold,
        min_score=options.min_score,
        navigator=guide.navigator if guide else None,
    )
    end_s, stride = 0.0, options.stride if source.is_video else 1

    def frames() -> Iterator[Frame]:
        nonlocal end_s
        for frame in source.frames(threads, one_in(stride)):
            end_s = (frame.time_s + 1 / source.rate_hz) * source.is_video
            advance(1 / source.frame_count if frame.index < source.frame_count else 0)
            yield frame

    is_again, output = (folder / EVENTS).exists(), result_output(folder, job.origin)
    output.check()
    with exclusive(folder) if is_again else nullcontext(), output.writing() as draft:
        run = digest(job.fingerprint, is_again and read_header(folder / EVENTS).get("run"))
        header = Header(
            job.name, job.origin, True, detector.backend.digest, pipeline.threshold, tracking.delay_s,
            options.synthetic, source.is_video, options.min_score, job.fingerprint, run, stride,
        )  # fmt: skip
        rate_hz = source.rate_hz / stride if options.video and source.is_video else None
        colon = guide.colon if guide else None
        recorder = Recorder(draft, header, colon, rate_hz, aliases=job.aliases, gallery=options.gallery)
        with closing(recorder), closing(read_ahead(strided(frames(), stride))) as analysed:
            pipeline.sinks.append(recorder)
            pipeline.run(analysed, poses or (), is_video=source.is_video, workers=threads)
            pipeline.emit(End(job.without_paths(source.damage), time_s=round(end_s, 4)))
        write_machine_files(record := Record(draft, recorder.procedure), draft)
        if is_again or job.earlier:
            carry_over(open_record(folder if is_again else folder.with_name(job.earlier)), record, folder)
