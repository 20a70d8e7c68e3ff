import numpy as np
import pytest

from haustra.geometry.curves import Curve, evenly
from haustra.navigation.following import DRAG_MM, FOLLOWING, Following, fit_following

LINE = evenly(np.array([[0, 0, 0], [0, 0, 800.0]]))
ARCS_MM = np.array([200.0, 700.0])


def scope(depth_mm, x_mm=0.0, bow_mm=0.0):
    z_mm = np.linspace(depth_mm, 0, 40)
    return Curve.through(np.column_stack([x_mm + bow_mm * (z_mm < depth_mm - 50), 0 * z_mm, z_mm]))


def test_the_wall_follows_the_shaft_and_is_dragged_only_where_the_shaft_is():
    following = Following(LINE, ARCS_MM, {"lumen_mm": LINE.at(np.linspace(0, 800, 82))})
    pushed, *_, pulled = (following(scope(depth_mm, bow_mm=10)) for depth_mm in range(800, 399, -20))
    assert pushed.colon_mm[0] == pytest.approx([10 * FOLLOWING, 0, 200 + DRAG_MM], abs=0.1)
    assert pulled.colon_mm == pytest.approx(
        np.array([[10 * FOLLOWING, 0, 200 - DRAG_MM], [0, 0, 700]]), abs=0.1
    )
    assert pulled.arc_mm == pytest.approx(400)


def test_recordings_show_where_the_lumen_is_and_leave_the_mean_shape_as_on_ct():
    run = [scope(depth_mm, x_mm=15, bow_mm=6) for depth_mm in range(790, 20, -5)]
    arrays = fit_following(LINE, ARCS_MM, [run])
    assert arrays["lumen_mm"][5:-5, 0] == pytest.approx(15, abs=0.2)
    colons_mm = [location.colon_mm for location in map(Following(LINE, ARCS_MM, arrays), run)]
    assert np.mean(colons_mm, axis=0) == pytest.approx(LINE.at(ARCS_MM))


def test_a_shaft_far_from_the_lumen_or_too_short_for_its_place_is_no_slight_deformation():
    bent = evenly(
        np.array([[0, 0, 0], [0, 0, 100], [150, 0, 100], [150, 0, 130], [0, 0, 130], [0, 0, 800.0]])
    )
    assert Following(LINE, ARCS_MM, {})(scope(500, x_mm=20)).novelty_score < 1
    assert Following(LINE, ARCS_MM, {})(scope(500, x_mm=50)).novelty_score > 1.5
    assert Following(bent, ARCS_MM, {})(scope(500)).novelty_score > 1.5
