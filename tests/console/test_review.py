"""Whole reviews in a browser."""

import datetime
import io

import numpy as np
import pytest
from consoles import LEFT, RIGHT, edit, press, scripted, seek, showing, shows, texts, wait_until
from footage import decoded, polyp_view, rows
from PIL import Image
from playwright.sync_api import expect

import haustra
from haustra.labels.read import read_labels


def chosen(page, finding_id):
    shows(page, ".chosen b", f"{finding_id}. polyp")


def main_picture(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("#view").screenshot())).convert("RGB"))


def test_a_whole_review_by_keyboard_alone(case, tab):
    with showing(tab, haustra.review, case) as done:
        chosen(tab, 1)
        press(tab, "Enter")
        chosen(tab, 2)
        press(tab, "t")
        tab.keyboard.type("on a fold\n")
        press(tab, "f")
        for value in ("6.5", "Ip", "asc", "cold s", "pen"):
            tab.keyboard.type(value)
            tab.keyboard.press("Enter" if value == "pen" else "Tab")
        chosen(tab, 2)
        press(tab, "Enter", "u")
        chosen(tab, 2)
        press(tab, "ArrowLeft", "e", "Home", "Space")
        tab.wait_for_function("() => !state.playing && state.now_s < 4")
        press(tab, "r")
        shows(tab, "#withdrawal", "Cecum not reached")
        press(tab, "Home", "Shift+ArrowRight")
        shows(tab, "#clock", "0:05.0 of 0:11")
        press(tab, "c")
        shows(tab, "#withdrawal", "0:06")
        press(tab, ",", ",", ".")
        shows(tab, "#clock", "0:04.9 of 0:11")
        press(tab, "c", "p")
        tab.keyboard.type("03032026")
        while tab.evaluate("() => document.activeElement.name") != "endoscopist":
            tab.keyboard.press("Tab")
        for value in ("Dr <b>", "scr", "8"):
            tab.keyboard.type(value)
            tab.keyboard.press("Enter" if value == "8" else "Tab")
        for _ in range(40):
            if tab.evaluate("() => document.activeElement.id") != "finish":
                tab.keyboard.press("Shift+Tab")
        press(tab, "Enter", "Enter")
        tab.wait_for_function("() => document.activeElement.textContent === 'Open the report'")
        shows(tab, "#alarm", str(done.result(60).report))
    procedure = haustra.open_record(case).procedure
    assert [(each.verdict, each.note) for each in procedure.reviewed()] == [
        ("confirmed", "on a fold"),
        ("dismissed", ""),
        ("excluded", ""),
    ]
    assert procedure.findings[1].polyp == haustra.Polyp(6.5, "Ip", "ascending", "cold snare", "pending")
    assert procedure.details == haustra.Details(datetime.date(2026, 3, 3), "Dr <b>", "screening", 8)
    assert procedure.cecum_s == 4.9


def test_a_field_that_is_wrong_is_refused_and_one_that_is_half_typed_is_kept(case, page):
    with showing(page, haustra.review, case):
        press(page, "f")
        page.keyboard.type("500\n")
        expect(page.locator("[name=size_mm]")).to_be_focused()
        press(page, "Escape")
        shows(page, "#status", "That was not kept")
        press(page, "ArrowDown", "f")
        page.keyboard.type("12")
        page.reload()
        shows(page, ".entry:nth-of-type(2)", "12 mm")
    assert [each.polyp.size_mm for each in haustra.open_record(case).procedure.reviewed()] == [None, 12, None]


def test_the_link_at_the_end_opens_the_report_after_the_server_has_gone(case, page):
    with showing(page, haustra.review, case):
        assert page.inner_text("#lamps") == ""
        assert page.locator("#sensitivity, #sound").count() == 0
        press(page, "Enter")
    with page.expect_popup() as opened:
        page.click("#alarm a")
    expect(opened.value.locator(".card").first).to_contain_text("Confirmed")
    opened.value.wait_for_function("() => document.querySelector('.card img').naturalWidth === 736")
    assert "Connection lost" not in page.inner_text("body")


def test_it_starts_at_the_first_unreviewed_finding_and_loops_there(case, page):
    edit(case, haustra.Verdict(1, "confirmed"))
    with showing(page, haustra.review, case):
        chosen(page, 2)
        expect(page.locator("#best")).to_contain_text("Best view of 2, at 0:05.5")
        page.wait_for_function("() => shownS > 5.8")
        page.wait_for_function("() => shownS < 5.5")
        press(page, "l")
        page.wait_for_function("() => shownS > 6.6")
        press(page, "v")
        expect(page.locator("#clock")).to_have_text("0:05.5 of 0:11")
        track = page.locator("#seek").bounding_box()
        page.mouse.click(track["x"] + track["width"] * 9.05 / 11, track["y"] + 10)
        page.wait_for_function("() => Math.abs(shownS - 9) < 0.01")
        press(page, "ArrowRight")
        expect(page.locator(".confirmed")).to_have_count(2)


