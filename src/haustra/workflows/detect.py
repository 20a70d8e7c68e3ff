"""`haustra detect`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from haustra.detection.analysis import Settings
from haustra.detection.detector import Detector
from haustra.detection.summary import Summary
from haustra.errors import HaustraError
from haustra.progress import log, progress
from haustra.storage.files import StrPath, listed, sweep
from haustra.video.sources import Source, open_source, sources_under
from haustra.workflows.archive.index import write_index
from haustra.workflows.archive.job import Job, Options, Result, run_in_worker, run_job
from haustra.workflows.archive.planning import plan_jobs, stored_summaries
from haustra.workflows.archive.runners import run_here, run_on_cluster


def detect(
    inputs: StrPath | Iterable[StrPath] = (),
    out: StrPath = "results",
    *,
    model: StrPath | None = None,
    min_score: float | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    video: bool = True,
    device: str = "cpu",
    pseudonyms: StrPath | None = None,
    scheduler: str | None = None,
) -> list[Result]:
    """Find polyps in videos, stills and folder trees of them, and write a folder for each in `out`.

    With no input, it runs on a synthetic clip. What `out` holds already is not done again. A bad input
    raises nothing: it is logged, and its result has an `error`.
    """
    for name, score in (("min_score", min_score), ("threshold", threshold)):
        if score is not None and not 0 <= score <= 1:
            raise HaustraError(f"{name} is {score}. Scores run from 0 to 1.")
    folder, key = Path(out), Path(pseudonyms) if pseudonyms else None
    if key and key.resolve().is_relative_to(folder.resolve()):
        raise HaustraError(f"{key}: the key would lie among the results. Keep it outside {folder}.")
    detector = Detector(model, device)
    settings = Settings(min_score, threshold, video)
    options = Options(str(detector.model.path.absolute()), detector.model.digest, device, fps, settings)
    if not (paths := listed(inputs)):
        return [_detect_synthetic(folder, detector, options)]

    stored = stored_summaries(folder)
    results_at = {(folder / name).resolve() for name in (*stored, "")} - {path.resolve() for path in paths}
    found = {each.resolve(): each for path in paths for each in sources_under(path, results_at) or [path]}
    jobs = plan_jobs(list(found.values()), folder, stored, options, key)
    results = {name: Result(folder / name, summary) for name, summary in stored.items()}
    left = [job for job in jobs if job.name not in stored or stored[job.name].fingerprint != job.fingerprint]
    if len(left) < len(jobs):
        log.info("%d of %d are done already.", len(jobs) - len(left), len(jobs))
    for job, error in _run(left, detector, scheduler, alone=len(jobs) == 1):
        if error:
            log.error("Error: %s", job.without_paths(error) if key else error)
        summary = None if error else Summary.read(folder / job.name)
        results[job.name] = Result(folder / job.name, summary, job.without_paths(error))
    if len(results) > 1 and (len(jobs) > 1 or not results[jobs[0].name].error):
        sweep(folder)
        write_index(folder, results.values())
    return [results[job.name] for job in jobs]


def _run(
    jobs: Sequence[Job], detector: Detector, scheduler: str | None, alone: bool
) -> Iterator[tuple[Job, str]]:
    if not jobs:
        return
    if (
        alone and not scheduler
    ):  # There is no other input to protect, so a second process would only cost time.
        try:
            _analyse(jobs[0], open_source(Path(jobs[0].path), jobs[0].options.fps), detector)
        except Exception as error:
            yield jobs[0], jobs[0].explain(error)
        else:
            yield jobs[0], ""
        return
    with progress(f"{len(jobs):,} recordings", len(jobs)) as advance:
        run = partial(run_on_cluster, scheduler=scheduler) if scheduler else run_here
        for job, failure in run(run_in_worker, jobs, advance):
            yield job, job.explain(failure) if failure else ""


def _analyse(job: Job, source: Source, detector: Detector) -> Summary:
    with progress(job.name, source.frame_count or None) as advance:
        return run_job(job, source, detector, advance)


def _detect_synthetic(out: Path, detector: Detector, options: Options) -> Result:
    from haustra.simulation.clip import SyntheticClip

    log.info("No input was given, so this runs on a synthetic clip.")
    clip = SyntheticClip()
    options = replace(options, settings=replace(options.settings, synthetic=True))
    (job,) = plan_jobs([clip.path], out, stored_summaries(out), options, None)
    return Result(Path(job.folder), _analyse(job, clip, detector))
