import json
import shutil
from contextlib import closing

import numpy as np
import pytest
from footage import clear_view, decoded, difference, frames, polyp_view, rows
from PIL import Image

import haustra
from haustra import Verdict
from haustra.labels.read import read_labels
from haustra.procedure.events import Add, BestView, Blank, Merge, Redraw, SplitFinding
from haustra.procedure.log import EventLog
from haustra.procedure.record import review_file
from haustra.workflows.live import start_procedure

RATE_HZ = 5
LEFT, RIGHT = [40, 200, 140, 300], [380, 200, 480, 300]
# Findings 1 and 2 overlap in time, with their best views apart. Finding 3 is alone, from 8 s.
BOXES = (
    {step: [[*LEFT, 0.9 - step / 100]] for step in range(2)}
    | {step: [[*LEFT, 0.7], [*RIGHT, 0.7 + step / 100]] for step in range(2, 12)}
    | {step: [[200, 20, 300, 120, 0.8]] for step in range(40, 44)}
)


@pytest.fixture(scope="module")
def unreviewed(tmp_path_factory):
    boxes = (BOXES.get(step, []) for step in range(52))
    pipeline, recorder = start_procedure(
        tmp_path_factory.mktemp("out"), "procedure", haustra.Detector(lambda _: next(boxes)), None
    )
    with pipeline:
        pipeline.sinks.append(recorder)
        for frame in frames([polyp_view()] * 30 + [clear_view()] * 22, RATE_HZ):
            pipeline.process(frame)
    assert len(recorder.procedure.findings) == 3
    return recorder.folder


@pytest.fixture
def exported(unreviewed, tmp_path):
    """Makes the edits and exports. Gives each finding's count of boxes, or why it was left out."""

    def run(*edits, **options):
        folder = shutil.copytree(unreviewed, tmp_path / "case", dirs_exist_ok=True)
        (folder / "reviewed").mkdir(exist_ok=True)
        shutil.copy(folder / "findings/3-plain.jpg", folder / "reviewed/ab.jpg")
        with closing(EventLog(review_file(folder, haustra.open_record(folder).procedure.header), {})) as log:
            for edit in edits:
                log.append(edit)
        outcomes = haustra.export(folder, tmp_path / "out", to="coco", **options)
        counts = {image.path.name: len(image.xyxy) for image in read_labels(tmp_path / "out").images}
        return {each.id: counts[each.file] if each.file else each.reason for each in outcomes}

    return run


def view(time_s, **options):
    return BestView(round(time_s * RATE_HZ), time_s, (), (10, 20, 110, 220), "reviewed/ab.jpg", **options)


def may_show(finding_id):
    return f"Finding {finding_id} may be in its image too, and would have no box."


def test_pre_labels_box_every_finding_in_view_and_reviewed_labels_need_verdicts(exported):
    assert exported() == {1: may_show(2), 2: 2, 3: 1}
    assert exported(Verdict(2, "confirmed"), Verdict(3, "dismissed"), reviewed=True) == {
        1: "It is not reviewed.",
        2: may_show(1),
        3: 0,
    }


@pytest.mark.parametrize("other", ["confirmed", "excluded", ""])
def test_a_dismissed_finding_is_never_polyp_free_beside_what_may_be_a_polyp(exported, other):
    assert exported(Verdict(1, "dismissed"), Verdict(2, other))[1] == may_show(2)


def test_an_excluded_duplicate_is_no_label_of_any_kind(exported):
    assert exported(Verdict(3, "excluded"))[3] == "It is excluded."


def test_corrections_come_out_as_they_were_made(exported, tmp_path):
    edits = Merge(2, 1), Verdict(1, "confirmed"), Redraw(3, view(8.2)), Verdict(3, "confirmed")
    assert exported(*edits, reviewed=True) == {1: 1, 3: 1}
    assert read_labels(tmp_path / "out").images[1].xyxy.tolist() == [[10, 20, 110, 220]]
    missed = exported(Verdict(3, "dismissed"), Add(4, view(10, is_plain=False)), Blank(0, 1))
    assert missed == {
        1: "Its best view is hidden or blanked.",
        3: may_show(4),
        4: "The record has no image of it without marks drawn on it.",
    }
    assert not list((tmp_path / "out").glob("*.jpg"))


