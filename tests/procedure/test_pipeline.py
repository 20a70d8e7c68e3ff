import threading

import numpy as np
import pytest
from footage import FIELD, clear_view, frames, polyp_view, rows, screen, write_video
from PIL import Image

import haustra
from haustra.detection.tracker import PolypTracker


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(
        tmp_path_factory.mktemp("clip") / "a.mp4", [screen(polyp_view(step)) for step in range(8)]
    )


def test_the_streaming_api_gives_what_the_command_gives(clip, tmp_path):
    pipeline = haustra.Pipeline()
    results = [pipeline.process(frame) for frame in haustra.read_video(clip)]
    (command,) = haustra.detect(clip, tmp_path, video=False)
    assert [vars(each) | {"picture_xyxy": ()} for each in command.findings] == [
        vars(each) for each in pipeline.findings
    ]
    table = [
        (row.frame, round(row.x1, 1), round(row.score, 4)) for result in results for row in result.rows()
    ]
    stored = rows(command.folder / "detections.csv")
    assert table == [(int(row["frame"]), float(row["x1"]), float(row["score"])) for row in stored]
    assert len(table) >= 8


def test_an_array_a_pil_image_and_a_path_are_one_image(tmp_path):
    (image := Image.fromarray(polyp_view())).save(tmp_path / "a.png")
    detector, pipeline = haustra.Detector(), haustra.Pipeline()
    found = [
        detector(each).xyxy.tolist()
        for each in (polyp_view(), image, tmp_path / "a.png", str(tmp_path / "a.png"))
    ]
    assert found[0] and found == [found[0]] * 4
    assert [pipeline.process(image).rows()[0].track for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("image", [polyp_view() / 255, polyp_view()[..., 0], None, [1, 2]])
def test_what_is_no_image_is_named(image):
    with pytest.raises(haustra.HaustraError, match="Expected"):
        haustra.Pipeline(lambda rgb: []).process(image, time_s=0)


def test_time_must_go_on():
    (pipeline := haustra.Pipeline(lambda rgb: [])).process(clear_view(), time_s=1)
    with pytest.raises(haustra.HaustraError, match="new Pipeline"):
        pipeline.process(clear_view(), time_s=0)


def test_scan_answers_each_frame_before_it_asks_for_the_next_and_feeds_a_tracker():
    asked, detector = [], haustra.Detector()
    stream = (asked.append(step) or haustra.Frame(step, step / 25, polyp_view(step)) for step in range(5))
    tracker = PolypTracker(detector.threshold, detector.class_names)
    for result in detector.scan(stream, True, tracker.min_score):
        assert result.frame.index == asked[-1]
        tracker.update(result)
    assert len(tracker.findings) == 1


def test_a_plot_has_the_frames_size_a_mark_and_no_side_panel():
    result = haustra.Pipeline().process(picture := screen(polyp_view()))
    plotted, whole = result.plot(), result.plot(redact=False)
    assert plotted.shape == picture.shape
    assert not plotted[:, : FIELD[0] - 10].any()
    assert (whole[:, : FIELD[0] - 10] == picture[:, : FIELD[0] - 10]).all()
    assert (plotted == (61, 220, 151)).all(axis=2).sum() > 100


BOX = np.array([[100.0, 50, 200, 150]])


@pytest.mark.parametrize(
    "answer",
    [
        [[*BOX[0], 0.9]],
        np.array([[*BOX[0], 0.9, 0]]),
        (BOX, [0.9]),
        haustra.Detections(BOX, np.array([0.9]), np.zeros(1, int)),
    ],
)
def test_any_callable_is_a_detector_of_the_field_of_view(answer):
    pipeline = haustra.Pipeline(lambda rgb: answer)
    pipeline.run(frames([screen(clear_view())] * 4))
    (finding,) = pipeline.findings
    assert finding.best_xyxy == pytest.approx(BOX[0] + FIELD[:2] * 2, abs=5)


@pytest.mark.parametrize(
    "answer", ["polyp", [[1, 2, 3]], [[9, 9, 1, 1, 0.5]], [[1, 1, 9, 9, 90]], [[1, 1, np.nan, 9, 1]]]
)
def test_a_callables_bad_answer_is_named(answer):
    with pytest.raises(haustra.HaustraError, match="The detector"):
        haustra.Detector(lambda rgb: answer)(clear_view())


def test_a_box_that_overhangs_the_field_of_view_is_clipped():
    boxes = haustra.Detector(lambda rgb: [[-70, -5, 9000, 100, 0.9]])(screen(clear_view()))
    assert boxes.xyxy[0] == pytest.approx([*FIELD[:3], FIELD[1] + 100], abs=5)


def test_a_callable_gets_a_record_like_any_model(clip, tmp_path):
    (result,) = haustra.detect(clip, tmp_path, model=lambda rgb: (BOX, [0.9]))
    assert [(finding.first_frame, bool(finding.picture_xyxy)) for finding in result.findings] == [(0, True)]


def test_a_sink_gets_every_event_in_order():
    events = []
    with haustra.Pipeline(lambda rgb: (BOX, [0.9]), sinks=[events.append]) as pipeline:
        pipeline.run(frames([clear_view()] * 2, rate_hz=10))
        pipeline.emit(haustra.Verdict(1, "confirmed"))
    kinds = ["FrameResult", "FrameResult", "FindingUpdate", "Verdict", "End"]
    assert [type(event).__name__ for event in events] == kinds


def test_a_sink_that_fails_stops_every_thread_of_a_run():
    def sink(event):
        raise OSError("the disk is full")

    threads, video = threading.active_count(), iter(frames([polyp_view()] * 100))
    with pytest.raises(OSError, match="disk is full"):
        haustra.Pipeline(lambda _: [], sinks=[sink]).run(video)
    assert threading.active_count() == threads
    assert len(list(video)) > 80
