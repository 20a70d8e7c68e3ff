"""`haustra plan`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from haustra.errors import HaustraError


def plan(
    scan: Annotated[Path, Argument(metavar="CT_OR_MASK", help="A DICOM folder, or a NIfTI or NRRD file.")],
    out: Annotated[Path, Option(help="The plan's folder.")],
    more: Annotated[list[Path] | None, Argument(hidden=True, metavar="RECORDING")] = None,
    recordings: Annotated[
        list[Path] | None,
        Option(metavar="RECORDING...", help="Real recordings of this colon, with or without markers."),
    ] = None,
    targets: Annotated[Path | None, Option(help="Polyps seen on CT: Slicer markups or a table.")] = None,
    landmarks: Annotated[Path | None, Option(help="Your own anus, cecum or flexures, likewise.")] = None,
    label: Annotated[int | None, Option(help="The colon's value in a mask of several organs.")] = None,
    max_gap: Annotated[float, Option(min=0, max=300, help="The longest collapse to bridge, in mm.")] = 120,
    train: Annotated[bool, Option(help="Train now; otherwise when the plan is first used.")] = True,
    procedures: Annotated[
        int | None, Option(min=3, max=400, help="How many to simulate for training: 64.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Of the training simulations.")] = 0,
) -> None:
    """Find the colon in a CT colonography, and prepare navigation for this patient."""
    from haustra.workflows import plan as workflow

    if more and not recordings:  # An option takes one value, so the other recordings arrive as arguments.
        raise typer.BadParameter(f"Give one scan. If {more[0]} is a recording, put --recordings before it.")
    if procedures and not train:
        raise HaustraError("--procedures is for training, so it cannot apply with --no-train. Leave one out.")
    colon = workflow.plan(
        scan,
        out,
        targets,
        landmarks,
        recordings=[*(recordings or ()), *(more or ())],
        label=label,
        max_gap_mm=max_gap,
        procedures=(procedures or workflow.PROCEDURES) * train,
        seed=seed,
    )
    print(f"The centerline is {colon.length_mm:.0f} mm long.", *colon.notes, sep="\n")
    for target in colon.targets:
        print(f"{target.name}: {target.arc_mm:.0f} mm from the anus, {colon.segment(target.arc_mm)}")
    print(f"Check it in {out / 'preview.html'}")


def register(app: typer.Typer) -> None:
    app.command()(plan)
