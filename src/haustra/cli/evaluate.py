import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from haustra.cli.detect import Device, ModelFile
from haustra.cli.train import Images, PolypClasses


def evaluate(
    labels: Annotated[
        Path, Argument(help="Boxes in any label format or, with --videos, a sheet of time slices.")
    ],
    model: ModelFile = None,
    detections: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Score these: a table, COCO results, Ultralytics' output, or detect's folder.",
        ),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="FILE", help="Compare with this model, these detections, or 'shipped'.")
    ] = None,
    videos: Annotated[
        list[Path] | None, Option(help="The recordings that the sheet labels. Repeatable.")
    ] = None,
    images: Images = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="S",
            help="For both systems. [default: each one's operating point, or 0.5 if it states none]",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Gets a report with plots and the worst cases.")
    ] = None,
    device: Device = "cpu",
    polyp_class: PolypClasses = None,
    match: Annotated[
        Literal["id", "name"] | None,
        Option(help="Whether image_id in JSON detections is the labels' id or a file's name."),
    ] = None,
    fps: Annotated[
        float | None, Option(help="The rate of the labels' frame numbers, for figures in seconds.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a detector, or another system's detections."""
    from haustra.pages.evaluation_tables import evaluation_tables
    from haustra.pages.text import table
    from haustra.workflows.evaluate import evaluate

    evaluation = evaluate(
        labels, model=model, detections=detections, against=against, videos=videos or (), images=images,
        threshold=threshold, out=out, device=device, polyp_classes=polyp_class or (), match=match, fps=fps,
    )  # fmt: skip
    if as_json:
        print(json.dumps(asdict(evaluation), indent=1))
        return
    for title, rows in evaluation_tables(evaluation).items():
        print(f"{title}\n{table(rows)}\n")
    print(f"Report: {out / 'report.html'}" if out else "Add --out DIR for the plots and the worst cases.")


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
