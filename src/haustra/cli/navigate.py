"""`haustra navigate` and `haustra replay`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from haustra.cli.shape import Sensors, ShapeModel


def navigate(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="[PLAN] RECORDING",
            help="The folder that `haustra plan` wrote, which --shape can do without. "
            "Then a recording, its folder, or a live igtl://HOST:PORT.",
        ),
    ],
    out: Annotated[Path, Option(help="The folder for tip.csv and the report.")],
    shape: ShapeModel = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    registration: Annotated[
        Path | None, Option(help="A table of points in the tracker and in the CT.")
    ] = None,
    sensors: Sensors = None,
    slicer: Annotated[int | None, Option(min=0, max=65535, help="Serve tip and colon on this port.")] = None,
    seconds: Annotated[float | None, Option(min=0, help="End a live run after this long.")] = None,
) -> None:
    """Place the scope's tip in the CT, and give the way to each target."""
    from haustra.workflows import navigate as workflow

    if len(inputs) not in (2, 1 if shape else 2):
        raise typer.BadParameter("Give a plan and a recording, or a recording and --shape.")
    summary = workflow.navigate(
        inputs[0] if len(inputs) == 2 else None,
        inputs[-1],
        out,
        shape=shape,
        registration=registration,
        sensors=sensors or (),
        slicer_port=slicer,
        seconds=seconds,
    )
    if as_json:
        print(json.dumps(workflow.SUMMARY_FORMAT.stamp(summary), indent=1))
        return
    print(
        "{frames} frames: {tracking:.1%} tracking, {uncertain:.1%} uncertain, {lost:.1%} lost.".format(
            **summary
        )
    )
    if "median_error_mm" in summary:
        errors = "median {median_error_mm:.1f} mm, 95th percentile {p95_error_mm:.1f} mm".format(**summary)
        print(f"Error in the {'simulated ' * summary['simulated']}withdrawal: {errors}.")
    print(f"See {out / 'report.html'}")


def replay(
    recording: Annotated[Path, Argument(help="A recording of any format, or its folder.")],
    port: Annotated[int, Option(min=0, max=65535, help="On this computer.")] = 18944,
    speed: Annotated[float, Option(min=0.01, help="Times the recording's own pace.")] = 1.0,
    sensors: Sensors = None,
) -> None:
    """Serve a recording over OpenIGTLink, as PLUS serves a tracker."""
    from haustra.workflows import replay as workflow

    print(f"Sent {workflow.replay(recording, port, speed, sensors or ())} frames.")


def register(app: typer.Typer) -> None:
    app.command()(navigate)
    app.command()(replay)
