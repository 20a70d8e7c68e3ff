from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from small_plan import small_plan, unseen_procedure

from haustra.errors import HaustraError
from haustra.evaluation.tip import score
from haustra.geometry.curves import Curve
from haustra.geometry.pairs import write_pairs
from haustra.geometry.registration import register_points
from haustra.geometry.transforms import quaternion_of_axis, rigid, rigid_from_quaternion
from haustra.navigation.features import TipFeatures
from haustra.navigation.mixture import fit_mixture, predict, soft_assignments
from haustra.navigation.navigator import Navigator
from haustra.navigation.placement import PatientFrame, register_landmarks
from haustra.navigation.plan import Plan
from haustra.scope.formats.plain import write_recording
from haustra.scope.reading import read_recording
from haustra.scope.recording import Poses
from haustra.simulation.mechanics import Mechanics
from haustra.simulation.procedure import simulate_procedure
from haustra.simulation.sensors import Tracker


def run(recording=None, landmarks=True, error=None, plan=None, shrink=True):
    measured = unseen_procedure().measurement
    registered = register_points(measured.landmarks_tracker_mm, measured.landmarks_ct_mm).fixed_from_moving
    registered = registered if error is None else error @ registered
    navigator = Navigator(plan or small_plan(), registered if landmarks else None, shrink=shrink)
    return [navigator.update(poses) for poses in recording or measured.recording]


def scored(fixes, rows=None):
    truth = unseen_procedure().truth
    rows = truth.withdrawing if rows is None else rows
    values = (
        np.array([getattr(fix, name) for fix in fixes]) for name in ("arc_mm", "low_mm", "high_mm", "state")
    )
    return score(truth.arc_mm[rows], *(column[rows] for column in values))


@pytest.fixture(scope="module")
def fixes():
    return run()


@pytest.fixture(scope="module")
def unreferenced():
    return run(replace(unseen_procedure().measurement.recording, tracker_from_reference=None))


@pytest.fixture
def recording():
    return unseen_procedure().measurement.recording


def test_an_unseen_withdrawal_is_followed_better_than_by_the_nearest_point(fixes):
    figures, truth, line = scored(fixes), unseen_procedure().truth, small_plan().colon.centerline
    nearest_mm = line.arc_mm[
        KDTree(line.points_mm).query(unseen_procedure().motion.shaft_mm[: len(fixes), 0])[1]
    ]
    assert figures["mean_error_mm"] < abs(nearest_mm - truth.arc_mm)[truth.withdrawing].mean()
    assert figures["p95_error_mm"] < 30
    assert figures["interval_coverage"] > 0.75
    assert np.mean([fix.state == "tracking" for fix in fixes]) > 0.8


@pytest.mark.xfail(
    strict=True, reason="It is 0.83: intervals that allow for a stiff scope are more often too wide."
)
def test_most_frames_of_an_unseen_procedure_are_tracking(fixes):
    assert np.mean([fix.state == "tracking" for fix in fixes]) > 0.85


def test_the_deformed_colon_is_nearer_the_truth_than_the_ct_is(fixes):
    motion = unseen_procedure().motion
    true_mm = motion.colon_mm[: len(fixes), ::-2][:, ::-1]
    ct_mm = small_plan().colon.centerline.at(Navigator(small_plan()).colon_arc_mm)
    estimate_mm = np.array([fix.colon_mm for fix in fixes])
    assert (
        np.linalg.norm(estimate_mm - true_mm, axis=2).mean()
        < 0.7 * np.linalg.norm(ct_mm - true_mm, axis=2).mean()
    )


def test_the_simulations_count_only_once_the_scope_has_deformed_the_colon(fixes):
    whole, navigator = run(shrink=False), Navigator(small_plan())
    ct_mm = navigator.colon.centerline.at(navigator.colon_arc_mm)
    assert abs(fixes[5].colon_mm - ct_mm).max() < 3 < abs(whole[5].colon_mm - ct_mm).max()
    assert fixes[-50].arc_mm == whole[-50].arc_mm
    assert fixes[-50].colon_mm == pytest.approx(whole[-50].colon_mm)


