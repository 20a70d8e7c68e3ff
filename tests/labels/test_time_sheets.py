import math
from contextlib import suppress
from datetime import time, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled_sets import coco, put, video
from openpyxl import Workbook

from haustra.errors import HaustraError
from haustra.labels.footage import read_footage, survey_footage
from haustra.labels.sheet import read_sheet

HEADER = ("Video", "Start", "End", "Label", "Patient")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name in ("exam.mp4", "other.mp4", "monday/1.mp4", "tuesday/1.mp4"):
        video(folder / name, seconds=100)
    return folder


def sheet(folder, *rows):
    return put(folder, {"sheet.csv": "\n".join((",".join(HEADER), *rows))}) / "sheet.csv"


def workbook(folder, *rows):
    book = Workbook()
    for row in (HEADER, *rows):
        book.active.append(row)
    book.save(folder / "sheet.xlsx")
    return folder / "sheet.xlsx"


def spans(intervals):
    return [(each.source.path.stem, each.label, each.start_s, each.end_s) for each in intervals]


@pytest.mark.parametrize(
    "typed",
    ["1:02:03", "01:02:03.0", "62:03", "3723", '"3723,0"', "3723 s", "1h 2m 3s", "62 min 3", "1:02:03 AM"],
)
def test_a_time_means_the_same_however_it_is_typed(tmp_path, typed):
    (interval,), _ = read_sheet(sheet(tmp_path, f"a,0,{typed},clear"))
    assert interval.end_s == 3723


def test_excel_time_cells_are_read(tmp_path):
    rows = ("a", time(0, 0, 5), time(0, 5), "clear"), ("a", 12.5, timedelta(seconds=3723), "polyp")
    intervals, _ = read_sheet(workbook(tmp_path, *rows))
    assert [(each.start_s, each.end_s) for each in intervals] == [(5, 300), (12.5, 3723)]


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        (time(12, 30), "750 for 12 min 30 s"),
        (time(0, 40), "40 for 0 min 40 s"),
        (timedelta(hours=62, minutes=3), "3723"),
    ],
)
def test_a_cell_that_excel_may_have_taken_for_hours_is_refused(folder, cell, advice):
    with pytest.raises(HaustraError, match=f"row 2: .*ambiguous.*{advice}"):
        read_footage(sheet=workbook(folder, ("exam", 0, cell, "clear")))


def test_time_that_no_row_names_is_unlabelled_and_never_clear(folder):
    path = sheet(folder, "exam.mp4,0:50,1:00,Polyp,P1", "EXAM,10,30,no polyp", "exam,20,40,clear")
    intervals = read_footage(videos=[folder / "exam.mp4", folder / "other.mp4"], sheet=path)
    assert spans(intervals) == [
        ("exam", "unlabelled", 0, 10),
        ("exam", "clear", 10, 40),
        ("exam", "unlabelled", 40, 50),
        ("exam", "polyp", 50, 60),
        ("exam", "unlabelled", 60, math.inf),
        ("other", "unlabelled", 0, math.inf),
    ]
    assert [each.group for each in intervals] == ["P1"] * 5 + [str(folder / "other.mp4")]


def test_without_videos_only_those_named_are_taken_from_beside_the_sheet(folder):
    (interval,) = read_footage(sheet=sheet(folder, "D:\\old\\tuesday\\1.mp4,0,end,clear"))
    assert (interval.source.path, interval.duration_s) == (folder / "tuesday/1.mp4", 100)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("exam,15,30,polyp", "says polyp for a time that row 2 calls clear"),
        ("exam,0:40,0:12,clear", "Swap the two times"),
        ("exam,0.0003,0.0009,clear", "as soon as"),
        ("exam,50,2:00,clear", "past the video's end"),
        ("exam,50,24:10:00,clear", "Excel turns a typed 24:10"),
        ("exam,50,1:75,clear", "Write a time as"),
        ("exam,50,1 10,clear", "Write a time as"),
        ("exam,-5,60,clear", "Write a time as"),
        ("exam,,60,clear", "Write a time as"),
        ("exam,50,1.020,clear", "thousands or a fraction"),
        ("exam,50,60,", "Write polyp or clear"),
        ("exam,50,60,clear?", "Write polyp or clear"),
        ("exam,50,60,clear,P2", "another patient"),
        (",50,60,clear", "names no video"),
        ("exma,50,60,clear", "no video is called exma"),
        ("1.mp4,50,60,clear", "could be .*monday/1.mp4 or .*tuesday/1.mp4"),
    ],
)
def test_a_bad_row_is_named(folder, row, cause):
    with pytest.raises(HaustraError, match=f"sheet.csv, row 3: .*{cause}"):
        read_footage(videos=[folder], sheet=sheet(folder, "exam,0,20,clear,P1", row))


