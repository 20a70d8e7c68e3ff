"""The `haustra` command."""

import logging
import sys
from importlib import import_module

import typer

import haustra
from haustra.errors import HaustraError, one_line

MODULES = (
    "detect",
    "console",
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


def main() -> None:
    log = logging.getLogger("haustra")
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.INFO)
    try:
        build_app()(prog_name="haustra")
    except (HaustraError, OSError) as error:
        sys.exit(f"Error: {one_line(error)}")