def test_the_halves_of_a_split_go_out_each_with_its_own_verdict(exported):
    edits = Merge(2, 1), Merge(3, 1), Verdict(1, "confirmed"), SplitFinding(1, 4, view(8.2), 0.8, time_s=5)
    assert exported(*edits, reviewed=True) == {1: 1, 4: "It is not reviewed."}
    assert exported(Verdict(4, "dismissed")) == {1: 1, 4: 0}


def test_two_polyps_in_one_still_are_one_image_with_two_boxes(tmp_path):
    Image.fromarray(polyp_view()).save(tmp_path / "still.png")
    haustra.detect(
        tmp_path / "still.png", tmp_path / "results", model=lambda _: [[*LEFT, 0.9], [*RIGHT, 0.8]]
    )
    shutil.copytree(tmp_path / "results/still", tmp_path / "results/copy")
    first, second = haustra.export(tmp_path / "results", tmp_path / "out", to="coco")
    (image,) = read_labels(tmp_path / "out").images
    assert (first.file, second.file, len(image.xyxy)) == (image.path.name, image.path.name, 2)
    with pytest.raises(haustra.HaustraError, match="no video to cut"):
        haustra.export(tmp_path / "results", tmp_path / "clips", to="clips")


def test_both_formats_come_back_alike_and_keep_their_recording(unreviewed, tmp_path, cli):
    said = cli("export", unreviewed, "--to", "coco", "--out", tmp_path / "coco").stdout
    assert "Wrote 2 images, for 2 of 3 findings" in said and f"finding 1. {may_show(2)}" in said
    haustra.export(unreviewed, tmp_path / "yolo", to="yolo")
    coco, yolo = (read_labels(tmp_path / name) for name in ("coco", "yolo"))
    assert coco.faults == yolo.faults == ()
    record = haustra.open_record(unreviewed)
    for ours, theirs in zip(coco.images, yolo.images, strict=True):
        assert ours.xyxy == pytest.approx(theirs.xyxy, abs=0.01)
        assert ours.group == theirs.group == record.summary.origin
    expected = [each.picture_xyxy for each in record.summary.findings[:2]]
    assert coco.images[0].xyxy == pytest.approx(np.array(expected), abs=1)
    reference = pytest.importorskip("pycocotools.coco").COCO(tmp_path / "coco/labels.json")
    assert len(reference.getAnnIds()) == 3


def test_corrected_labels_are_never_replaced(unreviewed, tmp_path):
    haustra.export(unreviewed, tmp_path, to="coco")
    corrected = json.loads((path := tmp_path / "labels.json").read_text()) | {"annotations": []}
    path.write_text(json.dumps(corrected))
    with pytest.raises(haustra.HaustraError, match="would be replaced"):
        haustra.export(unreviewed, tmp_path, to="coco")
    assert json.loads(path.read_text()) == corrected


def test_a_clip_is_the_records_own_video_while_the_polyp_is_in_view(exported, tmp_path):
    exported(Merge(3, 1), Verdict(2, "dismissed"))
    haustra.export(tmp_path / "case", tmp_path / "clips", to="clips")
    assert [(row["file"], row["reason"]) for row in rows(tmp_path / "clips/notes.csv")] == [
        ("case-1.mp4", ""),
        ("", "It is dismissed."),
    ]
    whole, clip = decoded(tmp_path / "case/video.mp4"), decoded(tmp_path / "clips/case-1.mp4")
    for ours, theirs in zip(clip, whole[:17] + whole[35:49], strict=True):
        assert difference(ours, theirs) < 3
    assert list(haustra.read_video(tmp_path / "clips/case-1.mp4"))[-1].time_s == pytest.approx(6, abs=0.3)


def test_exporting_again_takes_out_what_was_blanked_since(exported, tmp_path):
    exported(Verdict(3, "confirmed"))
    (image,) = (tmp_path / "out").glob("*-3.jpg")
    haustra.export(tmp_path / "case", tmp_path / "clips", to="clips")
    assert max(picture.mean() for picture in decoded(tmp_path / "clips/case-3.mp4")) > 30
    assert exported(Blank(6, 11))[3] == "Its best view is hidden or blanked."
    haustra.export(tmp_path / "case", tmp_path / "clips", to="clips")
    assert not image.exists()
    assert max(picture.mean() for picture in decoded(tmp_path / "clips/case-3.mp4")) < 1
