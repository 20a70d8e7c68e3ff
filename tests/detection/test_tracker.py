from types import SimpleNamespace

import numpy as np
import pytest

from haustra.detection import reidentification
from haustra.detection.boxes import Detections
from haustra.detection.result import FrameResult
from haustra.detection.tracker import PEAK_FADES_S, PolypTracker, Tracker
from haustra.evaluation.events import Events
from haustra.evaluation.tracking import findings_on_polyps
from haustra.labels.footage import Interval
from haustra.video.field_of_view import NO_FIELD_OF_VIEW
from haustra.video.picture import Frame

PICTURE = SimpleNamespace(size=(1000, 1000), view=lambda region, size: np.zeros((*size[::-1], 3), np.uint8))
RATES = [6, 25, 60]
LOOKS = {}
CAME_BACK_POORLY = [(1, 2, 100, 0.6, 0), (5, 6, 400, 0.6, 1), (6, 8, 400, 0.9, 0)]


@pytest.fixture(autouse=True)
def given_looks(monkeypatch):
    """These tests are about the rules. test_reidentification.py has real images."""
    monkeypatch.setattr(reidentification, "embed_polyp", lambda hit: LOOKS[hit.result.frame.index][hit.box])
    monkeypatch.setattr(reidentification, "embed_wall", lambda hit: np.eye(16)[7])


def results(spans, rate_hz, duration_s=12):
    """Each span is a box's start and end in seconds, its left edge, its score, and which polyp it looks like.

    Spans that name no polyp all look different.
    """
    looks = {span: np.eye(16)[span[4] if len(span) > 4 else 8 + number] for number, span in enumerate(spans)}
    for index in range(duration_s * rate_hz):
        now = [span for span in spans if span[0] <= index / rate_hz < span[1]]
        xyxy = np.array([[span[2], 400, span[2] + 100, 500] for span in now], float).reshape(-1, 4)
        boxes = Detections(xyxy, np.array([span[3] for span in now]), np.zeros(len(now), int))
        result = FrameResult(Frame(index, index / rate_hz, PICTURE), NO_FIELD_OF_VIEW, boxes)
        LOOKS[index] = [looks[span] for span in now]
        yield result


def findings(spans, rate_hz, verdict=""):
    """`verdict` is given to the first finding as soon as there is one."""
    tracker = PolypTracker(0.5, ["polyp"])
    tracker.verdicts |= {1: verdict} if verdict else {}
    for result in results(spans, rate_hz):
        tracker.update(result)
    tracker.flush()
    tracker.join_duplicates()
    return tracker.findings


@pytest.mark.parametrize("rate_hz", [1, *RATES])
def test_a_one_frame_flicker_is_no_finding(rate_hz):
    assert findings([(start, start + 0.001, 100, 0.99) for start in (1, 4, 7)], rate_hz) == []


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_polyp_that_leaves_and_comes_back_elsewhere_stays_one(rate_hz):
    (finding,) = findings([(1, 2, 100, 0.6, 0), (3.5, 5, 800, 0.9, 0)], rate_hz)
    assert (finding.first_s, finding.last_s, finding.best_s) == pytest.approx(
        (1, 5 - 1 / rate_hz, 3.5), abs=0.03
    )
    assert (finding.confidence, finding.best_xyxy) == (0.9, (800, 400, 900, 500))


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize(
    "second", [(1, 2, 800, 0.7, 0), (1.5, 3, 800, 0.7, 0), (2.6, 4, 100, 0.7), (6, 7, 100, 0.7)]
)
def test_polyps_that_are_seen_together_or_look_different_are_two(rate_hz, second):
    assert len(findings([(1, 2, 100, 0.9, 0), second], rate_hz)) == 2


