from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from toy_colon import toy_run

from haustra.errors import HaustraError
from haustra.evaluation.shape import Evaluation, leave_one_out
from haustra.shape.estimator import ShapeEstimate
from haustra.shape.methods import FITS

RUNS = tuple(toy_run(seed, frames=30 + 10 * seed, markers=4) for seed in range(3))
BASELINES = {method: FITS[method] for method in ("ridge", "mean")}


def test_the_error_is_equation_1_with_each_run_counting_the_same():
    estimates = []
    for run, off_mm in zip(RUNS, (1, 2, 6), strict=True):
        markers_mm = run.markers_mm + off_mm * np.array([0.6, 0, 0.8])
        markers_mm[:20] += 100
        estimates.append(ShapeEstimate(markers_mm, np.full((len(run), 4), 3.0)))
    evaluation = Evaluation(RUNS, {"made": estimates}, first_frame=20)
    assert evaluation.mean_mm() == pytest.approx(3)
    assert evaluation.coverage("made") == pytest.approx((10 + 20) / 60)
    assert evaluation.following("made") == pytest.approx(1)


def test_the_paired_interval_is_scipys():
    evaluation = leave_one_out(RUNS, BASELINES)
    expected = stats.ttest_rel(
        evaluation.by_run_mm("ridge"), evaluation.by_run_mm("mean")
    ).confidence_interval()
    assert evaluation.difference("ridge", "mean")["interval_mm"] == pytest.approx(expected, abs=1e-3)
    assert evaluation.following("mean") == pytest.approx(0, abs=1e-6)


def test_a_runs_own_markers_never_reach_its_estimate():
    falsified = (replace(RUNS[0], markers_mm=RUNS[0].markers_mm + 40), *RUNS[1:])
    honest, other = (leave_one_out(runs, BASELINES).estimates["ridge"] for runs in (RUNS, falsified))
    assert (honest[0].markers_mm == other[0].markers_mm).all()
    assert (honest[1].markers_mm != other[1].markers_mm).all()


@pytest.mark.parametrize(
    ("runs", "message"), [(RUNS[:1], "at least two"), ((*RUNS, RUNS[1].frames(slice(25))), "same poses")]
)
def test_a_split_that_would_test_on_training_data_is_refused(runs, message):
    with pytest.raises(HaustraError, match=message):
        leave_one_out(runs, BASELINES)
