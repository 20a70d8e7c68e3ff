from types import SimpleNamespace

import numpy as np
import pytest
from footage import polyp_view, write_video
from hypothesis import given
from hypothesis import strategies as st

import haustra
from haustra.detection.boxes import Detections
from haustra.detection.second_look import LOOKS_A_SECOND, LOOKS_IN_HAND, Opinions, SecondLook
from haustra.video.picture import WHOLE, Frame

POLYP, FOLD = np.array([0.1, 0.1, 0.3, 0.3]), np.array([0.6, 0.5, 0.9, 0.7])
BLACK = np.zeros((8, 8, 3), np.uint8)


class Watching:
    """A video, whose large network is sure of the polyp and sees nothing else."""

    def __init__(self):
        self.look, self.opinions, self.looked_s = SecondLook.__new__(SecondLook), Opinions(), []
        self.look.model = SimpleNamespace(info=SimpleNamespace(size_px=8), run=self.run)
        self.look.threshold = 0.377

    def run(self, rgb):
        self.looked_s.append(self.time_s)
        return POLYP[None], np.array([[1.0]])

    def __call__(self, time_s, *rows, min_score=0.01):
        self.time_s, xyxy = time_s, np.reshape([box for box, _ in rows], (-1, 4))
        first = Detections(xyxy, np.array([score for _, score in rows]), np.arange(len(rows)))
        return self.look(Frame(0, time_s, BLACK), WHOLE, first, min_score, self.opinions)


def test_a_score_is_the_geometric_mean_of_the_two_and_a_box_keeps_its_class():
    boxes = Watching()(0, (FOLD, 0.8), (POLYP, 0.36))
    assert boxes.xyxy == pytest.approx(np.array([POLYP, FOLD]))
    assert boxes.scores == pytest.approx([0.6, 0.2], abs=0.03)
    assert boxes.classes.tolist() == [1, 0]


def test_an_opinion_moves_with_its_box_and_a_new_box_gets_a_look_at_once():
    video = Watching()
    for frame in range(5):  # It ends far from where it was looked at.
        boxes = video(frame / 100, (POLYP + [0.05 * frame, 0] * 2, 0.36), min_score=0.5)
        assert boxes.scores == pytest.approx([0.6], abs=0.03)
    assert video(0.05, (FOLD, 0.8)).scores.max() < 0.25
    assert video.looked_s == [0, 0.05]


@pytest.mark.parametrize(("score", "looks"), [(0.8, 5), (0.3, 2)])
def test_most_looks_are_kept_for_strong_new_boxes_and_with_none_left_a_box_keeps_its_score(score, looks):
    video = Watching()
    places = [np.array([0.12, 0, 0.12, 0]) * frame + [0, 0.7, 0.1, 0.8] for frame in range(7)]
    scores = [video(frame / 100, (place, score)).scores[0] for frame, place in enumerate(places)]
    assert scores == pytest.approx([0.22] * looks + [score] * (7 - looks), abs=0.01)


def test_a_box_just_over_the_threshold_gets_a_look_before_it_can_be_a_finding():
    video = Watching()
    video.opinions.looked_s, video.opinions.in_hand = 0, 2
    assert [video(time_s, (FOLD, 0.39)).scores[0] < 0.377 for time_s in (0.1, 0.2)] == [False, True]


def test_a_faint_box_beside_a_polyp_does_not_inherit_its_opinion():
    video, rows = Watching(), [(POLYP, 0.7), (POLYP + [0.08, 0] * 2, 0.02)]
    assert [len(video(frame / 30, *rows, min_score=0.25)) for frame in range(6)] == [1] * 6


def test_a_steady_polyp_gets_a_look_now_and_then_and_a_faint_box_none_nor_an_old_opinion():
    video = Watching()
    for frame in range(128):
        video(frame / 32, (POLYP, 0.7))
    assert not len(video(4))
    video(4.1, (POLYP, 0.7))
    assert [video(time_s, (POLYP, 0.09)).scores[0] for time_s in (6, 7.2)] == pytest.approx([0.3, 0.09])
    assert video.looked_s == [0, 1.5, 3, 4.1]


@given(st.integers(0, 10**6))
def test_looks_are_rationed_and_the_lowest_score_only_filters(seed):
    random, every, some = np.random.default_rng(seed), Watching(), Watching()
    for frame in range(40):
        corners = random.uniform(0, 0.3, (random.integers(4), 2))
        rows = [(np.append(corner, corner + 0.2), random.random()) for corner in corners]
        whole, part = every(frame / 60, *rows), some(frame / 60, *rows, min_score=0.4)
        assert part.scores == pytest.approx(whole.scores[whole.scores >= 0.4])
    assert len(every.looked_s) <= LOOKS_IN_HAND + LOOKS_A_SECOND * 40 / 60


def test_a_video_gets_the_same_boxes_frame_by_frame_as_from_threads(tmp_path):
    path = write_video(tmp_path / "a.mp4", [polyp_view(step) for step in range(20)])
    pipeline = haustra.Pipeline(min_score=0.1)
    single = [pipeline.process(frame).boxes for frame in haustra.read_video(path)]
    ahead = pipeline.detector.scan(haustra.read_video(path), True, 0.1, workers=2)
    assert all(map(len, single))
    for boxes, result in zip(single, ahead, strict=True):
        assert np.array_equal(boxes.xyxy, result.boxes.xyxy)
        assert np.array_equal(boxes.scores, result.boxes.scores)


def test_without_the_second_look_the_boxes_differ_and_are_not_taken_as_done(tmp_path):
    path = write_video(tmp_path / "a.mp4", [polyp_view(step) for step in range(8)])
    scores = [
        haustra.detect(path, tmp_path / "out", video=False, second_look=look)[0].findings[0].confidence
        for look in (True, False)
    ]
    assert abs(scores[0] - scores[1]) > 0.005
    with pytest.raises(haustra.HaustraError, match="only to a model file"):
        haustra.Detector(lambda rgb: [], second_look=False)
