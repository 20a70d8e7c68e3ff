import json
import shutil

import pytest
from footage import clear_view, other_polyp_view, polyp_view, write_stills, write_video
from labelled_sets import BOX, put
from PIL import Image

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
    video = write_video(
        tmp_path / "case.mp4", clear[:25] + polyp + clear + [*map(other_polyp_view, range(10))] + clear[:30]
    )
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


@pytest.fixture(scope="module")
def detected(tmp_path_factory):
    """Stills of the synthetic polyp with their labels, and `detect`'s folder for them."""
    root = tmp_path_factory.mktemp("detected")
    views = {f"stills/{step}.png": polyp_view(4 * step) for step in range(4)} | {"stills/9.png": clear_view()}
    boxes = [haustra.Detector()(view).xyxy[:1] for view in views.values()]
    rows = [
        f"{name},{','.join(map(str, box[0])) if len(box) else ',,,'}"
        for name, box in zip(views, boxes, strict=True)
    ]
    put(root, views | {"labels.csv": "\n".join(["file,x1,y1,x2,y2", *rows])})
    haustra.detect(root / "stills", root / "found", min_score=0.01, threshold=0.37)
    return root


@pytest.mark.parametrize("part", ["found", "found/stills", "found/stills/detections.csv"])
def test_a_detect_folder_scores_as_its_model_does_at_its_own_threshold(detected, part):
    listed = haustra.evaluate(detected / "labels.csv", detections=detected / part)
    direct = haustra.evaluate(detected / "labels.csv", threshold=0.37)
    assert (listed.threshold, listed.ap50, listed.sensitivity) == (0.37, direct.ap50, direct.sensitivity)
    assert listed.ap50 > 0.9


def test_a_detect_folder_without_its_weak_boxes_is_refused(detected, tmp_path):
    haustra.detect(detected / "stills", tmp_path, min_score=0.3)
    with pytest.raises(HaustraError, match=r"Run detect again with --min-score 0\.01"):
        haustra.evaluate(detected / "labels.csv", detections=tmp_path)


@pytest.mark.parametrize("wrong", ["other", "stills"])
def test_a_detect_folder_for_other_images_is_refused(detected, tmp_path, wrong):
    put(tmp_path, {f"{wrong}/{name}.png": name for name in (0, 1, 2, 3, 9)[wrong == "stills" :]})
    haustra.detect(tmp_path / wrong, tmp_path / "found", min_score=0.01)
    with pytest.raises(HaustraError, match="none of its results is for"):
        haustra.evaluate(detected / "labels.csv", detections=tmp_path / "found")


@pytest.mark.parametrize("threshold", [0.02, 0.99])
def test_a_system_against_itself_differs_by_nothing_at_any_threshold(detected, threshold):
    compared = haustra.evaluate(detected / "labels.csv", against="shipped", threshold=threshold)
    assert {each.value for each in compared.difference.values()} == {0, None}


def numbered_set(folder, count=12):
    """Each image has its box elsewhere, and the ids are the numbers in the names, in another order."""
    boxes = {number: [10 * number, 30, 12, 60] for number in range(1, count + 1)}
    images = [{"id": count + 1 - number, "file_name": f"{number:03}.png"} for number in boxes]
    truths = [
        {"image_id": count + 1 - number, "category_id": 0, "bbox": box} for number, box in boxes.items()
    ]
    categories = [{"id": 0, "name": "polyp"}, {"id": 1, "name": "instrument"}]
    coco = {"images": images, "annotations": truths, "categories": categories}
    put(folder, {"set.json": json.dumps(coco), **{image["file_name"]: 1 for image in images}})
    return boxes


@pytest.mark.parametrize("form", ["coco", "ultralytics", "older ultralytics", "save_txt"])
def test_true_boxes_score_1_whether_they_name_the_id_or_the_file_and_instruments_do_not_count(tmp_path, form):
    results, files = [], {}
    for number, (x, y, w, h) in numbered_set(tmp_path).items():
        image = {"image_id": 13 - number if form == "coco" else number}
        image |= {"file_name": f"{number:03}.png"} if (first := int(form == "ultralytics")) else {}
        results += [image | {"category_id": first, "bbox": [x, y, w, h], "score": 0.6}]
        results += [image | {"category_id": first + 1, "bbox": [0, 0, 9, 9], "score": 0.9}]
        files[f"run/labels/{number:03}.txt"] = (
            f"0 {(x + w / 2) / 160} 0.5 {w / 160} 0.5 0.6\n1 .1 .1 .1 .1 0.9"
        )
    put(tmp_path, files | {"predictions.json": json.dumps(results)})
    path = tmp_path / ("run/labels" if form == "save_txt" else "predictions.json")
    assert haustra.evaluate(tmp_path / "set.json", detections=path).ap50 == 1