def test_times_in_a_folder_of_frames_come_with_a_warning(tmp_path):
    put(tmp_path, {f"exam/{at}.png": at for at in range(12)})
    intervals, (warning,) = survey_footage(sheet=sheet(tmp_path, "exam,0,1,clear"))
    assert [each.duration_s for each in intervals] == [1, 1]
    assert not warning.fatal and "6 frames a second" in warning.problem


def test_a_polyp_in_video_declared_clear_is_refused(folder, tmp_path):
    with pytest.raises(HaustraError, match="also given as polyp-free"):
        read_footage([folder / "exam.mp4"], [folder], sheet(folder, "exam,0,20,polyp"))
    with pytest.raises(HaustraError, match="has a polyp"):
        read_footage([put(tmp_path, {"a.jpg": 1, "set.json": coco("a.jpg")}) / "set.json"])


@given(
    st.lists(
        st.tuples(st.integers(0, 80), st.integers(1, 20), st.sampled_from(["clear", "polyp"])),
        min_size=1,
        max_size=5,
    )
)
def test_stretches_cover_the_video_once_with_what_the_rows_say(folder, rows):
    path = sheet(folder, *(f"exam,{start},{start + length},{label}" for start, length, label in rows))
    intervals, faults = survey_footage(videos=[folder / "exam.mp4"], sheet=path)
    said = [
        {label for start, length, label in rows if start <= second < start + length} for second in range(100)
    ]
    assert bool(faults) == any(len(labels) > 1 for labels in said)
    if not faults:
        assert all(first.end_s == second.start_s for first, second in pairwise(intervals))
        found = [{each.label} for each in intervals for _ in range(round(each.duration_s))]
        assert found == [labels or {"unlabelled"} for labels in said]


@given(st.text("0123456789:.,hms -e²'", max_size=9))
def test_any_text_is_a_time_or_a_fault(tmp_path_factory, text):
    with suppress(HaustraError):
        intervals, faults = read_sheet(sheet(tmp_path_factory.getbasetemp(), f'a,"{text}",end,clear'))
        assert len(intervals) + len(faults) == 1
        assert all(0 <= each.start_s < math.inf for each in intervals)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("start (mm:ss),end (mm:ss)\n2.10,2.45", (130, 165)),
        ("start (mm:ss),end (mm:ss)\n2.1,3", (130, 180)),
        ("start mm:ss,end mm:ss\n45,2:10", (45, 130)),
        ("start,end\nmm:ss,mm:ss\n0,2.05", (0, 125)),
        ("start (hh:mm:ss),end (hh:mm:ss)\n0.02.10,1.00.00", (130, 3600)),
        ("start (min),end (min)\n2.5,3", (150, 180)),
        ("start_ms,end_ms\n1500,2500", (1.5, 2.5)),
        ("start,end\n2.10,2.45", (2.1, 2.45)),
    ],
)
def test_a_header_says_what_its_times_are_in(tmp_path, text, expected):
    header, *units, row = text.splitlines()
    put(
        tmp_path,
        {"s.csv": "\n".join([f"video,label,{header}", *(f",,{each}" for each in units), f"a,clear,{row}"])},
    )
    (found,), faults = read_sheet(tmp_path / "s.csv")
    assert ((found.start_s, found.end_s), faults) == (expected, [])


@pytest.mark.parametrize("row", ["2,3", "2.10,2.75", "2.1055,3"])
def test_a_time_that_its_header_leaves_in_doubt_is_refused(tmp_path, row):
    put(tmp_path, {"s.csv": f"video,label,start (mm:ss),end (mm:ss)\na,clear,{row}"})
    rows, faults = read_sheet(tmp_path / "s.csv")
    assert (rows, [fault.place for fault in faults]) == ([], ["row 2"])


def test_every_tab_that_has_the_columns_is_read_and_the_others_are_named(tmp_path, caplog):
    book = Workbook()
    tabs = {"Notes": [["Ask Ann"]], "March": [HEADER, ("a", 0, 5, "clear")]}
    for name, rows in (
        tabs | {"April": [["April"], HEADER, ("b", 1, 2, "polyp"), ("c", 9, 2, "polyp")]}
    ).items():
        tab = book.create_sheet(name)
        for row in rows:
            tab.append(row)
    book.save(tmp_path / "s.xlsx")
    rows, (fault,) = read_sheet(tmp_path / "s.xlsx")
    assert ([each.row.text("video") for each in rows], fault.place) == (["a", "b"], "tab April, row 4")
    assert "left out: Notes." in caplog.text


def test_videos_named_total_and_mean_are_kept(tmp_path):
    rows, _ = read_sheet(sheet(tmp_path, "a,0,5,clear", "total,0,5,clear", "mean,0,5,polyp"))
    assert [each.row.text("video") for each in rows] == ["a", "total", "mean"]
