"""A small recording with scripted boxes, and ways to put a console on a page."""

import itertools
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache

from footage import polyp_view, write_video
from playwright.sync_api import expect

import haustra
from haustra.console.review import ReviewConsole

expect.set_options(timeout=30_000)

LEFT, RIGHT, TOP = [60, 200, 160, 300], [380, 200, 480, 300], [220, 50, 300, 130]
SCRIPT = ((10, 30, 12, LEFT), (50, 60, 55, RIGHT), (90, 100, 95, TOP))
"""Of each finding, at 10 frames a second: its first frame, its end, its best frame, and its box."""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@cache
def _view(part, step):
    """With a patch of its own colour in each box, so that no two are taken for one polyp."""
    rgb, (left, top, right, bottom) = polyp_view(step).copy(), SCRIPT[part][3]
    rgb[top:bottom, left:right] = rgb[top:bottom, left:right] * ((1, 1, 1), (1, 1, 0.1), (0.8, 0.25, 1))[part]
    return rgb


def analyse_case(folder):
    views = [_view(index // 40, index % 5) for index in range(110)]
    video = write_video(folder / "case.mp4", views, times_ms=range(0, 11_000, 100))
    (result,) = haustra.detect(video, folder / "out", model=scripted())
    assert len(result.findings) == len(SCRIPT)
    return folder


def scripted(script=SCRIPT):
    indices = itertools.count()

    def detector(rgb):
        index = next(indices)
        return [
            [*box, 0.95 - abs(index - best) / 200] for first, end, best, box in script if first <= index < end
        ]

    return detector


def edit(folder, *commands):
    """As the page would ask; then the report."""
    console = ReviewConsole(haustra.open_record(folder))
    for command in commands:
        console.handle(command)
    console.stop.set()
    console.run()
    assert (console.fault, console.own_state()["message"]) == ("", (0, ""))
    return haustra.report(folder)


@contextmanager
def showing(page, command, *arguments, **options):
    """Runs `haustra.review` or `haustra.live` on the page. It yields a future of what that returns."""
    addresses, done = [], Future()

    def run():
        try:
            done.set_result(command(*arguments, on_ready=addresses.append, **options))
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    wait_until(lambda: addresses or done.done())
    page.goto(addresses[0] if addresses else done.result())
    page.wait_for_function("() => 'now_s' in state")
    try:
        yield done
    finally:
        page.evaluate("() => send({ kind: 'finish' })")
        done.result(60)


def texts(page, selector):
    return page.evaluate(
        "(all) => [...document.querySelectorAll(all)].map((each) => each.textContent)", selector
    )


def shows(page, selector, text):
    """Waits until the element holds the text."""
    page.wait_for_function(
        "([one, text]) => document.querySelector(one)?.textContent.includes(text)", arg=[selector, text]
    )


def press(page, *keys):
    """One key after another, as commands and not as a word."""
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_function("() => !waiting")


def seek(page, time_s):
    page.evaluate("(at_s) => play({ at_s, playing: false })", time_s)
    page.wait_for_function(
        "(at) => !state.playing && state.now_s === at && Math.abs(shownS - at) < 0.01", arg=time_s
    )
