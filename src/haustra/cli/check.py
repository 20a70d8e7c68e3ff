from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from haustra.cli.train import Clear, Images, Intervals, KeepClasses, PolypClasses, Stills, Validation, Videos


def check(
    stills: Stills = [],  # noqa: B006
    clear: Clear = None,
    videos: Videos = None,
    intervals: Intervals = None,
    validation: Validation = None,
    images: Images = None,
    keep_classes: KeepClasses = False,
    polyp_class: PolypClasses = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets check.html.")] = Path(),
    seed: Annotated[int, Option(min=0, help="Chooses what is held out, as in train.")] = 0,
) -> None:
    """Show what train would read, and every fault in it.

    It exits with 1 if a fault would stop training.
    """
    from haustra.pages.check_report import check_lines
    from haustra.workflows import check as workflow
    from haustra.workflows.training_data import TrainingData

    data = TrainingData(
        stills,
        clear or (),
        videos or (),
        intervals,
        validation or (),
        images,
        keep_classes,
        polyp_class or (),
    )
    checked = workflow.check(data, out, seed=seed)
    print(*check_lines(checked.sides, checked.faults), f"Wrote {checked.page}", sep="\n")
    if not checked.is_sound:
        raise typer.Exit(1)


def register(app: typer.Typer) -> None:
    app.command()(check)
