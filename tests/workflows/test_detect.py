import json
import shutil

import av
import cv2
import numpy as np
import pytest
from footage import FIELD, NAME, clear_view, colour_bars, decoded, menu, polyp_view, rows, screen, write_video
from matplotlib.cbook import get_sample_data
from PIL import Image

import haustra
from haustra.detection.boxes import ious
from haustra.errors import HaustraError
from haustra.pages.text import result_lines

POLYP_FRAMES = range(25, 45)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """A menu, then clear colon, then a polyp, on a processor's screen, with a name in the metadata too."""
    pictures = [menu()] * 5 + [screen(clear_view(step // 4)) for step in range(20)]
    pictures += [screen(polyp_view(step)) for step in range(20)]
    path = tmp_path_factory.mktemp("private-folder") / "case.mp4"
    return write_video(path, pictures, prepare=lambda file, stream: file.metadata.update(title=NAME))


@pytest.fixture(scope="module")
def result(recording, tmp_path_factory, cli):
    out = tmp_path_factory.mktemp("out")
    assert "1 finding in 45 frames" in cli("detect", recording, "--out", out).stdout
    return out / "case"


def test_the_polyp_becomes_one_finding_with_boxes_in_screen_pixels(result):
    (finding,) = json.loads((result / "findings.json").read_text())["findings"]
    assert (finding["first_s"], finding["last_s"]) == (1.0, 1.76)
    tracked = [row for row in rows(result / "detections.csv") if row["track"] == "1"]
    assert [int(row["frame"]) for row in tracked] == list(POLYP_FRAMES)
    red = polyp_view(10).astype(float) @ [1, -1.7, 0] > 0
    _, _, stats, _ = cv2.connectedComponentsWithStats(
        cv2.erode((red & (polyp_view(10)[..., 0] > 170)).view(np.uint8), None)
    )
    x, y, width, height, _ = stats[1 + stats[1:, 4].argmax()]
    box = np.array([[float(tracked[10][corner]) for corner in ("x1", "y1", "x2", "y2")]])
    assert ious(box, np.array([[x, y, x + width, y + height]]) + FIELD[:2] * 2) > 0.5


def test_the_outputs_hold_no_menu_side_panel_metadata_or_path(result, recording):
    pictures = decoded(result / "annotated.mp4")
    assert len(pictures) == 45
    assert [picture.mean() < 3 for picture in pictures] == [True] * 5 + [False] * 40
    assert not any((picture[..., 1].astype(int) - picture[..., 0] > 60).any() for picture in pictures[5:25])
    with av.open(str(result / "annotated.mp4")) as file:
        assert len(file.streams) == 1
    for path in filter(lambda path: path.is_file(), result.rglob("*")):
        assert NAME.encode() not in path.read_bytes()
        assert recording.parent.name.encode() not in path.read_bytes()


def test_a_click_in_a_moved_report_plays_the_finding(result, tmp_path, page):
    page.goto((shutil.copytree(result, tmp_path / "moved") / "report.html").as_uri())
    assert page.evaluate("document.querySelector('.card img').naturalWidth") > 0
    page.evaluate("() => { video.onseeking = () => (window.at = video.currentTime); }")
    page.click(".card")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.7")
    assert page.evaluate("window.at") == pytest.approx(0.5, abs=0.1)


def test_listing_weak_boxes_changes_no_finding(result, recording, tmp_path):
    (listed,) = haustra.detect(recording, tmp_path, min_score=0.01, video=False)
    assert len(rows(listed.folder / "detections.csv")) > len(rows(result / "detections.csv"))
    assert [finding.first_frame for finding in listed.findings] == [POLYP_FRAMES[0]]
    assert not (listed.folder / "annotated.mp4").exists()


def test_no_polyp_gives_an_empty_result_of_the_usual_shape(tmp_path):
    (empty,) = haustra.detect(write_video(tmp_path / "a.mp4", [clear_view()] * 3), tmp_path / "out")
    assert (empty.findings, empty.summary.frames) == ([], 3)
    assert (
        empty.folder / "detections.csv"
    ).read_text() == "frame,time_s,file,x1,y1,x2,y2,score,label,track\n"
    assert "No polyp was found" in (empty.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("video", [True, False])
@pytest.mark.parametrize("picture", [0 * menu(), 0 * menu() + np.uint8([0, 0, 200]), colour_bars()])
def test_a_recording_with_no_endoscopy_is_said_to_hold_none(tmp_path, picture, video):
    (empty,) = haustra.detect(write_video(tmp_path / "a.mp4", [picture] * 20), tmp_path / "out", video=video)
    (line,) = result_lines(empty.summary, empty.folder, 9)
    page = (empty.folder / "report.html").read_text(encoding="utf-8")
    assert [
        "no endoscopy" in each and "No polyp" not in each and "0 find" not in each for each in (line, page)
    ] == [True] * 2


def test_another_systems_boxes_are_tracked_and_pictured(recording, tmp_path, cli):
    lines = [
        f"{frame / 25},500,200,600,300,0.8,{name}"
        for frame in range(10, 20)
        for name in ("polyp", "instrument")
    ]
    (tmp_path / "boxes.csv").write_text("\n".join(["time_s,x1,y1,x2,y2,score,label", *lines]))
    done = cli("detect", recording, "--detections", tmp_path / "boxes.csv", "--out", tmp_path)
    (finding,) = haustra.Summary.read(tmp_path / "case").findings
    assert (finding.first_frame, finding.last_frame, finding.best_xyxy) == (10, 19, (500, 200, 600, 300))
    assert (tmp_path / "case/findings/1.jpg").exists() and "left out" in done.stderr


def test_a_models_instrument_is_listed_and_is_no_finding(recording, tmp_path):
    detector = haustra.Detector(
        lambda rgb: [[9, 9, 99, 99, 0.9, 1], [9, 9, 90, 90, 0.8, 0]], class_names=["polyp", "instrument"]
    )
    (result,) = haustra.detect(recording, tmp_path, model=detector, video=False)
    assert {finding.label for finding in result.findings} == {"polyp"}
    assert {row["label"] for row in rows(result.folder / "detections.csv")} == {"polyp", "instrument"}


def test_a_bug_of_ours_is_never_laid_to_the_users_file(recording, tmp_path, monkeypatch):
    monkeypatch.setattr("haustra.runtime.model.Model.run", lambda *_: 1 / 0)
    (failed,) = haustra.detect(recording, tmp_path)
    assert "a bug of its own (ZeroDivisionError" in failed.error
    assert not list(tmp_path.iterdir())


def test_a_folder_is_stills_or_with_a_rate_a_video_and_names_stay_text(tmp_path, page):
    (folder := tmp_path / "<i>frames").mkdir()
    for step in range(4):
        Image.fromarray(polyp_view(step)).save(folder / f"=<b>{step}.png")
    (stills,) = haustra.detect(folder, tmp_path / "stills")
    assert [row["file"] for row in rows(stills.folder / "detections.csv")] == [
        f"'=<b>{n}.png" for n in range(4)
    ]
    page.goto((stills.folder / "report.html").as_uri())
    assert (page.inner_text("h1"), page.locator(".card").count()) == ("<i>frames", 4)
    assert "=<b>0.png" in page.inner_text(".card")
    (video,) = haustra.detect(folder, tmp_path / "video", fps=10)
    assert [(finding.first_s, finding.last_s) for finding in video.findings] == [(0, 0.3)]


def test_a_failed_run_says_one_line_and_keeps_the_earlier_result(tmp_path, cli):
    path = write_video(tmp_path / "a.mp4", [polyp_view()] * 5)
    haustra.detect(path, tmp_path / "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").glob("*/**/*.*")}
    path.write_text("no video")
    (line,) = cli("detect", path, "--out", tmp_path / "out", status=1).stderr.splitlines()
    assert "not a video" in line
    assert {file: file.read_bytes() for file in (tmp_path / "out").glob("*/**/*.*")} == before
    assert "not a video" in (tmp_path / "out/index.html").read_text(encoding="utf-8")


def test_a_recording_cut_short_is_partial_in_the_result_and_the_exit_status(tmp_path, cli):
    path = write_video(tmp_path / "a.mkv", [polyp_view(step) for step in range(20)])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "Partial" in cli("detect", path, "--out", tmp_path, status=3).stdout
    summary = json.loads((tmp_path / "a" / "findings.json").read_text())
    assert summary["partial"]
    assert len(summary["findings"]) == 1


def test_with_no_input_it_finds_the_two_polyps_of_a_clip_marked_synthetic(tmp_path):
    (drawn,) = haustra.detect(out=tmp_path)
    assert [round(finding.first_s) for finding in drawn.findings] == [1, 9]
    assert drawn.summary.hidden_frames == 0
    assert "Synthetic" in (drawn.folder / "report.html").read_text(encoding="utf-8")


def test_a_person_is_hidden_but_analysed(tmp_path):
    person = cv2.resize(
        np.asarray(Image.open(get_sample_data("grace_hopper.jpg"))), polyp_view().shape[1::-1]
    )
    path = write_video(tmp_path / "a.mp4", [screen(person)] * 3 + [screen(polyp_view())] * 3)
    (seen,) = haustra.detect(path, tmp_path / "out")
    assert (seen.summary.frames, seen.summary.hidden_frames) == (6, 3)


def test_a_real_polyp_that_enters_the_view_is_one_finding(data, tmp_path):
    (real,) = haustra.detect(data / "video/clips/polyp-enters-view.mp4", tmp_path)
    polyp, *others = real.findings
    assert (polyp.first_s, polyp.last_s) == pytest.approx((1.1, 7.0), abs=0.2)
    assert not others


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda"}, "no device 'cuda'"),
        ({"model": __file__}, "not a model"),
        ({"min_score": 2}, "from 0 to 1"),
        ({"fps": 25}, "only to folders"),
        ({"plan": "plan"}, "only with --tracker"),
    ],
)
def test_a_bad_option_is_an_error_and_never_a_fallback(recording, tmp_path, options, cause):
    with pytest.raises(HaustraError, match=cause):
        haustra.detect(recording, tmp_path, **options)


def test_a_stride_finds_the_same_polyp_with_the_same_boxes_and_keeps_the_clock(
    recording, result, tmp_path, cli
):
    said = cli("detect", recording, "--stride", 3, "--out", tmp_path).stdout
    assert "1 finding in 15 frames (one in 3)" in said
    ours, every = (json.loads((each / "findings.json").read_text()) for each in (tmp_path / "case", result))
    assert (ours["stride"], every["stride"], ours["duration_s"]) == (3, 1, every["duration_s"])
    kept = [row for row in rows(result / "detections.csv") if row["track"] and not int(row["frame"]) % 3]
    for row, expected in zip(rows(tmp_path / "case/detections.csv"), kept, strict=True):
        assert (row["frame"], row["time_s"], row["track"]) == (expected["frame"], expected["time_s"], "1")
        assert float(row["x1"]) == pytest.approx(float(expected["x1"]), abs=3)
    written = list(haustra.read_video(tmp_path / "case/annotated.mp4"))
    assert [frame.time_s for frame in written] == pytest.approx(np.arange(0, 45, 3) / 25)
    assert [frame.rgb.mean() < 3 for frame in written] == [True] * 2 + [False] * 13


def test_without_images_the_findings_are_the_same_and_no_image_is_stored_or_linked(
    recording, result, tmp_path, cli
):
    cli("detect", recording, "--no-images", "--out", tmp_path)
    assert rows(tmp_path / "case/detections.csv") == rows(result / "detections.csv")
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".jpg", ".mp4")]
    report = (tmp_path / "case/report.html").read_text()
    assert "1. polyp" in report
    assert ".jpg" not in report
    (left_out,) = haustra.export(tmp_path / "case", tmp_path / "export", to="coco")
    assert left_out.reason.startswith("The record has no image")
    haustra.detect(recording, tmp_path, video=False)
    assert "findings/1.jpg" in (tmp_path / "case/report.html").read_text()
