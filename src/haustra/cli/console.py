"""`haustra live`, `review` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from haustra.cli.detect import (
    EXIT_PARTIAL,
    MOST_LISTED,
    Delay,
    Device,
    Landmarks,
    ModelFile,
    NoSecondLook,
    PlanFolder,
)
from haustra.cli.shape import Sensors, ShapeModel

if TYPE_CHECKING:
    from haustra.workflows.review import Reported

Port = Annotated[
    int,
    Option(min=0, max=65535, help="Of the page, on this computer. [default: a free one]", show_default=False),
]


def _tell(reported: "Reported") -> None:
    from haustra.pages.text import result_lines, target_lines

    print(*result_lines(reported.summary, reported.report, MOST_LISTED), sep="\n")
    print(*target_lines(reported.procedure), sep="", end="")
    if reported.labelled_pictures:
        print(f"{reported.labelled_pictures} labelled images: {reported.folder / 'labels' / 'labels.json'}")


def live(
    out: Annotated[Path, Option(metavar="DIR", help="Gets a new folder for each procedure.")],
    video: Annotated[
        str | None,
        Option(metavar="SOURCE", help="/dev/video0, dshow:video=NAME, avfoundation:0, a URL or a file."),
    ] = None,
    video_size: Annotated[
        str | None, Option(metavar="WIDTHxHEIGHT", help="To ask of a capture device.")
    ] = None,
    video_rate: Annotated[float | None, Option(metavar="N", help="Frames a second, likewise.")] = None,
    video_format: Annotated[str | None, Option(metavar="NAME", help="A pixel format, such as mjpeg.")] = None,
    tracker: Annotated[str | None, Option(metavar="SOURCE", help="igtl://HOST:PORT, or a recording.")] = None,
    plan: PlanFolder = None,
    shape: ShapeModel = None,
    registration: Landmarks = None,
    sensors: Sensors = None,
    delay: Delay = 0.0,
    model: ModelFile = None,
    device: Device = "cpu",
    no_second_look: NoSecondLook = False,
    port: Port = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Run the console, and record the procedure.

    The exit status is 1 if the record could not be written whole, and 3 if something else was lost.
    """
    from haustra.console.showing import open_in_browser
    from haustra.workflows.live import live

    def on_ready(address: str) -> None:
        print(address, flush=True)
        if not no_browser:
            open_in_browser(address)

    reported = live(
        out, video=video, tracker=tracker, plan=plan, registration=registration, sensors=sensors or (),
        delay_s=delay, model=model, device=device, port=port, on_ready=on_ready, video_size=video_size,
        video_rate=video_rate, video_format=video_format, shape=shape, second_look=not no_second_look,
    )  # fmt: skip
    _tell(reported)
    if reported.summary.partial:
        raise typer.Exit(EXIT_PARTIAL)


def review(
    folder: Annotated[
        Path, Argument(help="A procedure from `live`, or one recording's result from `detect`.")
    ],
    port: Port = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only write the report and the labels.")] = False,
) -> None:
    """Replay a record, confirm or dismiss its findings, and export them as labels."""
    from haustra.workflows import review as workflow

    _tell(workflow.report(folder) if no_browser else workflow.review(folder, port=port))


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Gets a new folder for each run.")] = Path("results"),
    port: Port = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Run at full speed, for the report.")] = False,
) -> None:
    """Show the console on a simulated withdrawal."""
    from haustra.workflows.demo import demo

    _tell(demo(out, on_ready=None) if no_browser else demo(out, port=port))


def register(app: typer.Typer) -> None:
    for command in (demo, live, review):
        app.command()(command)
