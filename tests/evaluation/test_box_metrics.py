import numpy as np
import pytest

from haustra.detection.boxes import NOTHING, Detections, distinct, leading
from haustra.evaluation.bootstrap import bootstrap
from haustra.evaluation.matching import Matches
from haustra.evaluation.metrics import BoxMetrics

BOX = np.array([[0.0, 0, 10, 10]])
NO_BOX = np.zeros((0, 4))


def found(xyxy, scores):
    return Detections(
        np.array(xyxy, float).reshape(-1, 4), np.array(scores, float), np.zeros(len(scores), int)
    )


def random_test_set(seed):
    random, truths, detections = np.random.default_rng(seed), [], []
    for _ in range(40):
        corners = random.uniform(0, 60, (random.integers(4), 2))
        truth = np.hstack([corners, corners + random.uniform(30, 80, corners.shape)])
        guesses = np.vstack([truth, truth, [[20, 20, 90, 90]]]) + random.normal(0, 4, (2 * len(truth) + 1, 4))
        guesses = guesses[random.random(len(guesses)) < 0.7]
        truths.append(truth)
        detections.append(found(guesses, random.random(len(guesses)).round(1)))  # Rounded, to make ties.
    return truths, detections


def test_a_subset_scores_as_it_would_alone():
    truths, detections = random_test_set(0)
    subset = BoxMetrics.of(Matches.of(truths, detections), 0.5, np.arange(40) < 25)
    assert subset == BoxMetrics.of(Matches.of(truths[:25], detections[:25]), 0.5)


def test_sensitivity_is_read_where_the_false_share_allows():
    clear = [found(BOX, [0.8]), found(BOX, [0.5])] + [NOTHING] * 18
    matches = Matches.of([NO_BOX] * 20 + [BOX] * 4, clear + [found(BOX, [s]) for s in (0.9, 0.6, 0.5, 0.2)])
    assert [matches.sensitivity_at(share) for share in (0, 0.05, 0.1)] == [0.25, 0.5, 1]


def test_with_no_polyp_ap_is_undefined_and_false_positives_are_not():
    figures = BoxMetrics.of(Matches.of([NO_BOX] * 4, [found(BOX, [0.9]), *[NOTHING] * 3]), 0.5)
    assert (figures.ap50, figures.sensitivity, figures.false_share) == (None, None, 0.25)


def test_an_interval_is_as_wide_as_its_patients_make_it_however_many_frames_each_has():
    by_patient = np.random.default_rng(0).normal(size=100)
    values, patients = np.repeat(by_patient, 50), np.repeat(np.arange(100), 50).astype(str)
    estimate = bootstrap({"mean": lambda weights: np.average(values, weights=weights)}, patients)["mean"]
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * by_patient.std() / 10, rel=0.15)


def test_candidates_that_agree_merge_and_a_nested_rival_never_leads():
    xyxy = np.array(
        [[0.1, 0.1, 0.4, 0.4], [0.12, 0.1, 0.42, 0.4], [0.2, 0.2, 0.3, 0.3], [0.6, 0.6, 0.9, 1.2]]
    )
    boxes = distinct(xyxy, np.array([[0.8, 0], [0.8, 0], [0.72, 0], [0, 0.6]]), 0.3)
    assert boxes.xyxy == pytest.approx(np.array([[0.11, 0.1, 0.41, 0.4], [0.6, 0.6, 0.9, 1], xyxy[2]]))
    assert boxes.scores == pytest.approx([0.8, 0.6, 0.54])
    assert (boxes.classes.tolist(), leading(boxes, 0.3)) == ([0, 1, 0], [0, 1])
    assert distinct(xyxy, np.zeros((4, 1)), 0.3).xyxy.shape == (0, 4)


@pytest.mark.parametrize(("alarms", "expected"), [(0, 0.4), (1, 0.4), (2, 0.7)])
def test_the_operating_point_leaves_19_clear_frames_in_20_without_a_box(alarms, expected):
    polyps = [found(BOX, [0.8])] * 10 + [found(BOX, [0.4])] * 10
    clear = [found(BOX, [0.6])] * alarms + [NOTHING] * (20 - alarms)
    assert Matches.of([BOX] * 20 + [NO_BOX] * 20, polyps + clear).operating_point() == expected


def test_the_operating_point_leaves_the_weakest_polyp_a_margin():
    boxes = [found(BOX, [0.9]), found(BOX, [0.6]), found(BOX, [0.2])]
    assert Matches.of([BOX, BOX, NO_BOX], boxes).operating_point() == pytest.approx(0.4)
