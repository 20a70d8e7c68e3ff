"""A console, served until it ends or the user stops it."""

import signal
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from haustra.console.base import Console
from haustra.console.server import serving
from haustra.errors import explained
from haustra.progress import log

OnReady = Callable[[str], object]
"""Called with the page's address."""


class _HasReport(Protocol):
    @property
    def report(self) -> Path: ...


Done = TypeVar("Done", bound=_HasReport)


def open_in_browser(address: str) -> None:
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def show(console: Console, listener: socket.socket, on_ready: OnReady, finish: Callable[[], Done]) -> Done:
    """`finish` writes the report. The page stays connected until it has heard how that went."""
    with serving(console, listener) as address:
        with _stopped_by_signals(console):
            log.info("The console is at %s\nFinish there, or with Ctrl-C.", address)
            on_ready(address)
            console.run()
        try:
            done = finish()
        except Exception as error:
            console.ending = explained(error)
            raise
        console.report, console.ending = done.report, str(done.report.absolute())
        return done


@contextmanager
def _stopped_by_signals(console: Console) -> Iterator[None]:
    """So that Ctrl-C ends a procedure with its report, and never in the middle of a write."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {
        number: signal.signal(number, lambda *_: threading.Thread(target=console.stop.set).start())
        for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