def test_a_polyp_that_comes_back_later_is_one_finding_with_two_appearances():
    first, other = findings([(1, 2, 100, 0.9, 0), (4, 5, 100, 0.9), (8, 9, 700, 0.9, 0)], 25)
    assert (first.appearances, other.appearances) == (((1, 1.96), (8, 8.96)), ((4, 4.96),))


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize("verdict", ["confirmed", "dismissed", ""])
@pytest.mark.parametrize("second", [(2, 4, 170, 0.9), (2.2, 4, 100, 0.9), (3, 4, 800, 0.9)])
def test_a_verdict_never_passes_to_another_polyp(rate_hz, verdict, second):
    judged, _ = findings([(1, 2, 100, 0.9), second], rate_hz, verdict)
    assert judged.last_s < 2


def test_no_track_goes_on_across_a_gap_in_the_video():
    tracker = PolypTracker(0.5)
    for result in results([(1, 2, 100, 0.9), (6, 7, 100, 0.9)], 25):
        if not 2 <= result.frame.time_s < 6:
            tracker.update(result)
    assert [(finding.first_s, finding.last_s) for finding in tracker.findings] == [(1, 1.96), (6, 6.96)]


def test_a_dismissed_finding_takes_no_box_once_it_has_left_the_view():
    assert len(findings([(1, 2, 100, 0.9, 0), (3, 4, 100, 0.9, 0)], 25, "dismissed")) == 2


def test_of_two_that_appear_together_the_one_seen_first_is_the_polyp_that_came_back():
    spans = [(1, 2, 100, 0.9, 0), (3, 3.5, 800, 0.95, 0), (2.8, 3, 100, 0.3, 0), (3, 5, 100, 0.6, 0)]
    assert [finding.last_s for finding in findings(spans, 25)] == [4.96, 3.48]


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_look_alike_that_was_faintly_in_view_with_a_polyp_is_another(rate_hz):
    spans = [(1, 3, 100, 0.9, 0), (2, 3.2, 800, 0.3, 0), (3.2, 5, 800, 0.9, 0)]
    assert len(findings(spans, rate_hz)) == 2


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_glimpse_of_a_known_polyp_does_not_hide_the_one_that_follows_it(rate_hz):
    spans = [(1, 2, 100, 0.9, 0), (4, 4.01, 100, 0.9, 0), (4.01, 6, 170, 0.9, 1)]
    assert [round(finding.last_s) for finding in findings(spans, rate_hz)] == [2, 6]


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_polyp_that_comes_back_in_a_poor_view_is_joined_at_the_end(rate_hz):
    first, other = findings([*CAME_BACK_POORLY, (9, 10, 100, 0.8)], rate_hz)
    assert (first.id, other.id, first.first_s, first.confidence, first.best_s) == (1, 3, 1, 0.9, 6)
    assert np.array(first.appearances) == pytest.approx(np.array([(1, 2), (5, 8)]), abs=0.2)


@pytest.mark.parametrize("verdict", ["confirmed", "dismissed"])
def test_a_finding_with_a_verdict_is_not_joined(verdict):
    assert len(findings(CAME_BACK_POORLY, 25, verdict)) == 2


@pytest.mark.parametrize(("faintly_alike", "count"), [(0, 2), (1, 1)])
def test_a_faint_likeness_counts_only_between_the_views_next_to_a_gap(faintly_alike, count):
    tracker = PolypTracker(0.5)
    for result in results([(0, 1, 100, 0.9, 0), (1, 4, 100, 0.9, 1), (6, 7, 100, 0.9, 2)], 25):
        if result.frame.time_s >= 6:
            LOOKS[result.frame.index] = [0.35 * np.eye(16)[faintly_alike] + 0.937 * np.eye(16)[2]]
        tracker.update(result)
    tracker.join_duplicates()
    assert len(tracker.findings) == count


@pytest.mark.parametrize(("back_s", "score", "count"), [(10.5, 0.55, 2), (10.5, 0.9, 1), (4, 0.55, 1)])
def test_after_a_long_gap_two_dim_views_do_not_make_two_polyps_one(back_s, score, count):
    first = [(0, 1, 100, 0.9, 0), (1, 2, 100, score, 1)]
    second = [(back_s, back_s + 0.7, 100, 0.55, 1), (back_s + 0.7, back_s + 1.4, 100, 0.9, 2)]
    assert len(findings(first + second, 25)) == count


