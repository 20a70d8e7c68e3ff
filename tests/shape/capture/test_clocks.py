from dataclasses import replace

import numpy as np
import pytest
from toy_colon import toy_run

from haustra.errors import HaustraError
from haustra.shape.capture.clocks import match_clocks

RUN = toy_run(3, frames=900, rate_hz=30)


@pytest.mark.parametrize(("tracker_from", "camera_from"), [(0, 111), (75, 0)])
def test_the_offset_is_found_whichever_starts_first(tracker_from, camera_from):
    camera = RUN.frames(slice(camera_from, None, 5))
    start_s, _ = match_clocks(RUN.frames(slice(tracker_from, None)), camera.time_s + 1e6, camera.markers_mm)
    assert start_s == pytest.approx((camera_from - tracker_from) / 30, abs=0.08)


def test_markers_that_only_jitter_are_refused():
    still = replace(RUN, markers_mm=np.random.default_rng(0).normal(size=RUN.markers_mm.shape))
    with pytest.raises(HaustraError, match="--camera-start"):
        match_clocks(still, still.time_s[::5], still.markers_mm[::5])
