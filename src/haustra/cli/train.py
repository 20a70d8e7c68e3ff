from pathlib import Path
from typing import Annotated

import typer
from typer import Option

Stills = Annotated[
    list[Path], Option(metavar="LABELS", help="Boxed stills, in any label format. Repeatable.")
]
Clear = Annotated[list[Path] | None, Option(metavar="VIDEOS", help="Video with no polyp in it. Repeatable.")]
Videos = Annotated[
    list[Path] | None, Option(metavar="VIDEOS", help="Video that may hold polyps. Repeatable.")
]
Intervals = Annotated[Path | None, Option(metavar="SHEET", help="Times marked polyp or clear in --videos.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the pictures lie, if not by their labels.")]
Validation = Annotated[
    list[Path] | None, Option(metavar="LABELS", help="[default: 15% of the patients, held out]")
]
PolypClasses = Annotated[
    list[str] | None, Option(metavar="NAME", help="A class that is a polyp; no other is. Repeatable.")
]
KeepClasses = Annotated[bool, Option("--keep-classes", help="Learn the labels' classes too.")]
RecipeName = Annotated[str, Option(metavar="NAME", help="default, large or paper.")]
Backbone = Annotated[Path | None, Option(metavar="FILE", help="Backbone weights, in place of the download.")]
Steps = Annotated[int | None, Option(min=1, help="[default: the recipe's epochs]")]


def train(
    stills: Stills,
    out: Annotated[Path, Option(metavar="DIR", help="Gets model.onnx, curves.png and the checkpoint.")],
    clear: Clear = None,
    videos: Videos = None,
    intervals: Intervals = None,
    validation: Validation = None,
    images: Images = None,
    keep_classes: KeepClasses = False,
    polyp_class: PolypClasses = None,
    recipe: RecipeName = "default",
    start: Annotated[
        str | None,
        Option(metavar="FILE", help="A model to go on from, or imagenet. [default: the shipped model]"),
    ] = None,
    backbone: Backbone = None,
    teacher: Annotated[
        Path | None, Option(metavar="FILE", help="A model of the large recipe, to learn from.")
    ] = None,
    instruments: Annotated[
        Path | None, Option(metavar="DIR", help="Cut-out instruments (PNG), pasted in as hard negatives.")
    ] = None,
    steps: Steps = None,
    mixup: Annotated[str | None, Option(help="none, beta:ALPHA or discrete:C:P.")] = None,
    gamma: Annotated[float | None, Option(min=0, help="TCR's weight.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    terms: Annotated[list[str] | None, Option(help="The data's terms of use, kept in the model.")] = None,
) -> None:
    """Train a polyp detector from boxed stills and polyp-free video.

    After a kill, run the same command again: it goes on where it was.
    """
    from haustra.pages.text import figure_table
    from haustra.workflows import train as workflow

    data = workflow.TrainingData(
        stills,
        clear or (),
        videos or (),
        intervals,
        validation or (),
        images,
        keep_classes,
        polyp_class or (),
    )
    trained = workflow.train(
        data, out, recipe=recipe, start=start, backbone=backbone, teacher=teacher, steps=steps, mixup=mixup,
        instruments=instruments, gamma=gamma, seed=seed, terms=terms or (),
    )  # fmt: skip
    if trained:
        print(figure_table({"your model": trained.validation, "shipped model": trained.shipped}))
        print(f"Wrote {trained.model}")


def register(app: typer.Typer) -> None:
    app.command()(train)