def test_where_nothing_tells_an_id_from_a_name_the_user_chooses(tmp_path):
    numbered_set(tmp_path)
    put(tmp_path, {"a.json": json.dumps([{"image_id": 1, "bbox": [0, 0, 5, 5], "score": 0.5}])})
    with pytest.raises(HaustraError, match="--match id or --match name"):
        haustra.evaluate(tmp_path / "set.json", detections=tmp_path / "a.json")
    assert haustra.evaluate(tmp_path / "set.json", detections=tmp_path / "a.json", match="name").ap50 == 0


@pytest.mark.parametrize(("count", "reading"), [(4, "too few cases to tell"), (12, "higher for good.csv")])
def test_a_comparison_names_both_systems_and_says_whether_it_can_tell(tmp_path, cli, count, reading):
    rows = [
        f"{number:03}.png,{x},{y},{w},{h},0.9"
        for number, (x, y, w, h) in numbered_set(tmp_path, count).items()
    ]
    put(
        tmp_path,
        {
            f"{name}.csv": "\n".join(["file,x,y,w,h,score", *own])
            for name, own in (("good", rows), ("poor", rows[:1]))
        },
    )
    text = cli(
        "evaluate", "set.json", "--detections", "good.csv", "--against", "poor.csv", cwd=tmp_path
    ).stdout
    assert reading in text.partition("good.csv minus poor.csv")[2].splitlines()[2]


def test_the_report_replaces_only_its_own_for_the_same_labels(detected, labels, tmp_path):
    shutil.copytree(detected / "found/stills", tmp_path / "result")
    for threshold in (0.3, 0.6):
        haustra.evaluate(detected / "labels.csv", out=tmp_path / "judged", threshold=threshold)
    for out in ("result", "judged"):
        before = (tmp_path / out / "report.html").read_bytes()
        with pytest.raises(HaustraError, match="Choose another --out"):
            haustra.evaluate(labels, out=tmp_path / out)
        assert (tmp_path / out / "report.html").read_bytes() == before
    assert json.loads((tmp_path / "judged/evaluation.json").read_text())["threshold"] == 0.6


def test_one_finding_that_runs_over_two_polyps_is_a_wrong_merge(tmp_path):
    corners = ",".join(map(str, BOX))
    rows = [f"{frame}.png,s,{frame},{corners}" for frame in range(8)]
    put(tmp_path, {f"{frame}.png": 1 for frame in range(8)})
    put(
        tmp_path,
        {"found.csv": "\n".join(["file,video,frame,x1,y1,x2,y2,score", *(f"{row},0.9" for row in rows)])},
    )
    labelled = [f"{row},{'AB'[frame > 3]}" for frame, row in enumerate(rows)]
    put(tmp_path, {"t.csv": "\n".join(["file,sequence,frame,x1,y1,x2,y2,polyp_id", *labelled])})
    figures = haustra.evaluate(tmp_path / "t.csv", detections=tmp_path / "found.csv").intervals
    assert (figures["findings_per_polyp"].value, figures["wrong_merges"].value) == (1, 1)


@pytest.mark.parametrize("option", [{"fps": 25}, {"match": "id"}, {"threshold": 50}, {"device": "cuda"}])
def test_an_option_that_cannot_apply_is_an_error(detected, option):
    with pytest.raises(HaustraError, match=next(iter(option))):
        haustra.evaluate(detected / "labels.csv", detections=detected / "found", **option)


def test_a_choice_among_the_labels_numbered_classes_keeps_detections_that_are_called_polyp(tmp_path):
    put(tmp_path, {"a.png": 1, "a.txt": "1 0.375 0.5 0.25 0.5\n0 0.1 0.1 0.1 0.1"})
    for run, label in (("one", "polyp"), ("two", "1")):
        put(tmp_path, {f"{run}/found.csv": f"file,label,x1,y1,x2,y2,score\na,{label},40,30,80,90,0.9"})
    systems = {"detections": tmp_path / "one/found.csv", "against": tmp_path / "two/found.csv"}
    scored = haustra.evaluate(tmp_path / "a.txt", polyp_classes=["1"], **systems)
    assert (scored.ap50, scored.difference["ap50"].value) == (1, 0)
    assert (scored.system, scored.against) == ("one/found.csv", "two/found.csv")


