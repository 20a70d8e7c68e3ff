import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from haustra.geometry.curves import Curve
from haustra.scope.curve import hermite_curve, scope_curve
from haustra.scope.formats.phantom import SPLINE, read_block
from haustra.scope.reading import read_recording
from haustra.scope.recording import Anus

UP = np.tile([0.0, 0.0, 1.0], (3, 1))


@given(radius_mm=st.floats(40, 400), turn=st.floats(0.1, 1.5), rise=st.floats(0, 0.3))
def test_the_spline_follows_a_helix_and_has_its_length(radius_mm, turn, rise):
    angle = -turn * np.arange(5)
    position_mm = radius_mm * np.column_stack([np.cos(angle), np.sin(angle), rise * angle])
    direction = np.column_stack([-np.sin(angle), np.cos(angle), np.full(5, rise)]) / np.hypot(1, rise)
    curve = hermite_curve(position_mm, direction)
    assert curve.length_mm == pytest.approx(4 * turn * radius_mm * np.hypot(1, rise), rel=0.01)
    assert np.hypot(*curve.points_mm[:, :2].T) == pytest.approx(radius_mm, rel=0.02)
    assert curve.points_mm[::16] == pytest.approx(position_mm)


@pytest.mark.parametrize(
    ("heights_mm", "length_mm"),
    [([300, 200, 100], 300), ([150, 50, -50], 150), ([300, np.nan, 100], 300), ([-10, -110, -210], 0)],
)
def test_the_insertion_length_runs_from_the_tip_to_the_anus(heights_mm, length_mm):
    curve = scope_curve(np.array(heights_mm)[:, None] * UP, UP, Anus(np.zeros(3)))
    assert curve.length_mm == pytest.approx(length_mm)


def test_a_shaft_that_curls_back_outside_the_body_is_not_counted():
    position_mm = np.array([[0, 0, 80.0], [0, 0, -70], [0, -150, 20]])
    assert scope_curve(position_mm, UP, Anus(np.zeros(3))).length_mm == pytest.approx(80)


def test_there_is_no_curve_without_a_sensor():
    assert scope_curve(UP * np.nan, UP * np.nan) is None


def test_the_spline_agrees_with_the_authors_own(data):
    apart_mm, longer = [], []
    for path in (data / "phantom").glob("*.dat"):
        recording = read_recording(path)
        for poses, theirs in list(zip(recording, read_block(path, SPLINE), strict=True))[::4]:
            ours = scope_curve(poses.position_mm, poses.direction, recording.anus, steps=200)
            apart_mm.append(KDTree(ours.points_mm).query(theirs[:, 0])[0].mean())
            longer.append(
                ours.length_mm - Curve.through(np.vstack([ours.points_mm[:1], theirs[:, 0]])).length_mm
            )
    assert np.mean(apart_mm) < 1
    assert np.quantile(np.abs(longer), 0.95) < 5
