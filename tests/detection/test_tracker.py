from types import SimpleNamespace

import numpy as np
import pytest

from haustra.detection.boxes import Detections
from haustra.detection.detector import Sighting
from haustra.detection.events import Events
from haustra.detection.tracker import Tracker
from haustra.labels.footage import Stretch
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


def test_weak_boxes_keep_a_finding_alive_but_start_none():
    (finding,) = findings([(0, 1, 100, 0.4), (1, 2, 100, 0.9), (2, 8, 100, 0.4), (0, 12, 800, 0.4)], 25)
    assert (finding.first_s, finding.last_s) == (1, 7.96)


def test_events_count_polyps_caught_how_soon_and_alarms_a_clear_minute():
    video = SimpleNamespace(duration_s=60)
    stretches = [
        Stretch(video, "polyp", 0, 10),
        Stretch(video, "clear", 10, 40),
        Stretch(video, "polyp", 50, 60),
    ]
    spans = [(2, 11, 100, 0.9), (20, 21, 100, 0.6), (30, 31, 100, 0.9), (45, 46, 100, 0.9)]
    events = Events.of(stretches, sightings(spans, 25, 60), [0.5, 0.8])
    for threshold, alarms in ((0.5, 4), (0.8, 2)):
        figures = {name: figure(np.ones(3)) for name, figure in events.statistics(threshold).items()}
        expected = {
            "polyps_found": 0.5,
            "seconds_to_first_detection": 2.08,
            "false_alarms_per_minute": alarms,
        }
        assert figures == pytest.approx(expected)
