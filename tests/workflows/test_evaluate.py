import json

import pytest
from footage import clear_view, polyp_view, write_stills, write_video

import haustra
from haustra.errors import HaustraError


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_stills(tmp_path_factory.mktemp("stills"), 8)


def test_another_systems_detections_score_the_same_as_coco_results_and_as_csv(labels, tmp_path, cli):
    boxes = json.loads(labels.read_text())["annotations"][:4]
    (tmp_path / "a.json").write_text(json.dumps([box | {"score": 0.9} for box in boxes]))
    lines = [
        f"C:\\data\\0-{n}.PNG;{x};{y};{x + w};{y + h};0,9"
        for n, (x, y, w, h) in enumerate(b["bbox"] for b in boxes)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["File;xmin;ymin;xmax;ymax;Confidence", *lines]))
    figures = json.loads(cli("evaluate", labels, "--detections", tmp_path / "a.json", "--json").stdout)
    assert (figures["ap50"], figures["sensitivity"], figures["false_share"]) == (
        pytest.approx(51 / 101),
        0.5,
        None,
    )
    compared = haustra.evaluate(labels, detections=tmp_path / "a.csv", against=tmp_path / "a.json")
    assert compared.ap50 == figures["ap50"]
    assert compared.intervals["ap50"].low < 0.4
    assert vars(compared.difference["ap50"]) == {"value": 0, "low": 0, "high": 0}


def test_detections_of_an_unknown_image_are_refused(labels, tmp_path):
    (tmp_path / "a.csv").write_text("file,x1,y1,x2,y2,score\nother.png,1,1,9,9,0.5\n")
    with pytest.raises(HaustraError, match=r"row 2: no labelled image is named 'other\.png'"):
        haustra.evaluate(labels, detections=tmp_path / "a.csv")


def test_a_sheet_of_times_alone_gives_event_figures_from_a_model_or_from_detections(tmp_path):
    polyp, clear = [polyp_view(step) for step in range(10)], [0 * clear_view()] * 75
    video = write_video(tmp_path / "case.mp4", clear[:25] + polyp + clear + polyp + clear[:30])
    (tmp_path / "times.csv").write_text(
        "video,start,end,label\ncase,0.8,1.6,polyp\ncase,2,3,polyp\ncase,3,6,clear\n"
    )
    haustra.detect(video, tmp_path / "found", min_score=0.01, video=False)
    for system in ({"out": tmp_path / "report"}, {"detections": tmp_path / "found"}):
        figures = haustra.evaluate(tmp_path / "times.csv", videos=video, **system).intervals
        expected = {"polyps_found": 0.5, "seconds_to_first_detection": 0.28, "false_alarms_per_minute": 20}
        assert {name: figures[name].value for name in expected} == pytest.approx(expected)
    assert (tmp_path / "report/curve.png").exists()


def test_the_shipped_model_scores_as_its_detect_output_does_on_real_video(data, tmp_path, page):
    scored = haustra.evaluate(data / "video-val.json", out=tmp_path / "report")
    assert scored.intervals["ap50"].low < scored.ap50 < scored.intervals["ap50"].high
    assert scored.ap50 > 0.6
    haustra.detect(data / "video/val", tmp_path / "found", fps=6, min_score=0.01, video=False)
    listed = haustra.evaluate(data / "video-val.json", detections=tmp_path / "found")
    assert listed.ap50 == pytest.approx(scored.ap50, abs=0.003)
    page.goto((tmp_path / "report/report.html").as_uri())
    assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") > 10


@pytest.mark.parametrize(("kept", "undefined"), [(True, "false_share"), (False, "ap50")])
def test_a_set_with_only_polyps_or_with_none_gets_its_report(labels, tmp_path, kept, undefined):
    coco = json.loads(labels.read_text())
    coco["annotations"] *= kept
    (part := labels.with_name(f"{kept}.json")).write_text(json.dumps(coco))
    haustra.evaluate(part, out=tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text())[undefined] is None
