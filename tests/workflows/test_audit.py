"""Joining parts, and the index and tables over a folder of records."""

import datetime
import shutil
from contextlib import closing

import pytest
from footage import clear_view, colour_bars, polyp_view, rows, write_stills, write_video

import haustra
from haustra import Cecum, Details, Polyp, PolypFields, ProcedureFields, Verdict
from haustra.procedure.log import EventLog
from haustra.procedure.record import review_file
from haustra.workflows.live import finish_procedure, start_procedure

BOX = [40, 200, 140, 300]


def detect(inputs, out, boxes=(BOX,), **options):
    return haustra.detect(inputs, out, model=lambda _: [[*box, 0.9] for box in boxes], video=False, **options)


def clip(path, seed=0, length=6):
    return write_video(path, [polyp_view(seed), *[polyp_view()] * (length - 1)])


def enter(folder, *edits):
    with closing(EventLog(review_file(folder, haustra.open_record(folder).procedure.header), {})) as log:
        for edit in edits:
            log.append(edit)


def column(out, name):
    return {row["name"]: row[name] for row in rows(out / "procedures.csv")}


def test_joined_parts_give_what_the_whole_video_gives(tmp_path, cli):
    pictures = [polyp_view(step) for step in range(12)]
    whole = write_video(tmp_path / "whole.mp4", pictures)
    for name, start in (("1.mp4", 0), ("2.mkv", 4), ("10.mp4", 8)):
        write_video(tmp_path / "in/case" / name, pictures[start : start + 4])
    clip(tmp_path / "in/other/a.mp4")
    cli("detect", tmp_path / "in", "--join", "--out", tmp_path / "out")
    (expected,) = haustra.detect(whole, tmp_path / "whole", video=False)
    assert column(tmp_path / "out", "duration_s") == {"case": "0.48", "other": "0.24"}
    (joined,) = haustra.open_record(tmp_path / "out/case").summary.findings
    assert (joined.appearances, joined.last_frame) == (expected.findings[0].appearances, 11)
    times_s = [frame.time_s for frame in haustra.read_video(tmp_path / "out/case/annotated.mp4")]
    assert times_s == pytest.approx([step / 25 for step in range(12)])


def test_a_part_that_cannot_be_read_makes_a_partial_result_that_names_no_file(tmp_path):
    for name in ("a.mp4", "c.mp4"):
        clip(tmp_path / "SMITH" / name)
    (tmp_path / "SMITH/b-SMITH.mp4").write_text("no video")
    (result,) = detect(tmp_path / "SMITH", tmp_path / "out", join=True, pseudonyms=tmp_path / "key.csv")
    assert (result.summary.frames, result.summary.damage[:12]) == (12, "Part 2 of 3:")
    assert not any(b"SMITH" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())


def test_stills_beside_the_parts_are_a_result_of_their_own_and_alone_cannot_be_joined(tmp_path):
    from PIL import Image

    clip(tmp_path / "case/a.mp4")
    Image.fromarray(polyp_view()).save(tmp_path / "case/still.png")
    for _ in range(2):
        results = detect(tmp_path / "case", tmp_path / "out", join=True)
        assert [(each.name, each.summary.is_video) for each in results] == [("case", True), ("case-2", False)]
    assert list(column(tmp_path / "out", "name")) == ["case"]
    with pytest.raises(haustra.HaustraError, match="--join applies to video"):
        detect(tmp_path / "case/still.png", tmp_path / "out", join=True)


