"""Overlapping the stages of a stream."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

SPARE_ITEMS = 8  # They keep the workers busy while the reader pauses over one result.
FRAMES_AHEAD = 10  # They keep a decoder busy while its reader searches one frame for text.


def cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_ahead(items: Iterable[Item], count: int = FRAMES_AHEAD) -> Generator[Item, None, None]:
    """The same items, which a thread of their own makes up to `count` ahead of their reader."""
    iterator, pool = ((item,) for item in items), ThreadPoolExecutor(1)
    try:
        waiting = deque(pool.submit(next, iterator, None) for _ in range(count))
        while made := waiting.popleft().result():
            waiting.append(pool.submit(next, iterator, None))
            yield made[0]
    finally:
        pool.shutdown(cancel_futures=True)


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """`map` on threads, in order. Unlike `Executor.map`, it takes only a few items ahead of its reader."""
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            while waiting and (waiting[0].done() or len(waiting) > 2 * workers + SPARE_ITEMS):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
