from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from haustra.cli.shape import Sensors

EXIT_FAILED, EXIT_PARTIAL = 1, 3
MOST_LISTED = 20

NoSecondLook = Annotated[
    bool, Option("--no-second-look", help="Run the small network alone, which is faster and finds less.")
]
ModelFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="From `haustra train`, or Ultralytics' ONNX. [default: the shipped model]"),
]
PlanFolder = Annotated[Path | None, Option(metavar="DIR", help="The folder that `haustra plan` wrote.")]
Landmarks = Annotated[Path | None, Option(metavar="FILE", help="Points in the tracker and in the CT.")]
Delay = Annotated[float, Option(metavar="SECONDS", help="How much later than its pose a frame arrives.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda or coreml.")]


def detect(
    inputs: Annotated[
        list[Path] | None,
        Argument(
            metavar="INPUT...", help="Videos, stills, DICOM files or folders. [default: a synthetic clip]"
        ),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each input.")] = Path("results"),
    model: ModelFile = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Another system's boxes, in place of a model.")
    ] = None,
    min_score: Annotated[
        float | None, Option(metavar="S", help="List boxes from this score up; 0.01 is enough for AP.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="S", help="The score that makes a finding. [default: the model's]")
    ] = None,
    fps: Annotated[
        float | None, Option(metavar="N", help="Read folders of images as video at this rate.")
    ] = None,
    stride: Annotated[int, Option(metavar="N", help="Analyse one frame in N, which is faster.")] = 1,
    join: Annotated[
        bool, Option("--join", help="The videos of each folder, in name order, are one procedure.")
    ] = False,
    no_video: Annotated[bool, Option("--no-video", help="Leave out annotated.mp4, which is faster.")] = False,
    no_images: Annotated[
        bool, Option("--no-images", help="Store no video and no image, which is fastest for stills.")
    ] = False,
    no_second_look: NoSecondLook = False,
    device: Device = "cpu",
    pseudonyms: Annotated[
        Path | None, Option(metavar="KEY", help="Replace file names, and keep the key in this CSV file.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    tracker: Annotated[
        Path | None, Option(metavar="RECORDING", help="The video's sensor poses, timed from its first frame.")
    ] = None,
    plan: PlanFolder = None,
    registration: Landmarks = None,
    sensors: Sensors = None,
    delay: Delay = 0.0,
) -> None:
    """Find polyps in video and stills.

    The exit status is 1 if an input failed, and 3 if one could be read only in part.
    """
    from haustra.pages.text import result_lines, target_lines
    from haustra.procedure.record import open_record
    from haustra.workflows.archive.index import index_page
    from haustra.workflows.detect import detect

    results = detect(
        inputs or (), out, model=model, min_score=min_score, threshold=threshold, fps=fps, video=not no_video,
        device=device, pseudonyms=pseudonyms, scheduler=scheduler, tracker=tracker, plan=plan,
        registration=registration, sensors=sensors or (), delay_s=delay, detections=detections, join=join,
        stride=stride, images=not no_images, second_look=not no_second_look,
    )  # fmt: skip
    for result in results:
        if result.summary:
            print(
                *result_lines(
                    result.summary, result.folder / "report.html", MOST_LISTED if len(results) == 1 else 0
                ),
                sep="\n",
            )
            if plan:
                print(*target_lines(open_record(result.folder).procedure), sep="", end="")
    if len(results) > 1:
        print(f"All of them: {index_page(out)}")
    if any(result.error for result in results):
        raise typer.Exit(EXIT_FAILED)
    if any(result.summary and result.summary.partial for result in results):
        raise typer.Exit(EXIT_PARTIAL)


def register(app: typer.Typer) -> None:
    app.command()(detect)
