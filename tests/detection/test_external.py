import json

import numpy as np
import pytest
from footage import write_video
from labelled_sets import BOX, mucosa, put

from haustra.detection.external import external_detector
from haustra.errors import HaustraError
from haustra.video.sources import open_source

TIMES_MS = [0, 40, 80, 400, 440, 450, 1000, 1040]
CORNERS, YOLO = "x1,y1,x2,y2,score", "0 0.375 0.5 0.25 0.5 0.9"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "exam.mp4", [mucosa(0)] * 8, times_ms=TIMES_MS)


def found(path, source_path, **options):
    detector = external_detector(path, open_source(source_path), **options)
    boxes = {frame.index: detector(frame) for frame in open_source(source_path).frames()}
    return {index: np.round(each.xyxy).tolist() for index, each in boxes.items() if len(each)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"time_s,{CORNERS}\n0.44,40,30,80,90,0.9"),
        ("a.csv", f"time (ms),{CORNERS}\n438,40,30,80,90,90%"),
        ("a.csv", f"frame,{CORNERS}\n4,40,30,80,90,0.9"),
        ("a.csv", f"frame,time_s,{CORNERS}\n5,0.44,40,30,80,90,0.9"),
        ("a.csv", f"frame,time_s,{CORNERS}\n4,0.44,40,30,80,90,0.9\n3,0.4,,,,,"),
        ("a.csv", "video,frame,cx,cy,w,h,conf\nC:\\videos\\EXAM.avi,4,0.375,0.5,0.25,0.5,0.9"),
        ("a.csv", "file,time,x,y,width,height,score\nexam.mp4,0.44,40,30,40,60,0.9"),
        ("a.json", json.dumps([{"image_id": 4, "bbox": [40, 30, 40, 60], "score": 0.9}])),
        ("run/labels/exam_5.txt", YOLO),
        ("run/labels/exam_5.txt", f"{YOLO} 17"),
        ("run/labels/exam_5.txt", "0 0.25 0.25 0.5 0.5 0.3 0.75 0.9"),
    ],
)
def test_a_box_lands_on_its_frame_of_a_video_with_a_variable_rate(video, tmp_path, name, text):
    assert found(put(tmp_path, {name: text}) / name.split("/")[0], video) == {4: [BOX]}


def test_each_time_goes_to_the_frame_that_is_on_the_screen(video, tmp_path):
    rows = [f"{time_s},40,30,80,90,0.9" for time_s in (0.3, 0.45, 0.999)]
    put(tmp_path, {"a.csv": "\n".join([f"time_s,{CORNERS}", *rows])})
    assert list(found(tmp_path / "a.csv", video)) == [2, 5, 6]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"file,{CORNERS}\n0010.jpg,40,30,80,90,0.9"),
        ("a.json", json.dumps([{"image_id": 10, "bbox": [40, 30, 40, 60], "score": 0.9}])),
        ("labels/0010.txt", YOLO),
    ],
)
def test_a_box_lands_on_its_image_of_a_folder(tmp_path, name, text):
    put(tmp_path, {"stills/0009.png": 1, "stills/0010.png": 2, name: text})
    assert found(tmp_path / name.split("/")[0], tmp_path / "stills") == {1: [BOX]}


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("time_s", "9", "no frame at 9 s"),
        ("time_s", "-1", "no frame at -1 s"),
        ("frame", "8", "no frame 8: it has 8"),
        ("frame", "1.5", "Count the frames"),
        ("video,frame", "other,1", "no input is named 'other'"),
        ("file", "a.png", "no input is named 'a.png'"),
        ("note", "a", "which frame"),
    ],
)
def test_a_row_that_matches_nothing_is_an_error(video, tmp_path, column, cell, cause):
    put(tmp_path, {"a.csv": f"{column},{CORNERS}\n{cell},1,1,9,9,0.9"})
    with pytest.raises(HaustraError, match=f"row 2: .*{cause}"):
        found(tmp_path / "a.csv", video)


def test_one_table_serves_several_inputs_and_names_its_classes(video, tmp_path):
    rows = ["exam,1,adenoma", "exam,2,instrument", "exam,3,serrated", "other,0,adenoma"]
    put(
        tmp_path,
        {"a.csv": "\n".join([f"video,frame,label,{CORNERS}", *(f"{row},1,1,9,9,0.9" for row in rows)])},
    )
    detector = external_detector(
        tmp_path / "a.csv", source := open_source(video), [video, tmp_path / "other.mp4"]
    )
    names = [[detector.class_names[at] for at in detector(frame).classes] for frame in source.frames()]
    assert names[:4] == [[], ["adenoma"], [], ["serrated"]]
