import io
import re
import subprocess
import sys
from base64 import b64decode

import cv2
import numpy as np
from labelled_sets import BOX, coco, mucosa, put, video, voc
from PIL import Image

from haustra.workflows.check import check
from haustra.workflows.training_data import TrainingData


def archive(folder, count=8):
    for at in range(count):
        put(folder, {f"patient{at}/1.png": at, f"patient{at}/1.xml": voc(BOX)})
    return folder


def test_sound_data_is_counted_and_passes_without_torch(tmp_path):
    video(tmp_path / "exam.mp4", 120)
    put(tmp_path, {"s.csv": "video,start,end,label\nexam,0,1:00,clear\nexam,1:00,1:30,polyp"})
    script = "import sys; sys.modules['torch'] = None; from haustra.cli.main import main; main()"
    options = ["--stills", archive(tmp_path / "stills"), "--intervals", "s.csv"]
    done = subprocess.run(
        [sys.executable, "-c", script, "check", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for line in (
        "images +7 +1",
        "clear minutes +1.0",
        "polyp minutes +0.5",
        "unlabelled minutes +0.5",
        "No faults",
    ):
        assert re.search(line, done.stdout), done.stdout
    assert (tmp_path / "check.html").exists()


def test_every_fault_is_on_the_page_as_text_and_the_command_fails(tmp_path, cli, page):
    stills = archive(tmp_path / "stills")
    put(
        stills,
        {
            "<img src=x>.png": 20,
            "bad.png": 21,
            "bad.xml": voc([80, 30, 40, 90]),
            "cut.jpg": 22,
            "cut.txt": "",
        },
    )
    (stills / "cut.jpg").write_bytes((stills / "cut.jpg").read_bytes()[:1500])
    put(tmp_path, {"v/copy.jpg": 3, "v/set.json": coco("copy.jpg"), "broken.mp4": "not a video"})
    options = ["--validation", tmp_path / "v", "--clear", tmp_path / "broken.mp4", "--out", tmp_path]
    assert "4 faults to put right" in cli("check", "--stills", stills, *options, status=1).stdout
    page.goto((tmp_path / "check.html").as_uri())
    faults = page.inner_text("#faults")
    for text in (
        "<img src=x>.png",
        "bad.xml",
        "Draw it again",
        "cut.jpg",
        "broken.mp4",
        "copy.jpg",
        "patient3/1.png",
    ):
        assert text in faults
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 11
    assert str(tmp_path) not in page.content()


def test_the_contact_sheet_marks_the_box_and_shows_nothing_beside_the_field(tmp_path):
    screen = np.zeros((480, 800, 3), np.uint8)
    screen[:, 240:] = mucosa(1, (560, 480))
    cv2.putText(screen, "ID 4711", (10, 100), 0, 1.2, (60, 120, 255), 2)
    put(tmp_path, {"set/a.png": screen, "set/a.xml": voc([520, 240, 720, 400], size=(800, 480))})
    html = check(TrainingData(tmp_path / "set"), tmp_path).page.read_text()
    (jpeg,) = re.findall('base64,([^"]+)', html)
    red, green, blue = np.asarray(Image.open(io.BytesIO(b64decode(jpeg))), int).transpose(2, 0, 1)
    assert not (blue > np.maximum(red, green) + 40).any()
    rows, columns = np.nonzero(green > red + 30)
    marks = np.divide([columns.min(), rows.min(), columns.max(), rows.max()], red.shape[::-1] * 2)
    np.testing.assert_allclose(marks, [280 / 560, 240 / 480, 480 / 560, 400 / 480], atol=0.03)


def test_stills_of_one_patient_cannot_be_split(tmp_path):
    checked = check(TrainingData(archive(tmp_path / "stills", count=1)), tmp_path)
    assert not checked.is_sound
    assert checked.faults[0].problem == "the validation stills hold no polyp."


def test_every_bad_row_of_a_table_is_listed(tmp_path):
    rows = ["1.png,x,1,9,9", "1.png,1,y,9,9", "2.png,1,1,9,9,7", ",1,1,9,9", "2.png,9,9,1,1", "2.png,1,1,1,1"]
    put(tmp_path, {"set/1.png": 1, "set/2.png": 2, "set/t.csv": "\n".join(["file,x1,y1,x2,y2", *rows])})
    faults = check(TrainingData(tmp_path / "set"), tmp_path).faults
    assert sorted(fault.place for fault in faults) == [f"row {line}" for line in range(2, 8)]


def test_each_path_on_the_page_fits_one_file(tmp_path):
    for site in ("oslo", "bergen"):
        put(
            tmp_path / "set" / site,
            {"2026/march/images/1.png": 1, "2026/march/images/1.xml": voc([9, 9, 1, 1])},
        )
    html = check(TrainingData(tmp_path / "set"), tmp_path).page.read_text()
    assert all(f">set/{site}/2026/march/images/1.xml" in html for site in ("oslo", "bergen"))
    assert str(tmp_path) not in html


def test_the_page_replaces_only_its_own_for_the_same_data(tmp_path):
    put(tmp_path, {"check.html": "mine"})
    first, second = (TrainingData(archive(tmp_path / str(count), count)) for count in (2, 3))
    pages = [check(data, tmp_path).page.name for data in (first, second, first)]
    assert pages == ["check-2.html", "check-3.html", "check-2.html"]
    assert (tmp_path / "check.html").read_text() == "mine"
