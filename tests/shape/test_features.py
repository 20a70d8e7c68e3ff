import numpy as np
import pytest

from haustra.scope.recording import Anus, Poses
from haustra.shape.features import directional_relations, positional_relations, structure_features
from haustra.shape.layout import Layout

ANGLE = np.radians([180, 120, 60])
POSITION_MM = 100 * np.column_stack([np.cos(ANGLE), np.zeros(3), np.sin(ANGLE)])
DIRECTION = np.column_stack([-np.sin(ANGLE), np.zeros(3), np.cos(ANGLE)])
UP = np.tile([0, 0, 1.0], (3, 1))


def test_on_a_circle_the_relations_are_chords_and_cosines():
    chord = 100 * 3**0.5
    np.testing.assert_allclose(
        positional_relations(POSITION_MM), [[0, 100, chord], [100, 0, 100], [chord, 100, 0]]
    )
    np.testing.assert_allclose(
        directional_relations(DIRECTION), [[1, 0.5, -0.5], [0.5, 1, 0.5], [-0.5, 0.5, 1]]
    )


def test_the_structure_features_are_the_poses_and_the_length_of_the_arc():
    layout = Layout(("1", "2", "3"), np.array([0, 105, 210.0]), None)
    features = structure_features(layout.shape(Poses(0, POSITION_MM, DIRECTION)))
    assert features[:-1] == pytest.approx(np.r_[POSITION_MM.ravel(), DIRECTION.ravel()])
    assert features[-1] == pytest.approx(200 * np.pi / 3, rel=0.005)


@pytest.mark.parametrize(
    ("heights_mm", "expected_mm"),
    [
        ([np.nan, 150, 50], [250, 150, 50]),
        ([250, np.nan, 50], [250, 150, 50]),
        ([250, 150, np.nan], [250, 150, 50]),
        ([130, 30, -70], [130, 30, 0]),
    ],
)
def test_a_lost_sensor_is_placed_on_the_shaft_and_one_outside_waits_at_the_anus(heights_mm, expected_mm):
    layout = Layout(("1", "2", "3"), np.array([0, 100, 200.0]), Anus(np.zeros(3)))
    scope = layout.shape(Poses(0, np.array(heights_mm)[:, None] * UP, UP))
    assert scope.position_mm[:, 2] == pytest.approx(expected_mm)
    assert scope.direction == pytest.approx(UP)
    assert scope.length_mm == pytest.approx(expected_mm[0])
