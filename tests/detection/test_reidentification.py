from itertools import combinations, product

import cv2
import numpy as np
import pytest
from footage import clear_view, frames, other_polyp_view, polyp_view

import haustra
from haustra.detection.reidentification import Appearance, Hit, similarity_needed
from haustra.detection.tracker import PolypTracker
from haustra.labels.read import read_labels
from haustra.labels.types import sequences
from haustra.video.field_of_view import find_field_of_view
from haustra.video.images import read_image


def count(*parts, rate_hz=10):
    (pipeline := haustra.Pipeline()).run(frames([view for part in parts for view in part], rate_hz))
    return [len(finding.appearances) for finding in pipeline.findings]


def test_a_polyp_is_recognised_after_four_seconds_and_another_is_not():
    first, away = [*map(polyp_view, range(8))], [0 * clear_view()]
    assert count(first, away * 40, map(polyp_view, range(12, 18))) == [2]
    assert count(first, away * 40, map(other_polyp_view, range(6))) == [1, 1]


@pytest.mark.parametrize("frames_away", [0, 2, 5])
def test_a_polyp_that_follows_another_at_once_is_not_merged_with_it(frames_away):
    away = [0 * clear_view()] * frames_away
    assert count(map(polyp_view, range(8)), away, map(other_polyp_view, range(8))) == [1, 1]


def test_a_hard_cut_between_two_real_polyps_in_one_place_is_not_bridged(data):
    """Their colours and boxes are so alike that the cut is easy to miss."""
    boxed = [image for image in read_labels(data / "video-val.json").images if len(image.xyxy) == 1]
    runs = {run[0].sequence: run for run in sequences(boxed)}
    for first, second in product(runs["seq2"][::-19], runs["seq9"][::14]):
        assert len(tracked(enumerate([first] * 3 + [second] * 3))) == 2


def test_a_strange_light_does_not_make_all_polyps_alike(data):
    stills = [image for image in read_labels(data / "stills-val.json").images if len(image.xyxy) == 1][:24]
    hits = []
    for still in stills:
        rgb = cv2.transform(
            read_image(still.path), np.array([[0, 0.9, 0.2], [0.3, 0.3, 0.3], [0.3, 0.1, 0.4]])
        )
        hits.append(Hit(with_true_box(haustra.Frame(0, 0, rgb), still), 0))
    similarities = [Appearance(first).similarity([second]) for first, second in combinations(hits, 2)]
    assert np.mean(np.array(similarities) >= similarity_needed(0, is_reviewed=False)) <= 0.02


def with_true_box(frame, image):
    """So that the detector has no part in a test."""
    boxes = haustra.Detections(image.xyxy, np.ones(1), np.zeros(1, int))
    return haustra.FrameResult(frame, find_field_of_view(frame.picture), boxes)


def tracked(numbered_images):
    tracker = PolypTracker(0.5)
    for index, image in numbered_images:
        tracker.update(with_true_box(haustra.Frame(index, index / 6, image.path), image))
    tracker.flush()
    return tracker.findings


@pytest.mark.parametrize("shift", [0, 1])
def test_real_polyps_are_recognised_and_told_apart(data, shift):
    boxed = [image for image in read_labels(data / "video-val.json").images if len(image.xyxy) == 1]
    runs = [run[len(run) // 2 :] for run in sequences(boxed)]
    recognised = 0
    for first, second in zip(runs, np.roll(np.array(runs, object), shift), strict=True):
        findings = tracked([*enumerate(first[:8]), *enumerate(second[8:14], start=32)])
        recognised += any(each.first_frame < 8 < each.last_frame for each in findings)
    assert recognised == 0 if shift else recognised >= len(runs) - 1
