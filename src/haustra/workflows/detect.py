"""`haustra detect`."""

import re
import secrets
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from haustra.detection.backends import Backend
from haustra.detection.boxes import Detections
from haustra.detection.detector import AnyModel, Detector
from haustra.detection.summary import REPORT
from haustra.errors import FileError, HaustraError
from haustra.procedure.overview import stored_overview
from haustra.procedure.pipeline import check_scores
from haustra.procedure.record import is_record
from haustra.progress import log, progress
from haustra.runtime.model import SHIPPED
from haustra.storage.digests import digest, file_digest
from haustra.storage.files import StrPath, existing, listed
from haustra.video.images import is_image
from haustra.video.picture import Frame, Region
from haustra.video.sources import VIDEO_SUFFIXES, Source, sources_under
from haustra.video.striding import one_in
from haustra.workflows.archive.index import has_index, write_index
from haustra.workflows.archive.job import Job, Options, Result, run_job
from haustra.workflows.archive.ledger import Failure, Ledger, distinct_ends, opened_ledger
from haustra.workflows.archive.parts import JoinedVideo, by_folder
from haustra.workflows.archive.planning import Input, plan_jobs, stored_summaries
from haustra.workflows.archive.pseudonyms import pseudonyms_for
from haustra.workflows.archive.runners import run_here, run_on_cluster
from haustra.workflows.review import write_outputs
from haustra.workflows.tracking import TrackingOptions

DetectorFor = Callable[[Source], Detector]


def detect(
    inputs: StrPath | Iterable[StrPath] = (),
    out: StrPath = "results",
    *,
    model: Detector | AnyModel | None = None,
    detections: StrPath | None = None,
    min_score: float | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    stride: int = 1,
    join: bool = False,
    video: bool = True,
    images: bool = True,
    second_look: bool = True,
    device: str = "cpu",
    pseudonyms: StrPath | None = None,
    scheduler: str | None = None,
    tracker: StrPath | None = None,
    plan: StrPath | None = None,
    registration: StrPath | None = None,
    sensors: Sequence[str] = (),
    delay_s: float = 0.0,
) -> list[Result]:
    """Find polyps in recordings and stills. What `out` holds already is not done again.

    Args:
        inputs: Videos, stills, DICOM files and folder trees of them. With none, a synthetic clip.
        out: Gets a folder for each input, and an index and tables of them all.
        model: A `Detector`, or anything that one is made from. By default the shipped model.
        detections: A file of another system's boxes, in place of a model.
        min_score: Lists boxes from this score up; 0.01 is enough for AP.
        threshold: The score that makes a finding. By default the model's operating point.
        fps: Reads folders of images as video at this rate.
        stride: Analyses one frame of a video in this many.
        join: Takes the videos of each folder, in name order, as the parts of one procedure.
        video: Whether to write `annotated.mp4`.
        images: Whether to store any image at all: that video, and each finding's best view.
        second_look: False is faster, and finds less. See `Detector`.
        device: `cpu`, `cuda` or `coreml`.
        pseudonyms: Replaces file names, and keeps the key in this CSV file.
        scheduler: The address of a Dask cluster to run on.
        tracker: A recording of the sensors for the one input, timed from the video's first frame.
        plan: The folder that `plan` wrote, to place each finding in the CT.
        registration: A table of points in the tracker and in the CT.
        sensors: The scope's sensors by name, tip first.
        delay_s: How much later than its pose a frame is timed.

    Returns:
        A result for each input. A bad input raises nothing: it is logged, and its result has an `error`.

    Raises:
        HaustraError: If an option is wrong or cannot apply.
    """
    check_scores(threshold, min_score)
    stride = one_in(stride).step
    folder, key = Path(out), Path(pseudonyms) if pseudonyms else None
    if key and key.resolve().is_relative_to(folder.resolve()):
        raise HaustraError(f"{key}: the key would lie among the results. Keep it outside {folder}.")
    tracking = TrackingOptions.of(tracker, plan, registration, sensors, delay_s)
    if join and not inputs:
        raise HaustraError("--join takes the videos of a folder as one procedure. Give that folder.")
    if not second_look and (detections or isinstance(model, Detector)):
        raise HaustraError("--no-second-look applies only to a model file. Leave it out.")
    if detections:
        if model or device != "cpu" or not inputs:
            raise HaustraError(
                "--detections takes the place of a model. Give it with inputs, and no --model or --device."
            )
        detector, file, model_digest = None, "", _named_digest(existing(detections))
    else:
        detector = model if isinstance(model, Detector) else Detector(model, device, second_look=second_look)
        file = "" if callable(model) else str(Path(model or SHIPPED).absolute())  # type: ignore[arg-type]
        # Nothing tells whether a callable has changed, so its results are never taken as done.
        model_digest = detector.backend.digest or secrets.token_hex(8)
    if scheduler and (not file or tracker):
        raise HaustraError("A cluster takes a model file and video alone. Leave out --scheduler.")
    options = Options(
        file, model_digest, device, fps, min_score, threshold, video and images, tracking.is_simulated,
        tracking, stride, images, second_look,
    )  # fmt: skip
    if paths := listed(inputs):
        found = _found_under(paths, folder)
        detector_for = (
            (lambda _: detector) if detector else _from_file(Path(detections or ""), found, options)
        )
        procedures, others = by_folder(found) if join else ([], found)
        sources = [*(Input(parts[0].parent, parts) for parts in procedures), *map(Input, others)]
        return _detect(sources, folder, detector_for, options, key, scheduler)

    from haustra.simulation.clip import write_synthetic_clip

    log.info("No input was given, so this runs on a synthetic clip.")
    with tempfile.TemporaryDirectory() as scratch:
        write_synthetic_clip(clip := Path(scratch, "synthetic.mp4"))
        return _detect(
            [Input(clip)],
            folder,
            lambda _: detector or Detector(),
            replace(options, synthetic=True),
            key,
            None,
        )