def test_merge_split_add_and_redraw_and_the_undo_of_each(case, tab):
    def undo_and_do_again(do, after, undo):
        before = texts(tab, ".entry b")
        for is_last in (False, True):
            do()
            shows(tab, "#undo", undo)
            assert texts(tab, ".entry b") == [f"{number}. polyp" for number in after]
            if not is_last:
                press(tab, "z")
                wait_until(lambda: undo not in texts(tab, "#undo")[0])
                assert texts(tab, ".entry b") == before

    def split():
        tab.evaluate("() => findings.rows.get(1).click()")
        seek(tab, 2.5)
        press(tab, "s")

    def merge():
        tab.evaluate("() => findings.rows.get(3).click()")
        press(tab, "g", "Escape", "g", "ArrowUp")
        assert tab.evaluate("() => document.activeElement.value") == "4"
        press(tab, "ArrowDown", "Enter")

    def add():
        seek(tab, 7.5)
        press(tab, "a", "ArrowLeft", "Shift+ArrowDown", "Enter")

    def redraw():
        tab.evaluate("() => findings.rows.get(1).click()")
        tab.wait_for_function("() => state.playing")
        press(tab, "b")
        view = tab.evaluate("() => $('boxes').getBoundingClientRect().toJSON()")
        x, y, scale = view["x"] + view["width"] / 2, view["y"] + view["height"] / 2, view["width"] / 736
        tab.mouse.move(x, y)
        tab.mouse.down()
        tab.mouse.move(x + 100 * scale, y + 50 * scale)
        tab.mouse.up()
        press(tab, "Enter")

    with showing(tab, haustra.review, case) as done:
        undo_and_do_again(split, (1, 4, 2, 3), "splitting 1")
        undo_and_do_again(merge, (1, 4, 2), "merging 3 into 2")
        undo_and_do_again(add, (1, 4, 2, 5), "adding 5")
        undo_and_do_again(redraw, (1, 4, 2, 5), "the box of 1")
        press(tab, "Enter")
    table = [(row["id"], row["first_s"], row["verdict"]) for row in rows(case / "findings.csv")]
    assert table == [("1", "1.0", "confirmed"), ("2", "5.0", ""), ("4", "2.5", ""), ("5", "7.5", "confirmed")]
    redrawn, added = sorted(
        (image.xyxy[0].tolist() for image in read_labels(case / "labels/labels.json").images), reverse=True
    )
    assert added == [296, 256, 424, 392]
    assert redrawn == pytest.approx([368, 320, 468, 370], abs=3)
    tab.goto(done.result().report.as_uri())
    tab.wait_for_function("() => [...document.querySelectorAll('.card img')].every((i) => i.naturalWidth)")


def test_blanking_asks_first_and_enter_means_no(case, tab):
    with showing(tab, haustra.review, case):
        for answer in (["Enter"], ["Tab", "Tab", "Enter"]):
            seek(tab, 5)
            press(tab, "h")
            seek(tab, 6)
            press(tab, "h")
            shows(tab, "#blanking h2", "Blank the whole picture from 0:05.0 to 0:06.0?")
            assert not haustra.open_record(case).procedure.blanks
            press(tab, *answer)
        tab.wait_for_function("() => state.blanks_done === 1")
        press(tab, "h", "h", "Tab", "Enter")
        shows(tab, "#status", "The area to blank")
        press(tab, "Enter", "Tab", "Enter")
        shows(tab, "#blanking h2", "Blank this area in every picture?")
        press(tab, "Tab", "Enter")
        tab.wait_for_function("() => state.blanks.length === 2")
    frames = decoded(case / "annotated.mp4")
    assert [index for index, frame in enumerate(frames) if frame.max() < 9] == list(range(50, 61))
    assert max(frame[256:384, 304:432].mean() for frame in frames) < 2


@pytest.mark.parametrize("kind", ["stills", "no video"])
def test_without_a_video_the_best_view_is_the_main_picture(case, tmp_path, page, kind):
    if kind == "stills":
        (folder := tmp_path / "stills").mkdir()
        for step in range(2):
            Image.fromarray(polyp_view(step)).save(folder / f"{step}.png")
        (result,) = haustra.detect(
            folder, tmp_path / "out", model=scripted([(0, 1, 0, LEFT), (1, 2, 1, RIGHT)])
        )
    else:
        (result,) = haustra.detect(tmp_path / "case.mp4", tmp_path / "out", model=scripted(), video=False)
    with showing(page, haustra.review, result.folder):
        page.wait_for_function("() => $('still').naturalWidth")
        assert np.median(main_picture(page)[..., 0]) > 60
        assert page.locator("#play, #loop").count() == 0
        assert page.locator("#cecum, #split").count() == 2 * (kind != "stills")
        press(page, "b", "ArrowRight", "Enter")
        expect(page.locator("#undo")).to_contain_text("the box of 1")
        press(page, "Enter")
        chosen(page, 2)
        press(page, "h", "Tab", "Tab", "Enter")
        page.wait_for_function("() => state.blanks_done === 1")
    (image,) = read_labels(result.folder / "labels/labels.json").images
    assert image.xyxy[0] == pytest.approx(np.add(result.findings[0].picture_xyxy, [8, 0, 8, 0]), abs=0.1)
    brightest = [np.max(Image.open(result.folder / f"findings/{number}.jpg")) for number in (1, 2)]
    assert brightest[0] > 200 > 5 > brightest[1]


@pytest.mark.parametrize("window", [(1280, 800), (1920, 1080)])
def test_everything_fits(case, page, window):
    page.set_viewport_size({"width": window[0], "height": window[1]})
    with showing(page, haustra.review, case):
        chosen(page, 1)
        cut_off = page.evaluate("""() => [...document.querySelectorAll("body, body > *, main > *, button")]
            .filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.id || e.tagName)""")
        assert cut_off == []
        assert page.evaluate("() => $('findings').clientHeight / findings.rows.get(1).offsetHeight") > 8


def test_a_key_that_comes_as_a_dialog_closes_is_a_command(case, tab):
    """A closed dialog keeps the focus until the browser next draws, which a busy machine puts off."""
    with showing(tab, haustra.review, case):
        press(tab, "g")
        tab.evaluate("""() => {
            const list = document.activeElement;
            $("merging").close();
            list.dispatchEvent(new KeyboardEvent("keydown", { key: "Delete", bubbles: true }));
        }""")
        shows(tab, ".dismissed b", "1. polyp")