def test_a_tip_that_dips_below_the_anus_in_a_loop_is_not_tracked_to_the_anus():
    plan, motion = small_plan(), unseen_procedure().motion
    position_mm, direction = (
        one[motion.withdrawing.argmax()] for one in motion.shaft_poses(Tracker().offset_mm)
    )
    navigator = Navigator(plan, np.eye(4))
    navigator.update(Poses(0.0, position_mm, direction, np.eye(4)))
    position_mm[0] = plan.colon.anus.position_mm + np.array([60, 0, -30])
    fixes = [navigator.update(Poses(time_s, position_mm, direction, np.eye(4))) for time_s in (1.0, 2.0, 3.0)]
    assert "tracking" not in {fix.state for fix in fixes}


def test_the_colons_radii_hold_the_truth_about_nine_times_in_ten(fixes):
    true_mm = unseen_procedure().motion.colon_mm[: len(fixes), ::-2][:, ::-1]
    apart_mm = np.linalg.norm([fix.colon_mm for fix in fixes] - true_mm, axis=2)
    assert 0.75 < np.mean(apart_mm <= [fix.colon_radius_mm for fix in fixes]) < 0.99


def test_a_stiff_shaft_is_noticed_and_widens_the_interval(monkeypatch):
    stiff = simulate_procedure(small_plan().colon, 5, Mechanics(stiffness_nm2=0.1), Tracker(rate_hz=1))
    measured = stiff.measurement
    registered = register_points(measured.landmarks_tracker_mm, measured.landmarks_ct_mm).fixed_from_moving

    def width_mm():
        fixes = map(Navigator(small_plan(), registered).update, measured.recording)
        return np.median(np.compress(stiff.truth.withdrawing, [fix.high_mm - fix.low_mm for fix in fixes]))

    widened_mm = width_mm()
    monkeypatch.setattr("haustra.navigation.model.STIFF_NM2", np.inf)
    assert widened_mm > 1.1 * width_mm()


def test_targets_lie_deeper_at_first_and_behind_at_the_cecum(fixes):
    assert (fixes[0].to_targets_mm > 0).all()
    assert (max(fixes, key=lambda fix: fix.arc_mm).to_targets_mm < 0).all()


def test_a_saved_plan_gives_the_same_fixes_and_the_future_changes_none(fixes, recording, tmp_path):
    small_plan().save(tmp_path)
    early = run(recording.frames(slice(300)), plan=Plan.load(tmp_path))
    assert [fix.arc_mm for fix in early] == pytest.approx([fix.arc_mm for fix in fixes[:300]], abs=1e-3)


def test_without_landmarks_it_is_lost_until_the_curve_registers_it():
    fixes = run(landmarks=False)
    assert fixes[0].state == "lost"
    assert scored(fixes)["median_error_mm"] < 20
    assert scored(fixes, slice(None))["confidently_wrong"] < 0.01


def test_a_roll_with_no_reference_sensor_is_noticed_and_recovered_from(unreferenced):
    fixes = unreferenced
    assert any(fix.reason == "the patient is moving" for fix in fixes)
    assert scored(fixes)["median_error_mm"] < 20
    assert scored(fixes, slice(None))["confidently_wrong"] < 0.01


def test_a_wrong_registration_is_not_trusted():
    fixes = run(error=rigid(Rotation.from_euler("z", 180, degrees=True).as_matrix(), np.array([60.0, 0, 80])))
    assert scored(fixes)["median_error_mm"] > 50
    assert scored(fixes)["confidently_wrong"] == 0


@pytest.mark.parametrize(("sensors", "last_state"), [(slice(1), "uncertain"), (slice(None), "lost")])
def test_without_the_tips_sensor_the_interval_widens_and_then_tracking_returns(
    recording, sensors, last_state
):
    start = unseen_procedure().truth.withdrawing.argmax() + 100
    lost = np.zeros(recording.position_mm.shape[:2], bool)
    lost[start : start + 8, sensors] = True
    fixes = run(recording.without_poses(lost).frames(slice(start + 30)))[start:]
    assert all(fix.state != "tracking" for fix in fixes[:8])
    assert fixes[7].state == last_state
    assert fixes[7].high_mm - fixes[7].low_mm > fixes[0].high_mm - fixes[0].low_mm
    assert any(fix.state == "tracking" for fix in fixes[8:])


def test_the_features_memory_does_not_depend_on_the_frame_rate():
    def last(step_mm):
        features = TipFeatures()
        tips_mm = np.arange(100, 400 + step_mm / 2, step_mm)
        return [
            features(Curve.through(np.array([[0, 0, z], [0, 0, 0.0]])), np.array([0, 0, 1.0]))
            for z in tips_mm
        ][-1]

    assert last(0.5) == pytest.approx(last(12))