def test_a_result_of_release_0_1_is_known_by_its_name_and_judged_by_its_weakest_box(tmp_path):
    facts = {"format": "haustra-findings", "version": 1, "name": "stills", "threshold": 0.4, "frames": 1}
    put(
        tmp_path,
        {"stills/a.png": 1, "stills/a.txt": "0 0.375 0.5 0.25 0.5", "old/findings.json": json.dumps(facts)},
    )
    table = "frame,time_s,file,x1,y1,x2,y2,score,label,track\n0,0,a.png,40,30,80,90,0.45,polyp,1\n"
    with pytest.raises(HaustraError, match=r"no boxes under 0\.45"):
        haustra.evaluate(tmp_path / "stills", detections=put(tmp_path / "old", {"detections.csv": table}))
    put(tmp_path / "old", {"detections.csv": table + "0,0,a.png,1,1,9,9,0.0101,polyp,\n"})
    assert haustra.evaluate(tmp_path / "stills", detections=tmp_path / "old").sensitivity == 1


def test_a_result_with_pseudonyms_scores_as_the_model_does(tmp_path):
    (folder := tmp_path / "stills").mkdir()
    for step, view in enumerate([polyp_view(0), clear_view(), polyp_view(9)]):
        Image.fromarray(view).save(folder / f"{step}.png")
    box = ",".join(map(str, haustra.Detector()(polyp_view(9)).xyxy[0]))
    (folder / "labels.csv").write_text(f"file,x1,y1,x2,y2\n0.png,,,,\n1.png,,,,\n2.png,{box}\n")
    haustra.detect(folder, tmp_path / "out", min_score=0.01, pseudonyms=tmp_path / "key.csv")
    ours, stored = (
        haustra.evaluate(folder / "labels.csv", detections=each) for each in (None, tmp_path / "out")
    )
    assert (stored.ap50, stored.false_share, stored.sensitivity) == (ours.ap50, 0.5, 1)


def test_a_result_with_a_stride_gives_event_figures_but_stands_in_for_no_other_frames(tmp_path):
    clear = [0 * clear_view()] * 24
    video = write_video(tmp_path / "case.mp4", clear + [polyp_view(step) for step in range(12)] + clear)
    (tmp_path / "times.csv").write_text("video,start,end,label\ncase,0.9,1.5,polyp\ncase,1.6,2.3,clear\n")
    haustra.detect(video, found := tmp_path / "found", min_score=0.01, video=False, stride=3)
    figures = haustra.evaluate(tmp_path / "times.csv", videos=video, detections=found).intervals
    assert figures["polyps_found"].value == 1
    assert figures["seconds_to_first_detection"].value <= 27 / 25 - 0.9 + 1e-6  # The second frame analysed.
    (again,) = haustra.detect(video, tmp_path / "again", detections=found, video=False, stride=6)
    assert len(again.findings) == 1
    (every,) = haustra.detect(video, tmp_path / "every", detections=found, video=False)
    assert "only one frame in 3 was analysed" in every.error


def test_a_detect_folder_with_a_tiff_of_several_pages_scores_its_first(tmp_path):
    (folder := tmp_path / "stills").mkdir()
    pages = [Image.fromarray(view) for view in (clear_view(), polyp_view(), polyp_view(3))]
    pages[0].save(folder / "a.tif", save_all=True, append_images=pages[1:])
    Image.fromarray(polyp_view(6)).save(folder / "b.png")
    box = ",".join(map(str, haustra.Detector()(polyp_view(6)).xyxy[0]))
    (tmp_path / "labels.csv").write_text(f"file,x1,y1,x2,y2\nstills/a.tif,,,,\nstills/b.png,{box}\n")
    (first,) = haustra.detect(folder, tmp_path / "found", min_score=0.01)
    listed = haustra.evaluate(tmp_path / "labels.csv", detections=tmp_path / "found")
    assert (listed.ap50, listed.sensitivity) == (1, 1)
    (again,) = haustra.detect(folder, tmp_path / "again", detections=tmp_path / "found")
    assert (
        [each.best_frame for each in again.findings]
        == [each.best_frame for each in first.findings]
        == [1, 2, 3]
    )
    (tmp_path / "boxes.csv").write_text(f"file,x1,y1,x2,y2,score\na.tif,{box},0.9\n")
    (unclear,) = haustra.detect(folder, tmp_path / "unclear", detections=tmp_path / "boxes.csv")
    assert "Fill in frame, from 0 to 2" in unclear.error