def _named_digest(path: Path) -> str:
    """In a folder of boxes, the files' names tell the frames."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return digest([(str(file.relative_to(path)), file_digest(file)) for file in files if file.is_file()])


def _from_file(path: Path, inputs: Sequence[Path], options: Options) -> DetectorFor:
    from haustra.detection.external import ExternalDetections

    external = ExternalDetections(path)

    def detector_for(source: Source) -> Detector:
        joined = source if isinstance(source, JoinedVideo) else None
        try:
            # A part's frames are counted anew, so the ones that a stride picks of it are not known yet.
            stride = options.stride if source.is_video and not joined else 1
            parts = [
                external.for_source(part, inputs, stride) for part in (joined.parts if joined else [source])
            ]
        except FileError as error:  # The index stores this, and the file's name may be a patient's.
            raise FileError(Path("--detections"), error.problem, error.remedy, error.place) from None
        class_names = sorted({name for part in parts if part.boxes for name in part.class_names})
        parts = [replace(part, class_names=class_names or part.class_names) for part in parts]

        def find(frame: Frame, _: Region, min_score: float) -> Detections:
            number, own = joined.in_part(frame) if joined else (0, frame)
            return (boxes := parts[number](own))[boxes.scores >= min_score]

        return Detector(Backend(find, parts[0].class_names, parts[0].threshold, options.model_digest))

    return detector_for


def _found_under(paths: Sequence[Path], out: Path) -> list[Path]:
    """Results are never inputs, unless they are named as such."""
    results = {each.resolve() for each in (out, *filter(is_record, out.glob("*/")))} - {
        path.resolve() for path in paths
    }
    return list(
        {each.resolve(): each for path in paths for each in sources_under(path, results) or [path]}.values()
    )


def _detect(
    inputs: Sequence[Input],
    out: Path,
    detector_for: DetectorFor,
    options: Options,
    key: Path | None,
    scheduler: str | None,
) -> list[Result]:
    if options.fps and all(
        each.parts or (each.path.suffix.lower() in VIDEO_SUFFIXES and each.path.is_file()) for each in inputs
    ):
        raise HaustraError("--fps applies only to folders of images. A video has its own times.")
    are_stills = all(not each.parts and (each.path.is_dir() or is_image(each.path)) for each in inputs)
    if options.stride > 1 and are_stills and not options.fps:
        raise HaustraError("--stride applies only to video. For the frames of a video, give --fps too.")
    if options.tracking.tracker and len(inputs) > 1:
        raise HaustraError(
            f"--tracker belongs to one video, and {len(inputs)} were given. Run them one by one."
        )
    options.tracking.guide()  # An untrained plan is trained first: its model is part of the fingerprint.
    stored = stored_summaries(out)
    jobs = plan_jobs(inputs, out, stored, options, key)
    results = {
        job.name: _brought_up_to_date(Result(out / job.name, stored[job.name]), job.index)
        for job in jobs
        if job.name in stored and stored[job.name].fingerprint == job.fingerprint
    }
    if results:
        log.info("%d of %d are done already.", len(results), len(jobs))
    left = [job for job in jobs if job.name not in results]
    for job, result in _run(left, detector_for, scheduler, in_process=len(jobs) == 1 or not options.model):
        if result.error:
            log.error("Error: %s", job.without_paths(result.error) if key else result.error)
        results[job.name] = Result(out / result.name, result.summary, job.without_paths(result.error))
    # A lone failure starts no index.
    if len(jobs) > 1 or not results[jobs[0].name].error or has_index(out):
        with opened_ledger(out) as ledger:
            _enter(ledger, [(job, results[job.name]) for job in jobs], key)
            write_index(out, ledger)
    return [results[job.name] for job in jobs]


def _enter(ledger: Ledger, outcomes: Sequence[tuple[Job, Result]], key: Path | None) -> None:
    """A failure stays until the same input has been read."""
    ledger.failures = {place: each for place, each in ledger.failures.items() if each.was_there}
    paths = [Path(job.path).resolve() for job, _ in outcomes]
    pseudonyms = pseudonyms_for(paths, key) if key else {}
    stems = Counter(path.stem.casefold() for path in paths)
    for path, source, (job, result) in zip(paths, distinct_ends(paths), outcomes, strict=True):
        place, source = digest(pseudonyms.get(path, str(path)), bool(job.parts)), "" if key else source
        if result.error:
            ledger.failures[place] = Failure(result.name, source, result.error, path.exists())
        else:
            ledger.failures.pop(place, None)
            # A folder may be named for a patient, so it is kept only to tell namesakes apart.
            if stems[path.stem.casefold()] > 1 or re.fullmatch(rf"{re.escape(path.stem)}-\d+", result.name):
                ledger.sources[result.name] = source


def _brought_up_to_date(result: Result, index: str) -> Result:
    """A kill may have come between a result and its report, or in a review."""
    if not (result.folder / REPORT).exists() or not stored_overview(result.folder):
        write_outputs(result.folder, index)
    return result


def _run(
    jobs: Sequence[Job], detector_for: DetectorFor, scheduler: str | None, in_process: bool
) -> Iterator[tuple[Job, Result]]:
    """A lone input runs in this process: with no other to protect, a worker would only cost time."""
    if not jobs:
        return
    with progress(jobs[0].name if len(jobs) == 1 else f"{len(jobs):,} recordings", len(jobs)) as advance:
        if in_process and not scheduler:
            yield from ((job, run_job(job, advance, detector_for=detector_for)) for job in jobs)
        else:
            run = partial(run_on_cluster, scheduler=scheduler) if scheduler else run_here
            for job, outcome in run(run_job, jobs, advance):
                yield job, job.failed(outcome) if isinstance(outcome, Exception) else outcome
