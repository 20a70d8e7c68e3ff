import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_colon import apply, transform, tube_mesh

from haustra.errors import HaustraError
from haustra.geometry.registration import register_icp, register_points

POINTS_MM = np.random.default_rng(0).uniform(-100, 100, (5, 3))


@given(turn=st.tuples(*[st.floats(-3, 3)] * 3), shift_mm=st.tuples(*[st.floats(-500, 500)] * 3))
def test_paired_points_recover_any_rigid_transform(turn, shift_mm):
    truth = transform(turn, shift_mm)
    found = register_points(POINTS_MM[:3], apply(truth, POINTS_MM[:3]))
    assert found.fixed_from_moving == pytest.approx(truth, abs=1e-6)


def test_mirrored_points_give_a_rotation_and_a_large_residual():
    found = register_points(POINTS_MM, POINTS_MM * [-1, 1, 1])
    assert np.linalg.det(found.fixed_from_moving) == pytest.approx(1)
    assert found.residual_mm > 20


def test_points_on_one_line_are_refused():
    line_mm = np.outer([0, 50, 120, 200], [0.6, 0, 0.8]) + POINTS_MM[:4] / 200
    with pytest.raises(HaustraError, match="one line"):
        register_points(line_mm, line_mm)


def test_icp_finds_a_part_of_a_surface_among_outliers():
    surface_mm, truth = tube_mesh()[0], transform([0.03, -0.04, 0.02], [4, -6, 5])
    rng = np.random.default_rng(1)
    seen_mm = np.vstack([surface_mm[::13], rng.uniform(-200, 400, (60, 3))])
    moving_mm = apply(np.linalg.inv(truth), seen_mm)
    found = register_icp(moving_mm, surface_mm, keep=0.85)
    assert np.linalg.norm(apply(found.fixed_from_moving, moving_mm) - seen_mm, axis=1)[:-60].mean() < 2.5
    assert found.residual_mm < 2
