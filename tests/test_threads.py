import threading

import pytest

from haustra.threads import SPARE_ITEMS, map_ahead, read_ahead


def test_a_slow_function_lets_only_a_few_items_be_taken():
    taken, release = [], threading.Event()

    def items():
        for item in range(100):
            taken.append(item)
            if item == 2 + SPARE_ITEMS:
                release.set()
            yield item

    results = map_ahead(lambda item: release.wait() and -item, items(), 1)
    assert next(results) == 0
    assert len(taken) == 3 + SPARE_ITEMS
    assert list(results) == [-item for item in range(1, 100)]


def test_a_slow_stream_gets_each_result_without_filling_the_queue():
    started = [threading.Event() for _ in range(10)]

    def items():
        for item, event in enumerate(started):
            yield item
            event.wait()

    def work(item):
        started[item].set()
        return item

    for item in map_ahead(work, items(), 1):
        assert sum(event.is_set() for event in started) <= item + 3


def test_reading_ahead_keeps_the_order_and_gives_an_error_in_its_turn():
    def items():
        yield from (0, None, 2)
        raise ValueError("the fourth")

    ahead = read_ahead(items())
    assert [next(ahead) for _ in range(3)] == [0, None, 2]
    with pytest.raises(ValueError, match="the fourth"):
        next(ahead)


def test_a_reader_that_stops_leaves_no_thread_and_the_source_is_closed():
    taken, threads = [], threading.active_count()

    def items():
        try:
            yield from (taken.append(item) for item in range(100))
        finally:
            taken.append("closed")

    next(ahead := read_ahead(items(), 3))
    ahead.close()
    assert len(taken) <= 5
    assert (taken[-1], threading.active_count()) == ("closed", threads)