def test_what_is_not_known_is_blank_until_a_review_shows_everywhere(tmp_path, page):
    out = tmp_path / "out"
    (result,) = detect(clip(tmp_path / "case.mp4"), out)
    (row,) = rows(out / "procedures.csv")
    wanted = (
        "name",
        "duration_s",
        "inside_s",
        "cecum_s",
        "withdrawal_s",
        "findings",
        "confirmed",
        "dismissed",
    )
    assert [row[name] for name in wanted] == ["case", "0.24", "0.24", "", "", "1", "0", "0"]
    polyp, details = Polyp(7, "IIa", histology="pending"), Details(endoscopist="<b>=X", bbps=0)
    edits = Verdict(1, "confirmed"), PolypFields(1, polyp), ProcedureFields(details), Cecum(True, time_s=0.04)
    enter(result.folder, *edits)
    haustra.report(result.folder)
    (row,) = rows(out / "procedures.csv")
    assert [row[name] for name in ("withdrawal_s", "confirmed", "adenoma", "bbps")] == [
        "0.2",
        "1",
        "pending",
        "0",
    ]
    for table in (out, result.folder):
        assert [(each["verdict"], each["paris"]) for each in rows(table / "findings.csv")] == [
            ("confirmed", "IIa")
        ]
    page.goto((out / "index.html").as_uri())
    assert "1 finding ·" in page.inner_text("body")
    page.click("#recordings a")
    assert page.inner_text("#details") == "<b>=X · Boston bowel preparation score 0"
    assert "7 mm · Paris 0-IIa · histology pending" in page.inner_text(".card")
    page.click("text=All recordings")
    assert page.inner_text("h1") == "1 recording"


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unit")
    yes, no = Verdict(1, "confirmed"), Verdict(1, "dismissed")

    def found(histology):
        return yes, PolypFields(1, Polyp(histology=histology)), Cecum(True, time_s=0.04)

    cases = {
        "adenoma": ("Ada", 1, found("tubular adenoma")),
        "serrated": (" ada ", 2, found("sessile serrated lesion")),
        "pending": ("Ada", 4, found("pending")),
        "no-histology": ("Bo", 4, [yes]),
        "clear": ("Bo", 5, [no, Cecum("not reached")]),
        "uncounted": ("Bo", 5, [Verdict(1, "excluded")]),
        "unreviewed": ("Bo", 5, [Cecum(True)]),
    }
    for seed, (name, (endoscopist, month, edits)) in enumerate(cases.items()):
        (result,) = detect(clip(folder / f"{name}.mp4", seed), folder / "out")
        enter(result.folder, *edits, ProcedureFields(Details(datetime.date(2026, month, 3), endoscopist)))
    detect(shutil.copy(folder / "adenoma.mp4", folder / "a-copy.mp4"), folder / "out")
    detect(clip(folder / "unopened.mp4", 9), folder / "out", boxes=())
    detect(write_video(folder / "bars.mp4", [colour_bars()] * 3), folder / "out", boxes=())
    return haustra.audit(folder / "out")


def test_rates_come_from_reviewed_procedures_each_counted_once_and_pending_is_not_no(unit):
    figures = {(each.endoscopist, each.period): each for each in unit.indicators}
    whole = figures["", ""]
    assert (whole.procedures, whole.pending, whole.adr_range) == (6, 2, (1 / 6, 3 / 6))
    assert [(each.value, each.n) for each in (whole.pdr, whole.adr, whole.cir)] == [
        (4 / 6, 6),
        (1 / 4, 4),
        (3 / 4, 4),
    ]
    assert (whole.withdrawal_s.n, whole.withdrawal_s.value) == (3, pytest.approx(0.2))
    assert [figures[key].procedures for key in (("Ada", ""), ("Ada", "2026-Q1"), ("", "2026-04"))] == [
        3,
        2,
        2,
    ]
    out = unit.page.parent
    assert (column(out, "findings")["bars"], column(out, "state")["unopened"]) == ("", "not reviewed")
    first = rows(out / "audit.csv")[0]
    assert (first["adr"], first["adr_n"], first["pending"]) == ("0.25", "4", "2")
    assert "1 confirmed" in (out / "pending/report.html").read_text(encoding="utf-8")


