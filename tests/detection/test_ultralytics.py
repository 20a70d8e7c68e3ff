"""Each layout, with boxes worked out by hand. `test_ultralytics_peer.py` compares real exports."""

import numpy as np
import pytest
from footage import FIELD, polyp_view, screen, write_video
from onnx.helper import make_node
from onnx_graphs import write_export, write_graph

import haustra
from haustra.detection.ultralytics import UltralyticsDetector
from haustra.errors import HaustraError
from haustra.runtime.session import OnnxFile
from haustra.video.field_of_view import find_field_of_view
from haustra.video.picture import Frame

WIDE = np.zeros((100, 200, 3), np.uint8)  # In a 64 px square: scaled by 0.32, with 16 rows of grey above.
TWO = {0: "adenoma", 1: "it's a 息肉"}


@pytest.fixture
def export(tmp_path):
    def opened(*outputs, **options):
        return UltralyticsDetector(OnnxFile(write_export(tmp_path / "m.onnx", *outputs, **options)))

    return opened


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_yolos_candidates_are_suppressed_within_each_class(export, dtype):
    candidates = [
        (32, 32, 32, 16, 0.5, 0.0),
        (33, 32, 32, 16, 0.375, 0.0),
        (32, 32, 32, 16, 0.0, 0.75),
        (8, 24, 32, 32, 0.125, 0.0),
    ]
    detector = export(np.transpose(candidates), names=TWO, dtype=dtype)
    assert (detector.class_names, detector.threshold) == (list(TWO.values()), 0.25)
    found = detector(WIDE)
    assert (found.xyxy.tolist(), found.scores.tolist()) == ([[50, 25, 150, 75]] * 2, [0.75, 0.5])
    assert found.classes.tolist() == [1, 0]
    assert detector(WIDE, 0.1).xyxy[2].tolist() == [0, 0, 75, 75]
    assert detector(WIDE, 0.9).xyxy.shape == (0, 4)


def test_finished_boxes_are_not_suppressed_again_and_their_padding_is_dropped(export):
    found = export([(16, 24, 48, 40, 0.5, 1), (16, 24, 48, 40, 0.75, 1), (0,) * 6], names=TWO)(WIDE, 0.0)
    assert (found.xyxy.tolist(), found.scores.tolist()) == ([[50, 25, 150, 75]] * 2, [0.75, 0.5])


@pytest.mark.parametrize(
    "tail", [(0.75, 1), (0.125, 0.75)], ids=["score and class", "older: a score a class"]
)
def test_rt_detr_sees_a_stretched_image(export, tail):
    detector = export([(0.5, 0.25, 0.5, 0.25, *tail)], names=TWO)
    found = detector(WIDE)
    assert found.xyxy.tolist() == [[50, 12.5, 150, 37.5]]
    assert (found.scores.tolist(), found.classes.tolist()) == ([0.75], [1])
    assert detector.scaled_size((200, 100)) == (64, 64)


def test_a_dynamic_export_is_padded_only_to_its_stride(export):
    shape = ("batch", 3, "height", "width")
    detector = export([(0, 8, 48, 32, 0.5, 0)], shape=shape, imgsz=[96, 96])  # 96 by 48, in 96 by 64.
    assert detector(WIDE).xyxy.tolist() == [[0, 0, 100, 50]]


def test_a_segmentations_box_needs_a_mask(export):
    candidates = [(32, 32, 32, 16, 0.5, 1), (8, 24, 8, 8, 0.75, -1)]
    detector = export(np.transpose(candidates), np.ones((1, 16, 16)), task="segment")
    assert detector(WIDE).xyxy.tolist() == [[50, 25, 150, 75]]
    assert len(detector(WIDE, 0.9)) == 0


@pytest.mark.parametrize(("channels", "level"), [(3, 255), (1, 76)])
def test_the_graph_gets_rgb_from_0_to_1_amid_grey(tmp_path, channels, level):
    """This graph's score is the mean of its first channel."""
    nodes = [
        make_node("Gather", ["images", "first"], ["plane"], axis=1),
        make_node("ReduceMean", ["plane"], ["mean"]),
        make_node("Mul", ["mean", "score"], ["scored"]),
        make_node("Add", ["scored", "box"], ["output0"]),
    ]
    constants = {"first": 0, "score": np.float32([0, 0, 0, 0, 1, 0]), "box": np.float32([0, 0, 9, 9, 0, 0])}
    metadata = {"task": "detect", "names": {0: "polyp"}, "imgsz": [64, 32]}
    path = write_graph(tmp_path / "m.onnx", nodes, constants, (2, channels, 64, 32), ["output0"], metadata)
    detector = UltralyticsDetector(OnnxFile(path))
    assert detector.input_size == (32, 64)
    red = np.full((100, 200, 3), (255, 0, 0), np.uint8)
    assert detector(red).scores == pytest.approx([(0.25 * level + 0.75 * 114) / 255], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "pose"}, "for the task 'pose'"),
        ({"task": "classify"}, "for the task 'classify'"),
        ({"names": "__import__('os').getcwd()"}, "metadata is damaged"),
        ({"names": {}}, "names: .* damaged"),
        ({"names": TWO}, "not that of a YOLO or an RT-DETR with 2 classes"),
        ({"task": "segment"}, "not that of a YOLO"),
        ({"shape": (1, 64, 64, 3)}, "not a batch of RGB or grey images"),
        ({"dtype": np.float64}, "does not run on an image"),
        ({"shape": ("n", 3, "h", "w"), "imgsz": [99999, 99999]}, "over the limit"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_reason(export, options, message):
    with pytest.raises(HaustraError, match=message):
        export(np.full((5, 84), 9.5), **options)


def test_a_video_is_scaled_once_and_its_boxes_land_where_those_of_the_same_still_do(tmp_path):
    path = write_export(tmp_path / "m.onnx", np.transpose([(32, 32, 32, 16, 0.9)]))
    frame = next(haustra.read_video(write_video(tmp_path / "a.mp4", [screen(polyp_view())])))
    field = find_field_of_view(frame.picture)
    video, still = (
        haustra.Detector(path).detect(each, field).boxes.xyxy for each in (frame, Frame(0, 0, frame.rgb))
    )
    np.testing.assert_allclose(video, still, atol=0.01)
    np.testing.assert_allclose(
        video.reshape(2, 2).mean(axis=0), np.reshape(FIELD, (2, 2)).mean(axis=0), atol=6
    )
