import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_colon import LENGTH_MM, rest, true_markers

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.shape.capture.numbering import number_markers
from haustra.shape.capture.spheres import Sphere

CENTERLINE = Curve.through(rest(np.arange(0, LENGTH_MM, 5)))
TRUTH_MM = np.array([true_markers(depth_mm) for depth_mm in np.linspace(LENGTH_MM, 20, 30)])


def spheres(truth_mm=TRUTH_MM):
    return [[Sphere(centre_mm) for centre_mm in frame if np.isfinite(centre_mm).all()] for frame in truth_mm]


@given(seed=st.integers(0, 10**6))
def test_a_marker_is_right_or_flagged_among_hidden_ones_and_decoys(seed):
    rng = np.random.default_rng(seed)
    hidden = rng.random((30, 12, 1)) < 0.2
    hidden[rng.choice(30, 3)] = False
    frames = spheres(np.where(hidden, np.nan, TRUTH_MM))
    for frame in np.flatnonzero(hidden.any(axis=(1, 2)) & (rng.random(30) < 0.3)):
        away = rng.normal(size=3)
        frames[frame].append(Sphere(rng.choice(TRUTH_MM[frame]) + 32 * away / np.linalg.norm(away)))
    found = number_markers([list(rng.permutation(frame)) for frame in frames], CENTERLINE, 12, {})
    kept = ~np.isnan(found.markers_mm[..., 0])
    assert (found.markers_mm[kept] == TRUTH_MM[kept]).all()
    assert [[doubt.frame, doubt.marker] for doubt in found.doubts] == np.argwhere(~kept).tolist()
    assert kept.sum() > 0.97 * (~hidden).sum()


def test_a_decoy_that_was_there_before_is_not_taken_for_a_hidden_marker():
    truth_mm = TRUTH_MM[[0] * 9]
    truth_mm[6:, 4] = np.nan
    frames = spheres(truth_mm)
    for frame in frames[3:]:
        frame.append(Sphere(TRUTH_MM[0, 4] + [0, 0, 17]))
    assert np.isnan(number_markers(frames, CENTERLINE, 12, {}).markers_mm[6:, 4]).all()


def test_one_correction_brings_back_a_marker_that_jumped():
    truth_mm = TRUTH_MM.copy()
    truth_mm[25:, 6, 1] -= 30
    assert len(number_markers(spheres(truth_mm), CENTERLINE, None, {}).doubts) == 5
    corrected = number_markers(spheres(truth_mm), CENTERLINE, None, {(25, 6): truth_mm[25, 6]})
    assert (corrected.markers_mm == truth_mm).all()


def test_if_no_frame_shows_every_marker_one_corrected_frame_starts_the_numbering():
    truth_mm = TRUTH_MM.copy()
    truth_mm[:, 0] = np.nan
    with pytest.raises(HaustraError, match=r"No frame clearly shows 12 markers.*most show 11"):
        number_markers(spheres(truth_mm), CENTERLINE, 12, {})
    given = {(4, marker): centre_mm for marker, centre_mm in enumerate(TRUTH_MM[4])}
    found = number_markers(spheres(truth_mm), CENTERLINE, 12, given)
    assert (found.markers_mm[:, 1:] == TRUTH_MM[:, 1:]).all()