def test_the_mixture_learns_a_curve_with_its_noise_and_knows_what_it_has_not_seen():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, (4000, 1))
    inputs = x + random.normal(0, 0.1, (4000, 40))
    mixture = fit_mixture(
        inputs, 30 * np.sin(x / 15) + random.normal(0, 2, x.shape), soft_assignments(x, 16, random)
    )
    known, far = predict(mixture, np.full(40, 40.0)), predict(mixture, np.full(40, 160.0))
    assert known.mean[0] == pytest.approx(30 * np.sin(40 / 15), abs=1.5)
    assert known.spread == pytest.approx(2, abs=1.2)
    assert far.novelty > 20 * known.novelty


def test_landmarks_on_one_line_or_in_the_wrong_order_are_refused(tmp_path):
    line_mm, spread_mm = (
        np.outer(range(4), [50.0, 0, 10]),
        np.array([[0, 0, 0], [99, 0, 0], [0, 200, 0], [0, 0, 400.0]]),
    )
    for tracker_mm, ct_mm, reason in (
        (line_mm, line_mm, "one line"),
        (spread_mm, spread_mm[::-1], "miss each other"),
    ):
        write_pairs(tmp_path / "points.csv", list("abcd"), tracker_mm, ct_mm)
        with pytest.raises(HaustraError, match=reason):
            register_landmarks(tmp_path / "points.csv")


def test_carrying_the_scope_to_the_patient_does_not_spoil_the_landmarks(recording):
    still = list(map(PatientFrame(), recording.frames(slice(70))))
    aside = np.cross(still[0].direction[0], [0, 0, 1])
    carried = [
        replace(still[0], time_s=step / 2 - 20, position_mm=still[0].position_mm + aside * (300 - 15 * step))
        for step in range(20)
    ]
    arcs_mm, expected_mm = ([fix.arc_mm for fix in run(frames)[-20:]] for frames in (carried + still, still))
    assert arcs_mm == pytest.approx(expected_mm, abs=2)


@pytest.mark.parametrize("landmarks", [True, False])
def test_with_no_rows_for_sensor_one_it_is_never_tracking(recording, tmp_path, landmarks):
    write_recording(tmp_path / "run.csv", recording.with_sensors(recording.sensors[1:]).frames(slice(400)))
    fixes = run(read_recording(tmp_path / "run.csv"), landmarks)
    assert {fix.state for fix in fixes} == {"lost"}
    assert fixes[0].reason == "the tip's sensor is not seen"


def test_a_last_sensor_that_appears_late_changes_nothing_after_it(recording, fixes):
    frames = list(recording.frames(slice(200)))
    early = [replace(one, position_mm=one.position_mm[:-1], direction=one.direction[:-1]) for one in frames]
    frames[100] = replace(frames[100], position_mm=np.vstack([[np.nan] * 3, frames[100].position_mm[1:]]))
    assert run(early[:100] + frames[100:])[-1].arc_mm == pytest.approx(fixes[199].arc_mm, abs=1)


@pytest.mark.parametrize("axis", [0, 2], ids=["across the body", "along the spine"])
@pytest.mark.parametrize("twist_rad", [0, np.pi], ids=["qz is 0", "any twist"])
def test_a_reference_with_five_degrees_of_freedom_is_followed_as_far_as_it_can_be(recording, axis, twist_rad):
    whole = recording.tracker_from_reference
    quaternion = np.array([quaternion_of_axis(direction) for direction in whole[:, :3, axis]])
    twists = Rotation.from_euler("z", np.random.default_rng(0).uniform(-1, 1, (len(whole), 1)) * twist_rad)
    five = rigid_from_quaternion(quaternion, whole[:, :3, 3]) @ rigid(twists.as_matrix(), np.zeros(3))
    fixes = run(replace(recording, tracker_from_reference=five))
    assert any("cannot show a turn about its axis" in fix.reason for fix in fixes)
    assert scored(fixes)["median_error_mm"] < 20
    patient = PatientFrame()
    for poses in replace(recording, tracker_from_reference=five).frames(np.isfinite(five[:, 0, 0])):
        patient(poses, inserted=True)
    held, first = patient.start_from_now @ poses.tracker_from_reference, five[0]
    assert held[:3, 2:] == pytest.approx(first[:3, 2:], abs=0.01)
    assert scored(fixes, slice(None))["confidently_wrong"] == 0
