from types import SimpleNamespace

import numpy as np
import pytest

from haustra.detection.boxes import Detections
from haustra.detection.detector import Sighting
from haustra.detection.tracker import PEAK_FADES_S, Tracker
from haustra.evaluation.events import Events
from haustra.labels.footage import Interval
from haustra.video.field import NO_FIELD
from haustra.video.picture import Frame

PICTURE = SimpleNamespace(size=(1000, 1000))
RATES = [6, 25, 60]


def sightings(spans, rate_hz, duration_s=12):
    """Each span is a box's start and end in seconds, its left edge, and its score."""
    for index in range(duration_s * rate_hz):
        now = [span for span in spans if span[0] <= index / rate_hz < span[1]]
        xyxy = np.array([[left, 400, left + 100, 500] for *_, left, _ in now], float).reshape(-1, 4)
        boxes = Detections(xyxy, np.array([span[3] for span in now]), np.zeros(len(now), int))
        yield Sighting(Frame(index, index / rate_hz, PICTURE), NO_FIELD, boxes, True)


def findings(spans, rate_hz):
    tracker = Tracker(0.5, ["polyp"])
    for sighting in sightings(spans, rate_hz):
        tracker.update(sighting)
        tracker.ended()
    return tracker.findings


@pytest.mark.parametrize("rate_hz", [1, *RATES])
def test_a_one_frame_flicker_is_no_finding(rate_hz):
    assert findings([(start, start + 0.001, 100, 0.99) for start in (1, 4, 7)], rate_hz) == []


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_polyp_that_leaves_for_a_moment_and_comes_back_elsewhere_stays_one(rate_hz):
    (finding,) = findings([(1, 2, 100, 0.6), (3.5, 5, 800, 0.9)], rate_hz)
    assert (finding.first_s, finding.last_s, finding.best_s) == pytest.approx(
        (1, 5 - 1 / rate_hz, 3.5), abs=0.03
    )
    assert (finding.confidence, finding.best_xyxy) == (0.9, (800, 400, 900, 500))


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize("second", [(1, 2, 800, 0.7), (1.5, 3, 800, 0.7), (6, 7, 100, 0.7)])
def test_polyps_seen_together_or_long_apart_are_two(rate_hz, second):
    assert len(findings([(1, 2, 100, 0.9), second], rate_hz)) == 2


def test_of_two_that_appear_together_the_one_seen_first_is_the_polyp_that_came_back():
    spans = [(1, 2, 100, 0.9), (3, 3.5, 800, 0.95), (2.8, 3, 100, 0.3), (3, 5, 100, 0.6)]
    assert [finding.last_s for finding in findings(spans, 25)] == [4.96, 3.48]


def test_weak_boxes_keep_a_finding_alive_but_start_none():
    (finding,) = findings([(0, 1, 100, 0.4), (1, 2, 100, 0.9), (2, 8, 100, 0.4), (0, 12, 800, 0.4)], 25)
    assert (finding.first_s, finding.last_s) == (1, 7.96)


def counted(spans, rate_hz, duration_s=12):
    """The time and track of each box that counts."""
    tracker = Tracker(0.5)
    for sighting in sightings(spans, rate_hz, duration_s):
        for track in tracker.update(sighting).values():
            yield sighting.frame.time_s, track
        tracker.ended()


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize(("peak", "last_s"), [(0.9, 4), (0.55, 2)])
def test_only_a_polyp_that_was_clear_is_shown_through_its_poor_views(rate_hz, peak, last_s):
    shown_s = [time_s for time_s, _ in counted([(1, 2, 100, peak), (2, 4, 100, 0.3)], rate_hz)]
    assert shown_s[-1] == pytest.approx(last_s - 1 / rate_hz)


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_clear_view_is_forgotten_in_time_and_an_ended_finding_stays_ended(rate_hz):
    spans = [(0, 1, 100, 0.9), (1, 20, 100, 0.3), (20, 21, 100, 0.8)]
    found = {track.finding for _, track in counted(spans, rate_hz, 21)} - {None}
    first, second = sorted(found, key=lambda finding: finding.id)
    assert first.last_s == pytest.approx(1 + PEAK_FADES_S * np.log(0.6 / 0.4), abs=0.35)
    assert second.first_s == 20


@pytest.mark.parametrize("rate_hz", [1, 6, 10, 12, 15, 25, 30, 60])
def test_a_live_screen_shows_a_polyp_within_a_tenth_of_a_second(rate_hz):
    due_s = [time_s for time_s, track in counted([(2, 5, 100, 0.55)], rate_hz) if track.is_due]
    assert due_s[0] < 2.1
    assert len(due_s) == round((5 - due_s[0]) * rate_hz)


@pytest.mark.parametrize("rate_hz", [15, 25, 60])
def test_a_live_screen_shows_no_briefer_flicker(rate_hz):
    assert not any(track.is_due for _, track in counted([(2, 2.06, 100, 0.99)], rate_hz))


def test_a_weak_box_over_a_whole_fold_does_not_take_over_a_polyps_track():
    tracker, seen = Tracker(0.5), list(sightings([(0, 1, 100, 0.9), (1, 2, 100, 0.3)], 25, 2))
    for sighting in seen[25:]:
        sighting.boxes.xyxy[:] = [0, 100, 500, 800]
    assert [bool(tracker.update(sighting)) for sighting in seen] == [True] * 25 + [False] * 25


def test_events_count_polyps_caught_how_soon_and_alarms_a_clear_minute():
    video = SimpleNamespace(duration_s=60)
    stretches = [
        Interval(video, "polyp", 0, 10),
        Interval(video, "clear", 10, 40),
        Interval(video, "polyp", 50, 60),
    ]
    spans = [(2, 11, 100, 0.9), (20, 21, 100, 0.6), (30, 31, 100, 0.9), (45, 46, 100, 0.9)]
    events = Events.of(stretches, [(each.frame, each.boxes) for each in sightings(spans, 25, 60)], [0.5, 0.8])
    for threshold, alarms in ((0.5, 4), (0.8, 2)):
        figures = {name: figure(np.ones(3)) for name, figure in events.statistics(threshold).items()}
        expected = {
            "polyps_found": 0.5,
            "seconds_to_first_detection": 2.08,
            "false_alarms_per_minute": alarms,
        }
        assert {name: figures[name] for name in expected} == pytest.approx(expected)
