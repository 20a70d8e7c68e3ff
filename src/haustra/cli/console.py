"""`haustra live`, `review` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from haustra.cli.detect import MOST_LISTED, Device, ModelFile
from haustra.cli.shape import Sensors

if TYPE_CHECKING:
    from haustra.workflows.review import Reported

Port = Annotated[
    int,
    Option(min=0, max=65535, help="Of the page, on this computer. [default: a free one]", show_default=False),
]


def _tell(reported: "Reported") -> None:
    from haustra.pages.text import result_lines

    print(*result_lines(reported.summary, reported.folder, MOST_LISTED), sep="\n")
    for target in reported.examination.missed_targets:
        print(f"Passed {target.name}, and nothing was seen.")
    if reported.labelled_pictures:
        print(f"{reported.labelled_pictures} labelled pictures: {reported.folder / 'labels' / 'labels.json'}")


def live(
    out: Annotated[Path, Option(metavar="DIR", help="Gets a new folder for each procedure.")],
    video: Annotated[
        str | None,
        Option(metavar="SOURCE", help="/dev/video0, dshow:video=NAME, avfoundation:0, a URL or a file."),
    ] = None,
    tracker: Annotated[str | None, Option(metavar="SOURCE", help="igtl://HOST:PORT, or a recording.")] = None,
    plan: Annotated[Path | None, Option(metavar="DIR", help="The folder that `haustra plan` wrote.")] = None,
    registration: Annotated[
        Path | None, Option(metavar="FILE", help="Points in the tracker and in the CT.")
    ] = None,
    sensors: Sensors = None,
    delay: Annotated[
        float, Option(metavar="SECONDS", help="How much later than its pose a picture arrives.")
    ] = 0.0,
    model: ModelFile = None,
    device: Device = "cpu",
    port: Port = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Run the console, and record the procedure."""
    from haustra.console.showing import open_in_browser
    from haustra.workflows.live import live

    def on_ready(address: str) -> None:
        print(address, flush=True)
        if not no_browser:
            open_in_browser(address)

    reported = live(
        out, video=video, tracker=tracker, plan=plan, registration=registration, sensors=sensors or (),
        delay_s=delay, model=model, device=device, port=port, on_ready=on_ready,
    )  # fmt: skip
    _tell(reported)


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
