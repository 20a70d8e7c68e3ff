from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def audit(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out of detect or live.")] = Path("results"),
    forget_failures: Annotated[
        bool, Option("--forget-failures", help="Take the inputs that failed off the index.")
    ] = False,
) -> None:
    """Give a unit's detection rates and withdrawal times."""
    from haustra.pages.text import audit_lines
    from haustra.workflows.audit import audit

    done = audit(folder, forget_failures=forget_failures)
    print(*audit_lines(len(done.procedures), len(done.failures), done.indicators), sep="\n")
    print(f"All of them: {done.page}")


def register(app: typer.Typer) -> None:
    app.command()(audit)
