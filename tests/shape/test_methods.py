"""What holds for every estimator."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from toy_colon import toy_run

from haustra.errors import HaustraError
from haustra.shape.estimator import MODEL_FORMAT, TrainingSet
from haustra.shape.methods import KINDS, fit_estimator, load_estimator
from haustra.workflows.shape import fit_function

RUNS, NEW = [toy_run(seed, frames=60) for seed in range(3)], toy_run(9, frames=60)
every_method = pytest.mark.parametrize("method", KINDS)


@cache
def trained(method):
    if method.startswith("sen"):
        pytest.importorskip("torch")
    fit = fit_function(method)
    return (partial(fit, epochs=50) if method.startswith("sen") else fit)(TrainingSet.of(RUNS), 0)


def error_mm(estimator, run=NEW):
    return np.linalg.norm(estimator.predict(run).markers_mm - run.markers_mm, axis=2).mean()


@pytest.mark.parametrize("method", [name for name in KINDS if name != "mean"])
def test_it_beats_the_mean_shape_on_a_new_run(method):
    assert error_mm(trained(method)) < 0.8 * error_mm(trained("mean"))


@every_method
def test_it_sees_neither_markers_nor_later_frames(method):
    whole = trained(method).predict(NEW)
    cut = trained(method).predict(replace(NEW, markers_mm=NEW.markers_mm + 50).frames(slice(25)))
    np.testing.assert_array_equal(cut.markers_mm, whole.markers_mm[:25])
    np.testing.assert_array_equal(cut.radius_mm, whole.radius_mm[:25])


@every_method
def test_it_gives_the_same_after_saving_and_loading(method, tmp_path):
    trained(method).save(tmp_path / "model")
    loaded = load_estimator(tmp_path / "model")
    assert loaded.method == method
    np.testing.assert_allclose(loaded.predict(NEW).markers_mm, trained(method).predict(NEW).markers_mm)


@every_method
def test_it_gives_an_estimate_whichever_sensors_work(method):
    lost = np.random.default_rng(0).random((len(NEW), 5)) < 0.6
    lost[:2] = True
    assert np.isfinite(trained(method).predict(NEW.without_poses(lost)).markers_mm).all()


@pytest.mark.parametrize("method", ["course", "ridge"])
@pytest.mark.parametrize(("sensors", "markers", "anus"), [(1, 1, True), (9, 20, False), (1, 3, False)])
def test_the_counts_of_sensors_and_markers_come_from_the_data(method, sensors, markers, anus):
    run = toy_run(0, 30, sensors, markers)
    run = run if anus else replace(run, anus=None)
    estimate = fit_estimator([run], method).predict(run)
    assert estimate.markers_mm.shape == (30, markers, 3)
    assert np.isfinite(estimate.markers_mm).all()


def test_hidden_markers_do_not_spoil_training():
    hidden = np.random.default_rng(0).random((60, 8, 1)) < 0.2
    runs = [replace(run, markers_mm=np.where(hidden, np.nan, run.markers_mm)) for run in RUNS]
    assert error_mm(fit_estimator(runs)) < 1.15 * error_mm(trained("course"))


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([replace(NEW, markers_mm=None)], "toy9: this recording has no colon markers"),
        ([NEW, toy_run(1, markers=5)], "toy1 has 5 markers and toy9 has 8"),
        ([NEW.without_poses(np.ones(5, bool))], "no sensor ever works"),
        ([NEW.frames(slice(1))], "at least two frames"),
    ],
)
def test_recordings_that_cannot_be_trained_on_are_refused(runs, message):
    with pytest.raises(HaustraError, match=message):
        fit_estimator(runs)


def test_a_model_that_lacks_a_part_is_refused(tmp_path):
    trained("course").save(tmp_path / "model")
    content, arrays = MODEL_FORMAT.read_arrays(tmp_path / "model")
    MODEL_FORMAT.write_arrays(tmp_path / "model", content, arrays | {"weights": np.zeros(3)})
    with pytest.raises(HaustraError, match="damaged"):
        load_estimator(tmp_path / "model")
