from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from withdrawals import COLON, MARKER_ARCS_MM, true_arcs_mm, withdrawal

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.geometry.transforms import rigid
from haustra.navigation.navigator import Navigator
from haustra.shape.methods import fit_estimator
from haustra.simulation.synthetic import synthetic_colon

TURNED = rigid(
    Rotation.from_euler("xyz", [100, -40, 170], degrees=True).as_matrix(), np.array([300, -90, 40.0])
)
RUN = withdrawal(9)


@pytest.fixture(scope="module")
def course():
    return fit_estimator([withdrawal(seed) for seed in range(4)])


def follow(shape, recording=RUN, colon=COLON, ct_from_tracker=None):
    return list(map(Navigator(colon, ct_from_tracker, shape=shape).update, recording))


def test_the_markers_are_the_estimators_own_and_they_deform_the_cts_centerline(course):
    navigator = Navigator(COLON, shape=course)
    fixes = list(map(navigator.update, RUN))
    assert np.array([fix.markers.markers_mm for fix in fixes]) == pytest.approx(
        course.predict(RUN).markers_mm
    )
    ct_mm = COLON.centerline.at(navigator.colon_arc_mm)
    moves_mm = np.array(
        [Curve(fix.colon_mm - ct_mm, navigator.colon_arc_mm).at(MARKER_ARCS_MM) for fix in fixes]
    )
    true_mm = RUN.markers_mm - RUN.markers_mm.mean(axis=0)
    assert np.corrcoef(moves_mm[..., 1].ravel(), true_mm[..., 1].ravel())[0, 1] > 0.9
    assert np.median(abs([fix.arc_mm for fix in fixes] - true_arcs_mm())) < 5
    assert np.mean([fix.state == "tracking" for fix in fixes]) > 0.95


def test_with_no_plan_the_markers_are_the_colon(course):
    navigator = Navigator(None, shape=course)
    fix = [navigator.update(poses) for poses in RUN][40]
    assert navigator.colon.centerline.points_mm[-1] == pytest.approx(course.arrays["mean_mm"][0])
    assert fix.colon_mm[-1] == pytest.approx(fix.markers.markers_mm[0])
    assert fix.colon_mm[0] == pytest.approx(COLON.anus.position_mm)


@pytest.mark.parametrize("method", ["mean", "ridge"])
def test_a_method_that_states_no_radius_gets_that_of_the_mean_shape(method):
    fixes = follow(fit_estimator([withdrawal(seed) for seed in range(4)], method))
    apart_mm = np.linalg.norm([fix.markers.markers_mm for fix in fixes] - RUN.markers_mm, axis=2)
    assert np.mean(apart_mm <= [fix.markers.radius_mm for fix in fixes]) > 0.85
    assert all(0 < fix.high_mm - fix.low_mm < 300 for fix in fixes)


def test_a_turned_and_shifted_tracker_is_registered_from_the_scopes_curve(course):
    fixes = follow(course, RUN.transformed(TURNED))
    assert np.median(np.linalg.norm([fix.scope_mm[0] for fix in fixes] - RUN.position_mm[:, 0], axis=1)) < 6
    assert np.mean([fix.state == "tracking" for fix in fixes]) > 0.9


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 6])
def test_another_colon_in_the_same_place_is_refused(course, seed):
    with pytest.raises(HaustraError, match="another colon"):
        Navigator(synthetic_colon(seed), shape=course)


def test_markers_that_stand_off_the_wall_are_of_this_colon():
    runs = [withdrawal(seed) for seed in range(2)]
    outside = fit_estimator([replace(run, markers_mm=run.markers_mm + np.array([0, -35, 0])) for run in runs])
    assert follow(outside)[10].state == "tracking"


def test_an_insertion_is_uncertain_until_the_scope_turns_back(course):
    order = np.r_[len(RUN) - 1 : 0 : -1, 0:20]
    there_and_back = [replace(list(RUN)[frame], time_s=step / 2) for step, frame in enumerate(order)]
    fixes = follow(course, there_and_back, ct_from_tracker=np.eye(4))
    assert {fix.state for fix in fixes[8 : len(RUN)]} == {"uncertain"}
    assert "going in" in fixes[50].reason
    assert fixes[-1].state == "tracking"


def test_a_model_that_was_trained_on_insertions_tracks_one():
    def inserted(seed):
        return replace(
            RUN,
            **{
                name: getattr(withdrawal(seed), name)[::-1]
                for name in ("position_mm", "direction", "markers_mm")
            },
        )

    fixes = follow(fit_estimator([inserted(0), inserted(1)]), inserted(2), ct_from_tracker=np.eye(4))
    assert np.mean([fix.state == "tracking" for fix in fixes]) > 0.9


@pytest.mark.parametrize("change", ["deeper than training", "another course", "another scope"])
def test_outside_its_training_it_is_never_tracking(course, change):
    still = replace(RUN, tracker_from_reference=np.tile(np.eye(4), (len(RUN), 1, 1))).frames(slice(40))
    if change == "deeper than training":
        course = fit_estimator([withdrawal(seed).frames(slice(60, None)) for seed in range(3)])
    elif change == "another course":
        still = replace(still, position_mm=still.position_mm + np.array([0, -35, 0]))
    else:
        still = still.with_sensors(still.sensors[::2])
    assert "tracking" not in {fix.state for fix in follow(course, still, ct_from_tracker=np.eye(4))}


def test_a_model_without_its_training_range_says_to_train_again(course):
    old = replace(course, arrays={name: one for name, one in course.arrays.items() if name != "examples"})
    with pytest.raises(HaustraError, match="shape train"):
        Navigator(None, shape=old)