def test_the_index_sorts_filters_and_fits_a_phone(unit, page):
    def listed():
        return page.locator("#recordings tr:visible a").all_inner_texts()

    page.goto(unit.page.as_uri())
    assert page.locator("#rates tbody tr").count() == 3
    page.select_option("[name=period]", "2026-Q2")
    page.select_option("[name=endoscopist]", "Bo")
    page.click("button:text('Recording')")
    page.click("button:text('Recording')")
    assert listed() == ["unreviewed", "uncounted", "no-histology", "clear"]
    assert page.inner_text("#rates tbody").split()[:4] == ["Bo", "2026-Q2", "3", "33%"]
    page.fill("[name=search]", "UN")
    page.select_option("[name=state]", "reviewed")
    assert listed() == ["uncounted"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(
        "[...document.querySelectorAll('html, .wide')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_a_failure_stays_until_its_input_is_read_or_it_is_forgotten(tmp_path, cli):
    out, bad = tmp_path / "out", [tmp_path / "a/case.mp4", tmp_path / "a/other.mp4"]
    for path in bad:
        clip(path).write_text("no video")
    detect([*bad, tmp_path / "mistyped.mp4"], out)
    detect(clip(tmp_path / "b/case.mp4"), out)
    assert [each.source for each in haustra.audit(out).failures] == ["a/case.mp4", "a/other.mp4"]
    detect(clip(bad[0], 1), out)
    assert "2 procedures; the rates are from 0 reviewed. 1 input failed." in cli("audit", out).stdout
    assert not haustra.audit(out, forget_failures=True).failures
    assert "Give the folder above it" in cli("audit", out / "case", status=1).stderr


def test_only_namesakes_show_their_folders_and_never_under_pseudonyms(tmp_path):
    for seed, name in enumerate(["2025/room/video.mp4", "2026/room/video.mp4", "SMITH/alone.mp4"]):
        clip(tmp_path / "in" / name, seed)
    detect(tmp_path / "in", out := tmp_path / "out")
    assert column(out, "source") == {
        "alone": "",
        "video": "2025/room/video.mp4",
        "video-2": "2026/room/video.mp4",
    }
    assert not any(b"SMITH" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    detect(tmp_path / "in", hidden := tmp_path / "hidden", pseudonyms=tmp_path / "key.csv")
    for folder, secret in ((out, tmp_path.name), (hidden, "room/"), (hidden, "SMITH")):
        assert not any(secret.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_live_record_counts_and_its_report_lists_outages_and_changes_of_sensitivity(tmp_path, page):
    detect(clip(tmp_path / "case.mp4"), out := tmp_path / "out")
    pipeline, recorder = start_procedure(out, "procedure", haustra.Detector(lambda _: []), None)
    pipeline.sinks.append(recorder)
    pipeline.process(clear_view(), time_s=0.0)
    assert len(haustra.audit(out).procedures) == 2
    assert not (recorder.folder / "findings.json").exists()
    for event in (
        haustra.Health({"picture": "No picture", "tracker": ""}, time_s=1),
        haustra.Health({"picture": "No picture", "tracker": "Tracker lost"}, time_s=2),
        haustra.Health({"picture": "", "tracker": "Tracker lost"}, time_s=3),
        haustra.Sensitivity(2, time_s=4),
        Cecum("not reached", time_s=4),
        haustra.End(time_s=5),
    ):
        pipeline.emit(event)
    page.goto(finish_procedure(recorder).report.as_uri())
    assert column(out, "state") == {"case": "not reviewed", "procedure-1": "reviewed"}
    assert page.locator("#outages td, #sensitivity td").all_inner_texts() == [
        *("0:01.0 \N{EN DASH} 0:03.0", "No picture", "0:02.0 \N{EN DASH} 0:05.0", "Tracker lost"),
        *("0:04.0", "+2", "operating point 0.38"),
    ]


def test_a_damaged_record_is_listed_and_stops_no_audit(tmp_path):
    results = detect([clip(tmp_path / f"{seed}.mp4", seed) for seed in range(2)], tmp_path / "out")
    with (results[0].folder / "events.jsonl").open("a") as file:
        file.write('{"kind": "what"}\n')
    done = haustra.audit(tmp_path / "out")
    assert ([each.name for each in done.failures], len(done.procedures)) == (["0"], 1)


def test_another_systems_boxes_for_each_part_lie_on_the_joined_clock(tmp_path):
    for name in ("a.mp4", "c.mp4", "d.mp4"):
        clip(tmp_path / "case" / name)
    (tmp_path / "case/b.mp4").write_text("no video")
    lines = [
        f"{name},{frame / 25},40,200,140,300,0.9" for name, frame in zip("aacc", (4, 5, 0, 1), strict=True)
    ]
    (tmp_path / "boxes.csv").write_text("\n".join(["video,time_s,x1,y1,x2,y2,score", *lines]))
    (result,) = haustra.detect(
        tmp_path / "case", tmp_path / "out", join=True, detections=tmp_path / "boxes.csv", video=False
    )
    assert [(each.first_frame, each.last_frame) for each in result.findings] == [(4, 7)]


def test_a_stride_counts_on_across_joined_parts_and_leaves_stills_whole(tmp_path):
    for name in ("a.avi", "b.avi"):
        write_video(
            tmp_path / "in/case" / name, [polyp_view(step) for step in range(14)], "mjpeg", "yuvj420p"
        )
    write_stills(tmp_path / "in/stills", 2)
    video, stills = haustra.detect(tmp_path / "in", tmp_path / "out", join=True, stride=4, video=False)
    assert sorted({int(row["frame"]) for row in rows(video.folder / "detections.csv")}) == [*range(0, 28, 4)]
    assert (video.summary.duration_s, stills.summary.frames, stills.summary.stride) == (28 / 25, 2, 1)
    with pytest.raises(haustra.HaustraError, match="--stride applies only to video"):
        haustra.detect(tmp_path / "in/stills", tmp_path / "out", stride=4)
