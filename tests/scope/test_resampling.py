import numpy as np
import pytest

from haustra.scope.recording import Recording
from haustra.scope.resampling import resample


def test_poses_are_interpolated_but_never_across_a_gap_or_a_missing_pose():
    time_s = np.array([0, 0.1, 0.2, 0.3, 2.0])
    position_mm = (np.array([0, 10, np.nan, 30, 40])[:, None] * np.ones(3))[:, None]
    run = Recording("run", ("1",), time_s, position_mm, np.tile([0, 0, 1.0], (5, 1, 1)))
    found = resample(run, np.array([-0.1, 0.025, 0.1, 0.15, 1.0, 2.0, 2.1])).position_mm[:, 0, 0]
    assert found == pytest.approx([np.nan, 2.5, 10, np.nan, np.nan, 40, np.nan], nan_ok=True)
