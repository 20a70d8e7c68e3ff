"""A screen, served until it ends or the user stops it."""

import signal
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from haustra.console.screen import Screen
from haustra.console.server import serving
from haustra.progress import log

OnReady = Callable[[str], object]
"""Called with the page's address."""


def open_in_browser(address: str) -> None:
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def show(screen: Screen, listener: socket.socket, on_ready: OnReady) -> None:
    with serving(screen, listener) as address, _stopped_by_signals(screen):
        log.info("The console is at %s\nFinish there, or with Ctrl-C.", address)
        on_ready(address)
        screen.run()


@contextmanager
def _stopped_by_signals(screen: Screen) -> Iterator[None]:
    """So that Ctrl-C ends a procedure with its report, and never in the middle of a write."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {
        number: signal.signal(number, lambda *_: threading.Thread(target=screen.stop.set).start())
        for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
