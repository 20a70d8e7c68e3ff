"""A console, served until it ends or the user stops it."""

import signal
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from haustra.console.base import Console
from haustra.console.server import serving
from haustra.progress import log

OnReady = Callable[[str], object]
"""Called with the page's address."""


def open_in_browser(address: str) -> None:
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def show(console: Console, listener: socket.socket, on_ready: OnReady) -> None:
    with serving(console, listener) as address, _stopped_by_signals(console):
        log.info("The console is at %s\nFinish there, or with Ctrl-C.", address)
        on_ready(address)
        console.run()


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
