"""`haustra shape train`, `predict` and `evaluate`."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from haustra.errors import HaustraError, require_extra
from haustra.evaluation.shape import BASELINES, Evaluation, leave_one_out
from haustra.geometry.points import POSITION
from haustra.navigation.placement import with_the_patient_still
from haustra.progress import log
from haustra.scope.formats import phantom
from haustra.scope.reading import read_recording, recording_file
from haustra.scope.recording import Recording
from haustra.shape.estimator import Estimator, ShapeEstimate, TrainingSet
from haustra.shape.estimators.forest import Forest
from haustra.shape.estimators.sen import PAST_FRAMES, Sen, SenWithoutRelative
from haustra.shape.methods import DEFAULT_METHOD, FITS, KINDS, Fit, load_estimator
from haustra.shape.training_range import with_training_range
from haustra.storage.digests import content_digest
from haustra.storage.files import StrPath
from haustra.storage.formats import Format
from haustra.storage.outputs import Output, writing_file
from haustra.storage.tables import writing_table

EVALUATION_FORMAT = Format("haustra-shape-evaluation", 1)
PROTOCOLS = {"all": 0, "paper": PAST_FRAMES}
"""The first frame that each scores."""
MARKER_COLUMNS = ("frame", "time_s", "marker", *POSITION, "radius_mm")
SEEDED_METHODS = (Sen.method, SenWithoutRelative.method, Forest.method)
FEWEST_FOR_RADII = 4  # Training runs. With two, the 90% ball holds 80% on the real phantom.
UNREGISTERED_MM = 150.0  # No scope inside a colon lies this far from all of its markers.


def fit_function(method: str) -> Fit:
    if method not in KINDS:
        raise HaustraError(f"There is no method {method!r}. Choose from: {', '.join(KINDS)}.")
    if method in FITS:
        return FITS[method]
    require_extra("train", "torch", "Training SEN")
    from haustra.training.sen.fitting import fit_sen

    return partial(fit_sen, relative=method == Sen.method)


def _read_all(paths: Sequence[StrPath]) -> list[Recording]:
    """Recordings that share a name are told apart by their paths."""
    recordings = [with_the_patient_still(read_recording(path)) for path in paths]
    count = Counter(recording.name for recording in recordings)
    return [
        replace(recording, name=str(path)) if count[recording.name] > 1 else recording
        for recording, path in zip(recordings, paths, strict=True)
    ]


def recordings_digest(paths: Sequence[StrPath]) -> str:
    return content_digest(map(recording_file, paths))


def known_terms(paths: Sequence[StrPath]) -> str:
    return phantom.TERMS * any(Path(path).suffix.lower() == ".dat" for path in paths)


def _check_seed(seed: int, methods: Sequence[str]) -> None:
    if seed and not set(methods) & set(SEEDED_METHODS):
        raise HaustraError(f"Only {', '.join(SEEDED_METHODS)} draw at random, so --seed cannot apply here.")


def train_shape(
    recordings: Sequence[StrPath], out: StrPath, method: str = DEFAULT_METHOD, seed: int = 0, terms: str = ""
) -> Estimator:
    """Fit an estimator of the colon's shape, and save it as one file.

    Args:
        recordings: Recordings with markers, all in one CT's coordinates.
        out: The model's file.
        method: `course`, `sen`, `sen-no-relative`, `forest`, `ridge` or `mean`.
        seed: For SEN and the forest.
        terms: The terms of the data, which are kept in the model.

    Returns:
        The fitted estimator.

    Raises:
        HaustraError: A recording has no markers, or `out` exists and was not trained on these recordings.
    """
    fit = fit_function(method)
    _check_seed(seed, [method])
    with writing_file(Path(out), recordings_digest(recordings)) as draft:
        training = TrainingSet.of(_read_all(recordings))
        if len(recordings) < FEWEST_FOR_RADII:
            log.warning("So few recordings hardly show how runs differ: errors will be larger than stated.")
        estimator = replace(
            with_training_range(fit(training, seed), training), terms=terms or known_terms(recordings)
        )
        estimator.save(draft)
    return estimator


def predict_shape(recording: StrPath, model: StrPath, out: StrPath) -> ShapeEstimate:
    """Estimate the colon in every frame of a recording.

    Args:
        recording: In the coordinates of the model's CT.
        model: A file from `train_shape`.
        out: The CSV to write, with a row for each frame and marker.

    Returns:
        The estimate, with a leading axis of frames.

    Raises:
        HaustraError: The recording is not registered, or `out` exists and is not of this recording.
    """
    with writing_file(Path(out), recordings_digest([recording])) as draft:
        estimator = load_estimator(model)
        run = estimator.layout.match(*_read_all([recording]))
        _check_registered(run, estimator)
        estimate = estimator.predict(run)
        with writing_table(draft, MARKER_COLUMNS) as write:
            for frame, time_s in enumerate(run.time_s.tolist()):
                one = ShapeEstimate(estimate.markers_mm[frame], estimate.radius_mm[frame])
                for row in marker_rows(frame, time_s, one):
                    write(row)
    return estimate


def marker_rows(frame: int, time_s: float, estimate: ShapeEstimate) -> Iterator[list[object]]:
    values = np.column_stack([estimate.markers_mm, estimate.radius_mm]).round(3).tolist()
    for marker, (*point_mm, radius_mm) in enumerate(values, start=1):
        yield [frame, round(time_s, 6), marker, *point_mm, "" if math.isnan(radius_mm) else radius_mm]


def _check_registered(run: Recording, estimator: Estimator) -> None:
    seen = ~np.isnan(run.position_mm[..., 0])
    if not seen.any():
        raise HaustraError(f"{run.name}: no sensor works in any frame, so there is nothing to estimate from.")
    for index in np.flatnonzero(~seen.any(axis=0)):
        log.warning("%s: sensor %s is missing in every frame.", run.name, run.sensors[index])
    nearest_mm = KDTree(estimator.arrays["mean_mm"]).query(run.position_mm[seen])[0].min()
    if nearest_mm > UNREGISTERED_MM:
        raise HaustraError(
            f"{run.name}: its sensors never come within {nearest_mm:.0f} mm of the model's colon, so they "
            "are not in the CT's coordinates. Register them with `haustra shape convert --landmarks`."
        )


def evaluate_shape(
    recordings: Sequence[StrPath],
    methods: Sequence[str] = (DEFAULT_METHOD,),
    protocol: str = "all",
    out: StrPath | None = None,
    seed: int = 0,
) -> Evaluation:
    """Leave each recording out in turn, and measure each method beside the baselines.

    Args:
        recordings: Two or more with markers, all in one CT's coordinates.
        methods: As for `train_shape`. The first is the one that the report replays.
        protocol: `all` scores every frame. `paper` scores those after the 20th, and leaves out the released
            run that the paper lacks.
        out: A folder for `evaluation.json`, `errors.png` and `report.html`.
        seed: For SEN and the forest.

    Returns:
        Every estimate, with the figures as methods: `mean_mm()` is the headline.

    Raises:
        HaustraError: Two recordings are the same, or `out` holds a report of others.
    """
    if protocol not in PROTOCOLS:
        raise HaustraError(f"There is no protocol {protocol!r}. Choose from: {', '.join(PROTOCOLS)}.")
    fits = {method: fit_function(method) for method in (*methods, *BASELINES)}
    _check_seed(seed, methods)
    if protocol == "paper" and any(Path(path).stem == phantom.NOT_IN_PAPER for path in recordings):
        log.info("%s is left out, as it is not in the paper.", phantom.NOT_IN_PAPER)
        recordings = [path for path in recordings if Path(path).stem != phantom.NOT_IN_PAPER]
    if out is None:
        return leave_one_out(_read_all(recordings), fits, seed, PROTOCOLS[protocol])

    from haustra.pages.shape_report import write_shape_report

    names = ["evaluation.json", "report.html", "errors.png"]
    with Output(Path(out), recordings_digest(recordings), names).writing() as folder:
        evaluation = leave_one_out(_read_all(recordings), fits, seed, PROTOCOLS[protocol])
        EVALUATION_FORMAT.write_json(folder / "evaluation.json", evaluation.to_json())
        write_shape_report(folder, evaluation)
    return evaluation
