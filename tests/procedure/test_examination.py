import json
from dataclasses import asdict

import numpy as np
import pytest
from footage import clear_view, decoded, frames, polyp_view, rows

import haustra
from haustra.detection.tracker import Finding
from haustra.labels.read import read_labels
from haustra.procedure.examination import Examination
from haustra.procedure.record import new_folder
from haustra.procedure.saved import open_saved
from haustra.procedure.stages import Procedure
from haustra.simulation.synthetic import synthetic_colon

COLON = synthetic_colon(0)
FIRST, SECOND, THIRD = COLON.targets


def tip(time_s, arc_mm, state="tracking"):
    return {
        "kind": "tip",
        "t": time_s,
        "state": state,
        "arc_mm": arc_mm,
        "low_mm": arc_mm - 20,
        "high_mm": arc_mm + 20,
    }


def travel(exam, to_mm, speed_mm_s=10, state="tracking"):
    from_mm = exam.course.tips[-1]["arc_mm"] if exam.course.tips else 0
    for arc_mm in np.linspace(from_mm, to_mm, round(abs(to_mm - from_mm)) + 1)[1:]:
        exam.apply(tip(exam.time_s + 1 / speed_mm_s, arc_mm, state))


def find(exam, number=1):
    finding = Finding(number, 0, exam.time_s, 0, exam.time_s, best_s=exam.time_s)
    exam.apply({"kind": "finding", "t": exam.time_s, "finding": asdict(finding)})
    return exam.entries[number].place


def at_the_cecum(delay_s=0):
    exam = Examination({"delay_s": delay_s, "video": True}, COLON)
    travel(exam, COLON.length_mm - 5)
    return exam


def test_a_target_that_is_passed_on_the_way_out_with_nothing_seen_is_a_warning_until_the_tip_returns():
    exam = at_the_cecum()
    travel(exam, THIRD.arc_mm - 50)
    assert exam.missed_targets == []
    travel(exam, THIRD.arc_mm - 70)
    assert exam.missed_targets == [THIRD]
    travel(exam, THIRD.arc_mm)
    assert exam.missed_targets == []


def test_a_finding_at_a_target_is_matched_to_it_unless_it_is_dismissed():
    exam = at_the_cecum()
    travel(exam, THIRD.arc_mm - 20)
    place = find(exam)
    assert (place.target, place.arc_mm) == (THIRD.name, pytest.approx(THIRD.arc_mm, abs=1))
    travel(exam, (THIRD.arc_mm + SECOND.arc_mm) / 2)
    assert (find(exam, 2).target, exam.missed_targets) == ("", [])
    exam.apply({"kind": "verdict", "t": exam.time_s, "id": 1, "value": "dismissed"})
    assert exam.missed_targets == [THIRD]


def test_a_finding_is_placed_where_the_tip_was_one_delay_earlier_and_nowhere_if_it_was_lost():
    exam = at_the_cecum(delay_s=2)
    travel(exam, 900)
    assert find(exam).arc_mm == pytest.approx(900 + 2 * 10 + 20, abs=1)
    travel(exam, 800, state="lost")
    assert find(exam, 2) is None


def test_the_withdrawal_is_timed_by_segment_from_the_deepest_point():
    exam = at_the_cecum()
    travel(exam, COLON.junctions_mm[2], speed_mm_s=5)
    travel(exam, 0, speed_mm_s=20)
    times = {each.segment: each for each in exam.course.segment_times()}
    assert times["transverse"].time_s == pytest.approx(
        (COLON.junctions_mm[3] - COLON.junctions_mm[2]) / 5, abs=0.5
    )
    assert [times[name].speed_mm_s for name in ("ascending", "sigmoid")] == pytest.approx([5, 20], abs=0.05)


def test_ahead_is_the_way_that_the_scope_is_going():
    course, arc_mm = at_the_cecum().course, SECOND.arc_mm + 60
    assert course.direction(arc_mm, set(), withdrawing=True) == "target 2: 6 cm ahead, descending colon"
    assert (
        course.direction(arc_mm - 20, set(), withdrawing=False) == "target 2: 4 cm behind, descending colon"
    )
    assert course.direction(arc_mm, {"target 2"}, withdrawing=True).startswith("target 1")


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """Two findings: one confirmed, one dismissed."""
    procedure = Procedure(new_folder(tmp_path_factory.mktemp("out"), "procedure"), haustra.Detector(), None)
    pictures = [polyp_view(step) for step in range(6)] + [0 * clear_view()] * 30 + [polyp_view(9)] * 4
    for frame in frames(pictures, rate_hz=10):
        procedure.keep(procedure.show(procedure.see(frame)))
    procedure.emit("verdict", 4, id=1, value="confirmed")
    procedure.emit("verdict", 4, id=2, value="dismissed")
    procedure.emit("note", 4, id=1, value="=1+1 <b>flat</b>")
    procedure.end(4)
    return haustra.report(procedure.record.folder).folder


def test_slow_video_shows_a_box_a_frame_before_it_is_a_finding(tmp_path):
    procedure = Procedure(new_folder(tmp_path, "procedure"), haustra.Detector(), None)
    pictures = [0 * clear_view(), *map(polyp_view, range(3))]
    shown = [procedure.show(procedure.see(frame)) for frame in frames(pictures, rate_hz=6)]
    procedure.end(1)
    assert [[box[0] for box in each.boxes] for each in shown] == [[], [0], [1], [1]]


def test_the_table_leaves_out_weak_boxes_that_are_in_no_finding(tmp_path):
    procedure = Procedure(new_folder(tmp_path, "procedure"), haustra.Detector(), None)
    box = {"xyxy": [1, 2, 3, 4], "label": "polyp"}
    boxes = [box | {"score": score, "track": track} for score, track in ((0.9, ""), (0.3, 1), (0.25, ""))]
    procedure.emit("boxes", 0, frame=0, boxes=boxes)
    procedure.end(1)
    table = rows(haustra.report(procedure.record.folder).folder / "detections.csv")
    assert [row["score"] for row in table] == ["0.9", "0.3"]


def test_reviewed_findings_are_labels_that_training_reads(record):
    polyp, nothing = read_labels(record / "labels").sound().images
    assert (len(polyp.xyxy), len(nothing.xyxy), polyp.group) == (1, 0, nothing.group)
    assert haustra.evaluate(record / "labels/labels.json").sensitivity == 1


def test_a_record_is_its_owners_alone_and_is_never_written_over(record):
    assert [path for path in (record, *record.rglob("*")) if path.stat().st_mode & 0o077] == []
    assert new_folder(record.parent, "procedure") != record


def test_a_note_stays_text_in_the_table_and_the_report(record, page):
    assert rows(record / "findings.csv")[0]["note"] == "'=1+1 <b>flat</b>"
    page.goto((record / "report.html").as_uri())
    assert "=1+1 <b>flat</b>" in page.inner_text(".card")


def test_a_record_opens_wherever_it_was_cut_off(record, tmp_path):
    events, video = (record / "events.jsonl").read_bytes(), (record / "video.mp4").read_bytes()
    for share in np.random.default_rng(0).uniform(0.3, 1, 8):
        (tmp_path / "events.jsonl").write_bytes(kept := events[: int(share * len(events))])
        whole = [json.loads(line) for line in kept.split(b"\n")[1:-1]]
        exam = open_saved(tmp_path).examination
        assert (exam.time_s, exam.summary().partial) == (max(event["t"] for event in whole), True)
    (tmp_path / "video.mp4").write_bytes(video[: video.rindex(b"moof") - 4])
    assert len(decoded(tmp_path / "video.mp4")) >= 41 - 6
