"""A duplicate that is joined at the video's end is gone from everything that a person reads."""

import numpy as np
import pytest
from footage import clear_view, decoded, difference, frames, other_polyp_view, polyp_view, rows, write_video

import haustra
from haustra.detection.tracker import PolypTracker
from haustra.procedure.gallery import read_view
from haustra.procedure.recorder import Recorder


@pytest.fixture(autouse=True)
def nothing_is_recognised_at_once(monkeypatch):
    monkeypatch.setattr(PolypTracker, "_margins", lambda *_: {})


@pytest.fixture(scope="module")
def views():
    away = [0 * clear_view()] * 8
    return [
        *map(polyp_view, range(5)),
        *away,
        *map(other_polyp_view, range(5)),
        *away,
        *map(polyp_view, range(8, 13)),
    ]


def scoring(best_frames):
    """The shipped detector's best box, with a higher score in these frames."""
    detector, numbers = haustra.Detector(), iter(range(1000))

    def find(rgb):
        return detector(rgb).xyxy[:1], [0.9 if next(numbers) in best_frames else 0.7][: len(detector(rgb))]

    return find


def recorded(folder, views, best_frame=0, live=False, edit=None):
    recorder = Recorder(folder, haustra.Header("case", "", True, threshold=0.5), rate_hz=10, live=live)
    with haustra.Pipeline(scoring([best_frame]), sinks=[recorder]) as pipeline:
        for frame in frames(views, 10):
            pipeline.process(frame)
        if edit:
            edit(pipeline, recorder)
    return pipeline, haustra.open_record(folder)


@pytest.mark.parametrize(("best_frame", "live"), [(2, False), (28, False), (28, True)])
def test_the_joined_finding_has_the_best_view_and_the_record_agrees_with_the_pipeline(
    views, tmp_path, best_frame, live
):
    pipeline, record = recorded(tmp_path, views, best_frame, live)
    first, _ = findings = record.summary.findings
    assert [vars(each) | {"picture_xyxy": ()} for each in findings] == [
        vars(each) for each in pipeline.findings
    ]
    assert (first.best_frame, first.appearances) == (best_frame, ((0, 0.4), (2.6, 3)))
    assert {path.stem for path in (tmp_path / "findings").iterdir()} == {"1", "1-plain", "2", "2-plain"}
    stored = decoded(next(tmp_path.glob("*.mp4")))
    image = read_view(tmp_path / "findings/1-plain.jpg")
    assert np.argmin([difference(image, each) for each in stored]) == best_frame
    assert first.picture_xyxy
    assert (record.procedure.findings[1].tracks, record.procedure.free_id) == ((1, 3), 4)


def test_the_tables_and_the_report_list_it_once(views, tmp_path):
    video = write_video(tmp_path / "case.mp4", views, times_ms=range(0, 100 * len(views), 100))
    (result,) = haustra.detect(video, tmp_path / "out")
    assert [row["id"] for row in rows(result.folder / "findings.csv")] == ["1", "2"]
    tracks = {
        int(row["frame"]): row["track"] for row in rows(result.folder / "detections.csv") if row["track"]
    }
    assert (tracks[2], tracks[15], tracks[28], {*tracks.values()}) == ("1", "2", "1", {"1", "2"})
    assert "Marked 1 and 3 in the video" in (result.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "edit",
    [
        lambda pipeline, _: pipeline.emit(haustra.Note(3, "flat")),
        lambda _, recorder: recorder(haustra.Note(3, "flat")),  # Too late for the tracker to know.
    ],
)
def test_a_finding_that_a_person_has_written_on_stays(views, tmp_path, edit):
    _, record = recorded(tmp_path, views, live=True, edit=edit)
    assert [each.note for each in record.procedure.reviewed()] == ["", "", "flat"]


def test_without_images_a_later_and_better_duplicate_is_joined_too(views, tmp_path):
    video = write_video(tmp_path / "case.mp4", views, times_ms=range(0, 100 * len(views), 100))
    (result,) = haustra.detect(video, tmp_path / "out", model=scoring([28]), images=False)
    assert not result.error
    assert [each.best_frame for each in result.findings] == [28, 13]
    assert not list(result.folder.rglob("*.jpg"))
