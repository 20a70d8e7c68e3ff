import numpy as np
import pytest
from scipy.spatial import KDTree

from haustra.colon.anatomy import Colon
from haustra.geometry.curves import evenly
from haustra.geometry.registration import register_points
from haustra.geometry.transforms import transform_points
from haustra.simulation.forces import NODE_MM
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.phantom import Phantom
from haustra.simulation.procedure import simulate_procedure
from haustra.simulation.sensors import Tracker, measure
from haustra.simulation.synthetic import synthetic_colon

COLON = synthetic_colon(2)


@pytest.fixture(scope="module")
def simulation():
    return simulate_procedure(COLON, 5)


def pushed(points_mm, feed_mm, **mechanics):
    line = evenly(np.array(points_mm, float))
    count = len(line.arc_mm)
    colon = Colon(line, np.full(count, 12.0), np.zeros(count, bool), np.array([80.0, 900, 901, 902, 903]))
    phantom = Phantom(colon, Mechanics(shift_mm=0, **mechanics), np.random.default_rng(0))
    for _ in range(round(feed_mm / 3)):
        phantom.step(3.0)
    return phantom


def test_in_a_straight_colon_the_tip_goes_as_far_as_the_shaft_less_what_friction_drags_along():
    slippery, sticky = (pushed([[0, 0, 0], [0, 0, 600]], 300, grip_n_per_m=grip) for grip in (0.01, 10))
    assert slippery.tip_arc_mm == pytest.approx(slippery.depth_mm, abs=2)
    assert slippery.shaft_mm[0] == pytest.approx([0, 0, slippery.depth_mm], abs=1)
    assert sticky.tip_arc_mm < slippery.tip_arc_mm - 5


def test_a_stiffer_shaft_or_a_looser_tether_moves_a_bend_further():
    def moved_mm(**mechanics):
        course_mm = [[0, 0, 0], [0, 0, 200], [40, 0, 240], [400, 0, 240]]
        return np.abs(pushed(course_mm, 480, **mechanics).colon_mm - pushed(course_mm, 0).colon_mm).mean()

    assert moved_mm(stiffness_nm2=0.1) > moved_mm() > moved_mm(tethering=5)


def test_the_shaft_keeps_its_length_and_stays_in_the_colon(simulation):
    motion = simulation.motion
    for row in range(0, len(motion.time_s), 40):
        inside_mm = motion.shaft_mm[row, : int(motion.depth_mm[row] / NODE_MM) + 2]
        assert np.linalg.norm(np.diff(inside_mm, axis=0), axis=1) == pytest.approx(NODE_MM, rel=0.05)
        assert KDTree(motion.colon_mm[row]).query(inside_mm[:-1])[0].max() < 40


def test_the_colon_loops_then_pleats_as_in_patients(simulation):
    motion = simulation.motion
    cecum = motion.withdrawing.argmax()
    assert COLON.segment(motion.tip_arc_mm[cecum]) == "cecum"
    assert 0.5 < motion.depth_mm[cecum] / motion.tip_arc_mm[cecum] < 0.75  # Duncan et al. found 0.59.
    assert (np.maximum.accumulate(motion.depth_mm) - motion.depth_mm)[:cecum].max() > 100
    assert set(np.sign(np.diff(motion.depth_mm[cecum:]))) == {-1, 0, 1}
    assert motion.tip_arc_mm[-1] < 30


def test_mobile_segments_move_more_than_fixed_ones(simulation):
    motion = simulation.motion
    moved_mm = np.linalg.norm(motion.colon_mm.std(axis=0), axis=1)
    segments = COLON.segment_numbers(motion.ring_arc_mm)
    assert moved_mm[segments == 1].mean() > 2 * moved_mm[segments == 4].mean()


def test_a_faultless_tracker_gives_the_true_shaft_through_the_reference_sensor(simulation):
    perfect = Tracker(
        rate_hz=2.5, noise_mm=0, noise_deg=0, distortion_mm=0, dropouts_per_min=0, landmark_error_mm=0
    )
    measured = measure(simulation.motion, COLON.anus.position_mm, perfect, np.random.default_rng(0))
    ct_from_tracker = register_points(
        measured.landmarks_tracker_mm, measured.landmarks_ct_mm
    ).fixed_from_moving
    reference, tips_mm = measured.recording.tracker_from_reference, measured.recording.position_mm[:, :1]
    assert np.ptp(simulation.motion.roll_rad) > 1
    for row, within_mm in ((0, 0.01), (1000, 25), (len(tips_mm) - 1, 25)):  # The skin slips in a roll.
        tip_mm = transform_points(
            ct_from_tracker @ reference[0] @ np.linalg.inv(reference[row]), tips_mm[row]
        )
        assert np.linalg.norm(tip_mm - simulation.motion.shaft_mm[row, 0]) < within_mm


def test_a_seed_repeats_and_the_tracker_drops_out(simulation):
    recording = simulation.measurement.recording
    np.testing.assert_array_equal(
        simulate_procedure(COLON, 5).measurement.recording.position_mm, recording.position_mm
    )
    assert 0 < np.isnan(recording.position_mm).mean() < 0.05


def test_synthetic_colons_have_human_lengths():
    lengths_mm = [synthetic_colon(seed).length_mm for seed in range(20)]
    assert 1400 < min(lengths_mm) < max(lengths_mm) < 2200
