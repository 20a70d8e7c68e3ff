import numpy as np
import pytest
from toy_colon import toy_run, transform

from haustra.evaluation.shape import leave_one_out
from haustra.scope.reading import read_recording
from haustra.shape.methods import FITS, fit_estimator


@pytest.fixture(scope="module")
def estimator():
    return fit_estimator([toy_run(seed, frames=50, offset_mm=4) for seed in range(8)])


def test_the_90_percent_balls_hold_about_90_percent_of_new_runs_markers(estimator):
    held = []
    for run in (toy_run(seed, frames=30, offset_mm=4) for seed in range(100, 130)):
        estimate = estimator.predict(run)
        held.append(np.linalg.norm(estimate.markers_mm - run.markers_mm, axis=2) < estimate.radius_mm)
    assert 0.85 < np.mean(held) < 0.95


def test_the_balls_grow_when_no_sensor_works_and_when_the_scope_lies_elsewhere(estimator):
    run = toy_run(20)
    usual = estimator.predict(run)
    blind = estimator.predict(run.without_poses(np.tile(np.arange(80)[:, None] >= 20, 5)))
    assert blind.markers_mm[20] == pytest.approx(usual.markers_mm[19], abs=0.5)
    assert blind.markers_mm[79] == pytest.approx(estimator.arrays["mean_mm"])
    assert blind.radius_mm[60].mean() > 1.2 * usual.radius_mm[19].mean()
    shifted = estimator.predict(run.transformed(transform([0, 0, 0], [60, 0, 0])))
    assert shifted.radius_mm[:40].mean() > usual.radius_mm[:40].mean() + 30


@pytest.mark.parametrize("working", ["10000", "01111", "10111", "11011", "10001"])
def test_a_few_sensors_do_nearly_as_well_as_all(estimator, working):
    run = toy_run(21, frames=40, offset_mm=4)
    few = run.without_poses(np.array(list(working)) == "0")
    all_mm, few_mm = (
        np.linalg.norm(estimator.predict(one).markers_mm - run.markers_mm, axis=2) for one in (run, few)
    )
    some_work = [poses.working.any() for poses in few]
    assert few_mm[some_work].mean() < 1.1 * all_mm[some_work].mean()


def test_on_the_real_phantom_it_beats_the_baselines_with_honest_balls(data):
    runs = [read_recording(path) for path in sorted((data / "phantom").glob("*.dat"))]
    evaluation = leave_one_out(runs, {method: FITS[method] for method in ("course", "ridge", "mean")})
    assert evaluation.mean_mm("mean") == pytest.approx(12.19, abs=0.01)
    assert evaluation.mean_mm("course") < min(10.55, evaluation.mean_mm("ridge"))
    assert 0.85 < evaluation.coverage("course") < 0.95
