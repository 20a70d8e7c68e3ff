"""`detect` replaces only what it wrote for the same input, and never a person's work."""

import json
import os
import subprocess
import sys

import pytest
from footage import clear_view, polyp_view, rows, write_video

import haustra
from haustra.console.review import ReviewConsole
from haustra.labels.read import read_labels
from haustra.procedure.carry_over import carry_over
from haustra.workflows.archive import job

LEFT, RIGHT = [40, 200, 140, 300], [380, 200, 480, 300]


def boxing(*boxes):
    return lambda rgb: [[*box, 0.9] for box in boxes]


def judge(folder, *edits):
    console = ReviewConsole(haustra.open_record(folder))
    for edit in edits:
        console.handle(edit)
    return haustra.report(folder)


def verdicts(result):
    return [(row["id"], row["verdict"], row["note"]) for row in rows(result.folder / "findings.csv")]


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "study/case.mp4", [polyp_view(step) for step in range(6)])


def test_the_users_own_index_and_table_stay_and_are_not_multiplied(clip):
    study = clip.parent
    write_video(study / "other.mp4", [clear_view()] * 3)
    for name in ("findings.csv", "index.html"):
        (study / name).write_text("mine")
    for _ in range(2):
        assert len(haustra.detect(study, study, model=boxing(LEFT))) == 2
    assert [(study / name).read_text() for name in ("findings.csv", "index.html")] == ["mine"] * 2
    assert 'href="findings-2.csv"' in (study / "index-2.html").read_text(encoding="utf-8")
    assert not list(study.glob("*-3.*"))


def test_the_users_files_in_a_result_outlast_a_new_analysis(clip, tmp_path):
    (result,) = haustra.detect(clip, tmp_path / "out", model=boxing(LEFT, RIGHT))
    judge(result.folder, haustra.Verdict(1, "dismissed"), haustra.Verdict(2, "confirmed"))
    own = [result.folder / name for name in ("findings/mine.jpg", "labels/mine.json", "notes.txt")]
    for path in own:
        path.write_text("mine")
    (again,) = haustra.detect(clip, tmp_path / "out", model=boxing(LEFT), video=False)
    assert (again.folder, [path.read_text() for path in own]) == (result.folder, ["mine"] * 3)
    assert not (again.folder / "findings/2.jpg").exists()


def test_verdicts_follow_their_polyps_through_new_analyses_and_none_is_dropped(clip, tmp_path):
    def analysed(*boxes):
        return haustra.detect(clip, tmp_path / "out", model=boxing(*boxes), video=False)[0]

    edits = haustra.Verdict(1, "confirmed"), haustra.Note(1, "flat"), haustra.Verdict(2, "dismissed")
    judge(analysed(LEFT, RIGHT).folder, *edits, haustra.Cecum(True))
    os.utime(clip, (0, 0))
    assert verdicts(analysed(RIGHT, LEFT)) == [("1", "dismissed", ""), ("2", "confirmed", "flat")]
    without = analysed([200, 20, 300, 120], RIGHT)
    assert verdicts(without) == [("1", "", ""), ("2", "dismissed", ""), ("", "confirmed", "flat")]
    assert "flat" in (without.folder / "report.html").read_text(encoding="utf-8")
    back = analysed(LEFT)
    assert verdicts(back) == [("1", "confirmed", "flat"), ("", "dismissed", "")]
    (label,) = read_labels(back.folder / "labels").sound().images
    assert label.xyxy[0] == pytest.approx(back.findings[0].picture_xyxy)
    assert haustra.open_record(back.folder).procedure.cecum_s is not None
    judge(back.folder, haustra.Verdict(1, ""))
    assert verdicts(analysed(LEFT))[0] == ("1", "", "flat")


def test_two_verdicts_that_disagree_do_not_land_on_one_finding(clip, tmp_path):
    (result,) = haustra.detect(
        clip, tmp_path, model=boxing([100, 200, 200, 300], [200, 200, 300, 300]), video=False
    )
    judge(result.folder, haustra.Verdict(1, "dismissed"), haustra.Verdict(2, "confirmed"))
    (merged,) = haustra.detect(clip, tmp_path, model=boxing([100, 200, 300, 300]), video=False)
    assert verdicts(merged) == [("1", "", ""), ("", "dismissed", ""), ("", "confirmed", "")]


def test_a_moved_input_keeps_its_result_and_a_renamed_one_its_verdicts(clip, tmp_path):
    (result,) = haustra.detect(clip, tmp_path / "out", video=False)
    judge(result.folder, haustra.Verdict(1, "confirmed"))
    (moved,) = haustra.detect(clip := clip.rename(tmp_path / "case.mp4"), tmp_path / "out", video=False)
    (renamed,) = haustra.detect(clip.rename(tmp_path / "new.mp4"), tmp_path / "out", video=False)
    assert (moved.name, renamed.name) == ("case", "new")
    assert verdicts(moved) == verdicts(renamed) == [("1", "confirmed", "")]


def test_two_runs_at_once_into_one_folder_each_get_a_result(tmp_path):
    videos = [write_video(tmp_path / f"{count}/video.mp4", [polyp_view()] * count) for count in (20, 21)]
    command = [sys.executable, "-m", "haustra", "detect", "--out", tmp_path / "out"]
    assert [run.wait() for run in [subprocess.Popen([*command, video]) for video in videos]] == [0, 0]
    summaries = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/*/findings.json"))]
    assert sorted(each["frames"] for each in summaries) == [20, 21]
    assert sorted(each["name"] for each in summaries) == ["video", "video-2"]


def test_a_result_is_not_analysed_again_while_it_is_being_reviewed(clip, tmp_path):
    (result,) = haustra.detect(clip, tmp_path, model=boxing(LEFT), video=False)
    again = []

    def meanwhile(address):
        again.extend(haustra.detect(clip, tmp_path, model=boxing(RIGHT), video=False))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        haustra.review(result.folder, on_ready=meanwhile)
    assert "being reviewed" in again[0].error
    assert haustra.Summary.read(result.folder).fingerprint == result.summary.fingerprint


def test_an_analysis_that_failed_leaves_no_stale_verdict_for_the_next(clip, tmp_path, monkeypatch):
    (result,) = haustra.detect(clip, tmp_path, video=False)
    judge(result.folder, haustra.Verdict(1, "dismissed"))
    with monkeypatch.context() as patch:
        patch.setattr(job, "carry_over", lambda *given: carry_over(*given) or 1 / 0)
        assert haustra.detect(clip, tmp_path, video=False, threshold=0.5)[0].error
    judge(result.folder, haustra.Verdict(1, "confirmed"))
    assert verdicts(haustra.detect(clip, tmp_path, video=False, threshold=0.5)[0]) == [("1", "confirmed", "")]


def test_boxes_whose_files_were_renumbered_are_read_again(clip, tmp_path):
    (folder := tmp_path / "labels").mkdir()
    for number in (1, 2, 3):
        (folder / f"case_{number}.txt").write_text("0 0.5 0.5 0.2 0.2 0.9")
    first = haustra.detect(clip, tmp_path / "out", detections=folder, video=False)[0].findings[0]
    (folder / "case_1.txt").rename(folder / "case_4.txt")
    (second,) = haustra.detect(clip, tmp_path / "out", detections=folder, video=False)[0].findings
    assert second.first_frame == first.first_frame + 1
