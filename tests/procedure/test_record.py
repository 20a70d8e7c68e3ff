import json
import shutil

import numpy as np
import pytest
from footage import clear_view, decoded, frames, other_polyp_view, polyp_view, rows

import haustra
from haustra import Note, Verdict, open_record
from haustra.labels.read import read_labels
from haustra.procedure.events import StoredMarks
from haustra.procedure.record import new_folder
from haustra.workflows.live import start_procedure


def recorded(out, pictures, rate_hz, edits=(), detector=None):
    pipeline, recorder = start_procedure(out, "procedure", haustra.Detector(detector), None)
    with pipeline:
        pipeline.sinks.append(recorder)
        pipeline.run(frames(pictures, rate_hz))
        for edit in edits:
            pipeline.emit(edit)
    return haustra.report(recorder.folder)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """Two findings: one confirmed, one dismissed."""
    pictures = [*map(polyp_view, range(6)), *[0 * clear_view()] * 40, *map(other_polyp_view, range(4))]
    edits = Verdict(1, "confirmed"), Verdict(2, "dismissed"), Note(1, "=1+1 <b>flat</b>")
    return recorded(tmp_path_factory.mktemp("out"), pictures, 10, edits).folder


def test_slow_video_shows_a_box_a_frame_before_it_is_a_finding(tmp_path):
    marks = recorded(tmp_path, [0 * clear_view(), *map(polyp_view, range(3))], 6).events("marks")
    assert [[box[0] for box in each.boxes] for each in marks if isinstance(each, StoredMarks)] == [
        [0],
        [1],
        [1],
    ]


def test_the_table_lists_weak_boxes_only_if_they_are_in_a_finding(tmp_path):
    scores = iter([0.9, 0.9, 0.3])
    detector = lambda rgb: [[10, 10, 60, 60, next(scores)], [300, 300, 350, 350, 0.26]]  # noqa: E731
    table = rows(recorded(tmp_path, [clear_view()] * 3, 10, detector=detector).folder / "detections.csv")
    assert [(row["score"], row["track"]) for row in table] == [("0.9", "1"), ("0.9", "1"), ("0.3", "1")]


def test_what_a_person_decided_is_stored_apart(record):
    lines = (record / "review.jsonl").read_text().splitlines()
    assert [json.loads(line)["kind"] for line in lines[1:] if line] == ["verdict", "verdict", "note"]


def test_a_persons_own_files_outlast_a_new_report(record, tmp_path):
    copy = shutil.copytree(record, tmp_path / "copy")
    own = [copy / name for name in ("labels/mine.txt", "findings.csv", "report.html")]
    for path in own:
        path.write_text("mine")
    assert haustra.report(copy).report.name == "report-2.html"
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert [row["verdict"] for row in rows(copy / "findings-2.csv")] == ["confirmed", "dismissed"]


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
        procedure = open_record(tmp_path).procedure
        assert (procedure.time_s, procedure.summary().partial) == (max(event["t"] for event in whole), True)
    (tmp_path / "video.mp4").write_bytes(video[: video.rindex(b"moof") - 4])
    assert len(decoded(tmp_path / "video.mp4")) >= 50 - 6
