import numpy as np
import pytest

from haustra.scope.formats.phantom import SHAFT_SPANS_MM
from haustra.scope.identity import identify_sensors
from haustra.scope.reading import read_recording


def rows_of(poses):
    return [row[~np.isnan(row[:, 0, 0])] for row in poses]


def test_a_missing_middle_sensor_leaves_the_others_in_their_places():
    poses = np.zeros((3, 4, 2, 3))
    poses[:, :, 0, 2], poses[:, :, 1, 2] = [400, 300, 200, 100], 1
    poses[0, 1] = poses[2, 2] = np.nan
    assert np.array_equal(identify_sensors(rows_of(poses), [100] * 3), poses, equal_nan=True)


@pytest.mark.parametrize("lost", range(6))
def test_any_sensor_can_be_lost_for_a_whole_real_run(data, lost):
    for name in ("colonoscope11_modified_markerordered", "colonoscope8_modified2"):
        run = read_recording(data / "phantom" / f"{name}.dat").without_poses(np.arange(6) == lost)
        poses = np.stack([run.position_mm, run.direction], axis=2)
        found = identify_sensors(rows_of(poses), SHAFT_SPANS_MM)
        assert np.array_equal(found, poses[:, : 5 if lost == 5 else 6], equal_nan=True)
