"""`haustra shape train`, `predict` and `evaluate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from haustra.errors import HaustraError, require_extra
from haustra.evaluation.shape import BASELINES, Evaluation, leave_one_out
from haustra.progress import log
from haustra.scope.formats import phantom
from haustra.scope.reading import RECORDING_IN_FOLDER, read_recording
from haustra.scope.recording import Recording
from haustra.shape.estimator import Estimator, ShapeEstimate, TrainingSet
from haustra.shape.estimators.sen import PAST_FRAMES, Sen
from haustra.shape.methods import DEFAULT_METHOD, FITS, KINDS, Fit, load_estimator
from haustra.storage.files import StrPath, replacing_files
from haustra.storage.formats import Format
from haustra.storage.tables import writing_table

EVALUATION_FORMAT = Format("haustra-shape-evaluation", 1)
PROTOCOLS = {"all": 0, "paper": PAST_FRAMES}
"""The first frame that each scores."""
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
    recordings = [read_recording(path) for path in paths]
    count = Counter(recording.name for recording in recordings)
    return [
        replace(recording, name=str(path)) if count[recording.name] > 1 else recording
        for recording, path in zip(recordings, paths, strict=True)
    ]


def keep_inputs(out: StrPath, inputs: Sequence[StrPath | None]) -> None:
    """Refuse to write a result over one of the files that it is made from."""
    paths = [Path(path).resolve() for path in inputs if path]
    if Path(out).resolve() in [*paths, *(path / RECORDING_IN_FOLDER for path in paths)]:
        raise HaustraError(f"{out}: one of the inputs would be written over. Rename it, or change --out.")


def train_shape(
    recordings: Sequence[StrPath], out: StrPath, method: str = DEFAULT_METHOD, seed: int = 0, terms: str = ""
) -> Estimator:
    """Fit an estimator and save it as one file. `terms`, those of the data, are kept in it."""
    keep_inputs(out, recordings)
    fit, training = fit_function(method), TrainingSet.of(_read_all(recordings))
    if len(recordings) == 1:
        log.warning("One recording cannot show how runs differ, so errors will be larger than stated.")
    if not terms and any(Path(path).suffix.lower() == ".dat" for path in recordings):
        terms = phantom.TERMS
    estimator = replace(fit(training, seed), terms=terms)
    estimator.save(out)
    return estimator


def predict_shape(recording: StrPath, model: StrPath, out: StrPath) -> ShapeEstimate:
    """Estimate the colon in every frame, and write a CSV row for each frame and marker."""
    keep_inputs(out, [recording, model])
    estimator = load_estimator(model)
    run = estimator.layout.match(read_recording(recording))
    _check_registered(run, estimator)
    estimate = estimator.predict(run)
    values = np.concatenate([estimate.markers_mm, estimate.radius_mm[..., None]], axis=2).round(3)
    with writing_table(
        Path(out), ("frame", "time_s", "marker", "x_mm", "y_mm", "z_mm", "radius_mm")
    ) as write:
        for frame, time_s in enumerate(run.time_s.round(6).tolist()):
            for marker, (*point_mm, radius_mm) in enumerate(values[frame].tolist(), start=1):
                write([frame, time_s, marker, *point_mm, "" if np.isnan(radius_mm) else radius_mm])
    return estimate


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
    """Leave each recording out in turn, for `methods` and the baselines. `out` is a folder for the report.

    The protocol "paper" scores the frames after the 20th, without the released run that the paper lacks.
    """
    if protocol not in PROTOCOLS:
        raise HaustraError(f"There is no protocol {protocol!r}. Choose from: {', '.join(PROTOCOLS)}.")
    fits = {method: fit_function(method) for method in (*methods, *BASELINES)}
    if protocol == "paper":
        recordings = [path for path in recordings if Path(path).stem != phantom.NOT_IN_PAPER]
    if out is None:
        return leave_one_out(_read_all(recordings), fits, seed, PROTOCOLS[protocol])

    from haustra.pages.shape_report import write_shape_report

    with replacing_files(Path(out)) as folder:
        evaluation = leave_one_out(_read_all(recordings), fits, seed, PROTOCOLS[protocol])
        EVALUATION_FORMAT.write_json(folder / "evaluation.json", evaluation.to_json())
        write_shape_report(folder, evaluation)
    return evaluation
