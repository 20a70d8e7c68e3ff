"""`haustra shape`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

METHODS = "course (ours), sen, sen-no-relative, forest, ridge or mean"

Recordings = Annotated[list[Path], Argument(help="Recordings with markers, all in one CT's coordinates.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="For SEN and the forest.")]
Sensors = Annotated[list[str] | None, Option("--sensor", help="A sensor's id. Repeat it, from the tip back.")]
ShapeModel = Annotated[
    Path | None, Option("--shape", metavar="MODEL", help="Estimate the colon by a model from `shape train`.")
]
Icp = Annotated[bool, Option(help="Refine the landmarks' registration by iterative closest point.")]
LANDMARKS_HELP = "A table of points known both to a device and in the CT."
CENTERLINE_HELP = "The colon's centerline, anus first: a table or a Slicer curve."


def train(
    recordings: Recordings,
    out: Annotated[Path, Option(help="The model file to write.")],
    method: Annotated[str, Option(help=f"{METHODS}.")] = "course",
    seed: Seed = 0,
    terms: Annotated[str, Option(help="The terms of the data, to keep in the model.")] = "",
) -> None:
    """Fit a shape estimator."""
    from haustra.workflows.shape import train_shape

    estimator = train_shape(recordings, out, method, seed, terms)
    sensors, markers = len(estimator.layout.sensors), len(estimator.arrays["mean_mm"])
    print(f"{out}: {method}, {sensors} sensors, {markers} markers")


def predict(
    recording: Annotated[Path, Argument(help="A recording in the coordinates of the model's CT.")],
    model: Annotated[Path, Option(help="A file from `haustra shape train`.")],
    out: Annotated[Path, Option(help="The CSV to write.")],
) -> None:
    """Estimate the colon in every frame."""
    from haustra.workflows.shape import predict_shape

    frames, markers = predict_shape(recording, model, out).radius_mm.shape
    print(f"{out}: {markers} markers in {frames} frames")


def evaluate(
    recordings: Recordings,
    method: Annotated[list[str] | None, Option(help=f"{METHODS}. Repeat it to compare several.")] = None,
    protocol: Annotated[str, Option(help="all: every frame. paper: its runs, after frame 20.")] = "all",
    out: Annotated[Path | None, Option(help="A folder for the report, with plots and a 3D replay.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
    seed: Seed = 0,
) -> None:
    """Leave one recording out at a time, beside the no-sensor baseline."""
    from haustra.workflows.shape import DEFAULT_METHOD, EVALUATION_FORMAT, evaluate_shape

    evaluation = evaluate_shape(recordings, method or [DEFAULT_METHOD], protocol, out, seed)
    if as_json:
        print(json.dumps(EVALUATION_FORMAT.stamp(evaluation.to_json()), indent=1))
        return

    from haustra.pages.shape_report import shape_tables

    for title, rows in shape_tables(evaluation).items():
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(title)
        for name, *cells in rows:
            print(" ", name.ljust(widths[0]), *map(str.rjust, cells, [width + 2 for width in widths[1:]]))
        print()
    print(f"Report: {out / 'report.html'}" if out else "Add --out DIR for plots and a 3D replay.")


def convert(
    recording: Annotated[Path, Argument(help="A PLUS sequence, NDI's CSV, a phantom .dat, or our CSV.")],
    out: Annotated[Path, Option(help="The CSV to write.")],
    sensors: Sensors = None,
    landmarks: Annotated[Path | None, Option(help=LANDMARKS_HELP)] = None,
    centerline: Annotated[Path | None, Option(help=CENTERLINE_HELP)] = None,
    icp: Icp = True,
) -> None:
    """Write a tracker's file as Haustra's CSV, and register it to the CT."""
    from haustra.workflows.shape_data import convert_recording

    converted, alignment = convert_recording(recording, out, sensors or (), landmarks, centerline, icp)
    if alignment:
        print(alignment)
    print(f"{out}: {len(converted.sensors)} sensors in {len(converted)} frames")


def record(
    tracker: Annotated[Path, Argument(help="The tracker's recording of the run.")],
    frames: Annotated[Path, Argument(help="A table of the camera's frames: time_s, color, depth.")],
    out: Annotated[Path, Option(help="The folder to write; it is a recording.")],
    calibration: Annotated[Path, Option(help="The camera's calibration, as JSON.")],
    centerline: Annotated[Path, Option(help=CENTERLINE_HELP)],
    surface: Annotated[Path, Option(help="The colon's outer surface: STL, PLY or OBJ.")],
    landmarks: Annotated[Path, Option(help=LANDMARKS_HELP)],
    markers: Annotated[int | None, Option(min=1, help="How many; by default what most frames show.")] = None,
    marker_radius: Annotated[float, Option(min=1, help="In mm.")] = 8.0,
    marker_hue: Annotated[float, Option(min=0, max=360, help="0 is red, 120 green, 240 blue.")] = 220.0,
    corrections: Annotated[Path | None, Option(help="A reviewed copy of doubts.csv.")] = None,
    camera_start: Annotated[
        float | None,
        Option(help="Seconds into the tracker's recording of the first frame; by default found."),
    ] = None,
    sensors: Sensors = None,
    icp: Icp = True,
) -> None:
    """Make a training recording from a tracker's poses and RGB-D frames of coloured markers."""
    from haustra.workflows.shape_data import MarkerLook, Rig, record_shape

    look = MarkerLook(marker_radius, marker_hue)
    rig = Rig(calibration, centerline, surface, landmarks, markers, look, sensors or (), icp)
    capture = record_shape(tracker, frames, rig, out, corrections, camera_start)
    print(*capture.alignments, sep="\n")
    found = "given" if capture.clock_correlation is None else f"correlation {capture.clock_correlation:.2f}"
    print(f"The camera starts {capture.camera_start_s:.2f} s into the tracker's recording ({found}).")
    count = capture.recording.required_markers().shape[1]
    print(f"{out}: {count} markers in {len(capture.recording)} frames")
    if capture.doubts:
        doubtful = len({doubt.frame for doubt in capture.doubts})
        print(f"{len(capture.doubts)} doubtful markers in {doubtful} frames are left out.")
        print(f"See {capture.doubts_file}")


def register(app: typer.Typer) -> None:
    shape = typer.Typer(no_args_is_help=True, help="Estimate the colon's shape from the scope's sensors.")
    for command in (train, predict, evaluate, convert, record):
        shape.command()(command)
    app.add_typer(shape, name="shape")