def test_two_that_were_in_view_together_are_not_joined_through_a_third():
    spans = [(0, 2, 100, 0.6, 0), (1, 3, 800, 0.6, 0), *CAME_BACK_POORLY[1:]]
    assert sorted(len(finding.appearances) for finding in findings(spans, 25)) == [1, 2]


@pytest.mark.parametrize("seed", range(10))
def test_polyps_that_come_and_go_at_random_are_each_one_finding(seed):
    random = np.random.default_rng(seed)
    polyps, places = random.integers(4, size=8).tolist(), random.integers(900, size=8).tolist()
    spans = [(1.5 * n, 1.5 * n + random.uniform(0.4, 1.4), places[n], 0.9, polyps[n]) for n in range(8)]
    for finding, polyp in zip(findings(spans, RATES[seed % 3]), dict.fromkeys(polyps), strict=True):
        assert [finding.was_in_view(0, span[0] + 0.2) for span in spans] == [each == polyp for each in polyps]


def test_evaluation_counts_a_joined_polyp_once_and_a_finding_that_came_after_its_last_box():
    def count(spans, as_live):
        seen = list(results(spans, 25))
        images = [SimpleNamespace(xyxy=each.boxes.xyxy, polyp_ids=()) for each in seen]
        return len(findings_on_polyps(images, [(each.frame, each.boxes) for each in seen], 0.5, as_live)[""])

    assert (count(CAME_BACK_POORLY, as_live=True), count(CAME_BACK_POORLY, as_live=False)) == (2, 1)
    assert count([(1, 2, 100, 0.9), (2.6, 2.8, 800, 0.9)], as_live=False) == 2


def test_the_name_in_the_first_manual_still_works():
    assert Tracker(0.5).update(next(results([(0, 1, 100, 0.9)], 25)))


def test_weak_boxes_keep_a_finding_alive_but_start_none():
    (finding,) = findings([(0, 1, 100, 0.4), (1, 2, 100, 0.9), (2, 8, 100, 0.4), (0, 12, 800, 0.4)], 25)
    assert (finding.first_s, finding.last_s) == (1, 7.96)


def counted(spans, rate_hz, duration_s=12):
    """The time and track of each box that counts."""
    tracker = PolypTracker(0.5)
    for result in results(spans, rate_hz, duration_s):
        for track in tracker.update(result).values():
            yield result.frame.time_s, track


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
    tracker, seen = PolypTracker(0.5), list(results([(0, 1, 100, 0.9), (1, 2, 100, 0.3)], 25, 2))
    for result in seen[25:]:
        result.boxes.xyxy[:] = [0, 100, 500, 800]
    assert [bool(tracker.update(result)) for result in seen] == [True] * 25 + [False] * 25


def test_events_count_polyps_caught_how_soon_and_alarms_a_clear_minute():
    video = SimpleNamespace(duration_s=60)
    stretches = [
        Interval(video, "polyp", 0, 10),
        Interval(video, "clear", 10, 40),
        Interval(video, "polyp", 50, 60),
    ]
    spans = [(2, 11, 100, 0.9), (20, 21, 100, 0.6), (30, 31, 100, 0.9), (45, 46, 100, 0.9)]
    events = Events.of(stretches, [(each.frame, each.boxes) for each in results(spans, 25, 60)], [0.5, 0.8])
    for threshold, alarms in ((0.5, 4), (0.8, 2)):
        figures = {name: figure(np.ones(3)) for name, figure in events.statistics(threshold).items()}
        expected = {
            "polyps_found": 0.5,
            "seconds_to_first_detection": 2.08,
            "false_alarms_per_minute": alarms,
        }
        assert {name: figures[name] for name in expected} == pytest.approx(expected)
