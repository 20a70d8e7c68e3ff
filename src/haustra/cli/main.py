"""The `haustra` command."""

import io
import logging
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path

import typer

import haustra
from haustra.errors import HaustraError, one_line

DEBUG = "HAUSTRA_DEBUG"
MODULES = (
    "detect",
    "console",
    "audit",
    "export",
    "devices",
    "check",
    "train",
    "evaluate",
    "ablate",
    "plan",
    "simulate",
    "navigate",
    "shape",
)


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback(help=f"{haustra.__doc__} Research software, not a medical device.")(lambda: None)
    for module in MODULES:
        import_module(f"haustra.cli.{module}").register(app)
    return app


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up for each line, so that lines print above a progress bar, which swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def _as_bug(error: Exception) -> str:
    """What failed, and at which line of Haustra's."""
    package = Path(haustra.__file__).parent
    places = [
        each for each in traceback.extract_tb(error.__traceback__) if package in Path(each.filename).parents
    ]
    where = f"{Path(places[-1].filename).relative_to(package).as_posix()}, line {places[-1].lineno}"
    return (
        "Haustra stopped at a bug of its own, not at a fault in your input:\n"
        f"  {type(error).__name__}: {error} ({where})\n"
        f"Please report it. To see the details, run the command again with {DEBUG}=1 in the environment."
    )


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows code page lacks most letters of other languages.
            stream.reconfigure(errors="backslashreplace")
    log = logging.getLogger("haustra")
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.INFO)
    try:
        build_app()(prog_name="haustra")
    except Exception as error:
        if os.environ.get(DEBUG):
            raise
        if isinstance(error, MemoryError):
            sys.exit("Error: there is not enough memory. Close other programs, or give a smaller input.")
        sys.exit(f"Error: {one_line(error)}" if isinstance(error, HaustraError | OSError) else _as_bug(error))
