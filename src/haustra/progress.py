"""Progress with time left, on standard error. Silent unless a caller turns it on, as the CLI does."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("haustra")

LOG_EVERY_S = 15.0  # Often enough to show life in a log file, seldom enough to keep it short.


@contextmanager
def progress(title: str, total: float | None, done: int = 0) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount of work done since its last call.

    It shows when the `haustra` logger is at INFO: as a bar on a terminal, otherwise as log lines.
    """
    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(escape(title), total=total, completed=done)
            yield lambda amount: bar.advance(task, amount)
        return

    started = logged = time.monotonic()
    so_far: float = done

    def advance(amount: float) -> None:
        nonlocal so_far, logged
        so_far += amount
        now = time.monotonic()
        if now - logged < LOG_EVERY_S or so_far == done:
            return
        logged = now
        if total:
            left_s = max(total - so_far, 0) * (now - started) / (so_far - done)
            log.info("%s: %.0f%%, %s left", title, 100 * so_far / total, timedelta(seconds=round(left_s)))
        else:
            log.info("%s: %.0f done", title, so_far)

    yield advance
