from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from haustra.cli.train import (
    Backbone,
    Clear,
    Images,
    Intervals,
    PolypClasses,
    RecipeName,
    Steps,
    Stills,
    Videos,
)


def ablate(
    stills: Stills,
    out: Annotated[Path, Option(metavar="DIR", help="Gets tables.csv, and each run's figures.")],
    clear: Clear = None,
    videos: Videos = None,
    intervals: Intervals = None,
    test: Annotated[
        list[Path] | None,
        Option(metavar="LABELS", help="What to score on. Repeatable. [default: held-out data]"),
    ] = None,
    images: Images = None,
    polyp_class: PolypClasses = None,
    table: Annotated[list[int] | None, Option(help="1 or 2. [default: both]")] = None,
    seeds: Annotated[int, Option(min=1, help="For Table 1. Table 2 has one.")] = 3,
    recipe: RecipeName = "default",
    steps: Steps = None,
    backbone: Backbone = None,
    gamma: Annotated[
        float | None, Option(help="TCR's weight in Table 1. [default: the paper's 0.01]")
    ] = None,
) -> None:
    """Measure MixupDet and TCR on your data, as in Ivy-Net's Tables 1 and 2.

    After a kill, run the same command again: it goes on where it was.
    """
    from haustra.pages import text
    from haustra.workflows.ablate import ablate
    from haustra.workflows.training_data import TrainingData

    data = TrainingData(
        stills, clear or (), videos or (), intervals, images=images, polyp_classes=polyp_class or ()
    )
    cells = ablate(
        data, out, tests=test or (), tables=table or (1, 2), seeds=seeds, recipe=recipe, steps=steps,
        backbone=backbone, gamma=gamma,
    )  # fmt: skip
    for number in sorted({cell.table for cell in cells}):
        rows: dict[str, dict[str, str]] = {}
        for cell in (cell for cell in cells if cell.table == number):
            spread = "" if cell.spread is None else f" ± {cell.spread:.3f}"
            rows.setdefault(cell.method, {})[f"{cell.test} {cell.figure}"] = f"{cell.mean:.3f}{spread}"
        print(
            text.table(
                [[f"Table {number}", *rows["Base"]], *([name, *row.values()] for name, row in rows.items())]
            ),
            end="\n\n",
        )


def register(app: typer.Typer) -> None:
    app.command()(ablate)
