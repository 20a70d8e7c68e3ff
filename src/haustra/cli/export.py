from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def export(
    result: Annotated[Path, Argument(metavar="RESULT", help="From detect or live, or a folder of those.")],
    to: Annotated[str, Option(metavar="FORMAT", help="coco, yolo or clips.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the files.")] = Path("export"),
    reviewed: Annotated[bool, Option("--reviewed", help="Leave out findings that have no verdict.")] = False,
) -> None:
    """Write labels for other tools, or a clip of each polyp."""
    from haustra.pages.text import export_lines
    from haustra.workflows.export import NOTES, export

    print(*export_lines(export(result, out, to=to, reviewed=reviewed), to == "clips", out / NOTES), sep="\n")


def register(app: typer.Typer) -> None:
    app.command()(export)
