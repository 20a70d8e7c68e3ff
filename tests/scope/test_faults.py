from dataclasses import replace

import numpy as np
import pytest
from toy_colon import toy_run

from haustra.scope.faults import without_faults
from haustra.scope.formats.phantom import read_phantom


def missing(run, position_mm, direction):
    return np.isnan(
        without_faults(replace(run, position_mm=position_mm, direction=direction)).position_mm[..., 0]
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, -3.697314e28])
def test_an_impossible_number_is_a_missing_sensor(value):
    run = toy_run(0).frames(slice(5))
    position_mm = run.position_mm.copy()
    position_mm[2, 1, 2] = value
    assert np.argwhere(missing(run, position_mm, run.direction)).tolist() == [[2, 1]]


def test_a_sensor_that_freezes_while_the_shaft_moves_is_missing_until_it_thaws():
    run = toy_run(0).frames(slice(0, 20, 2))
    position_mm, direction = run.position_mm.copy(), run.direction.copy()
    position_mm[3:8, 1], direction[3:8, 1] = position_mm[2, 1], direction[2, 1]
    assert np.flatnonzero(missing(run, position_mm, direction)[:, 1]).tolist() == [3, 4, 5, 6, 7]


def test_a_hung_tracker_is_missing_after_a_second_but_a_short_repeat_stays():
    run = toy_run(0, rate_hz=8).frames(slice(12))
    lost = missing(run, run.position_mm[[0] * 12], run.direction[[0] * 12])
    assert lost[9:].all()
    assert not lost[:9].any()


def test_no_sensor_of_the_real_phantom_is_ever_turned_round(data):
    for path in (data / "phantom").glob("*.dat"):
        raw = read_phantom(path)
        assert np.nanmin(np.vecdot(without_faults(raw).direction, raw.direction)) > 0.99
