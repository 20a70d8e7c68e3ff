import numpy as np
import pytest

from haustra.shape import mixed_model
from haustra.shape.mixed_model import RunRows, robust_evidence, solve, total

SPREAD, VIEWS = np.array([30.0, 30.0]), np.eye(2)[None]


def lines(offsets_mm, rows):
    """Runs of y = 2x + offset."""
    rng = np.random.default_rng(0)
    runs = []
    for offset_mm, count in zip(offsets_mm, rows, strict=True):
        x = rng.normal(0, 3, (count, 1))
        targets_mm = 2 * x + offset_mm + rng.normal(size=(1, count, 3))
        runs.append(RunRows(np.hstack([x, np.ones_like(x)]), targets_mm, np.full((count, 1), 3.0)))
    return runs


def test_without_reweighting_it_is_a_gaussian_process_with_an_offset_for_each_run(monkeypatch):
    monkeypatch.setattr(mixed_model, "ROUNDS", 1)
    runs = lines([4, -3, 1], [50, 10, 20])
    x, y = np.vstack([run.features for run in runs]), np.vstack([run.targets_mm[0] for run in runs])
    run = np.repeat(range(3), [50, 10, 20])
    covariance = 900 * x @ x.T + 9 * (run[:, None] == run) + np.eye(80)
    expected = 900 * x.T @ np.linalg.solve(covariance, y)
    assert solve(total(robust_evidence(runs, VIEWS, SPREAD)), SPREAD)[0] == pytest.approx(expected, abs=1e-5)


def test_one_long_run_that_lies_apart_hardly_moves_the_fit():
    runs = lines([1, -1, 0, 2, -2, 60], [30] * 5 + [300])
    slope, level_mm = solve(total(robust_evidence(runs, VIEWS, SPREAD)), SPREAD)[0]
    assert slope == pytest.approx(2, abs=0.05)
    assert np.abs(level_mm).max() < 2
