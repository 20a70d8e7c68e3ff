"""Live, a key acts on what the user meant, and nothing that was typed is lost."""

import itertools
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from consoles import LEFT, RIGHT, press, showing, shows, wait_until
from footage import polyp_view
from playwright.sync_api import expect

import haustra
from haustra.video.picture import Frame


@pytest.fixture
def theatre(tmp_path, page, monkeypatch):
    """Opens `haustra.live` on a camera that can run out, with a detector that finds `boxes`."""
    room, views = SimpleNamespace(boxes=[], is_over=False), [polyp_view(step) for step in range(3)]

    def feed(live):
        for index in itertools.count():
            if live.stop.wait(0.1) or room.is_over:
                return
            yield Frame(index, live.now_s(), views[index % 3])

    @contextmanager
    def start(*boxes, page=page):
        room.boxes = list(boxes)
        with showing(
            page, haustra.live, tmp_path, video="camera", model=lambda _: [[*box, 0.9] for box in room.boxes]
        ) as room.done:
            page.wait_for_function("(count) => findings.order.length === count", arg=len(boxes))
            yield room

    monkeypatch.setattr("haustra.workflows.live.video_feed", lambda *_: feed)
    return start


def verdicts(room):
    return [(each.verdict, each.note) for each in room.done.result().procedure.reviewed()]


def test_a_picked_finding_keeps_the_selection_when_another_arrives(theatre, page):
    with theatre(LEFT) as room:
        page.click(".entry")
        room.boxes.append(RIGHT)
        expect(page.locator(".entry")).to_have_count(2)
        page.wait_for_timeout(1200)
        press(page, "Delete")
    assert verdicts(room) == [("dismissed", ""), ("", "")]


def test_a_key_at_the_moment_of_a_new_finding_is_for_the_one_before(theatre, page):
    with theatre(LEFT) as room:
        page.evaluate("""() => {
            const watcher = new MutationObserver(() => {
                watcher.disconnect();
                document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Delete", bubbles: true }));
            });
            watcher.observe($("findings"), { childList: true });
        }""")
        room.boxes.append(RIGHT)
        expect(page.locator("#confirm")).to_contain_text("Confirm 2")
        press(page, "PageDown")
    assert verdicts(room) == [("dismissed", ""), ("confirmed", "")]


def test_words_typed_outside_the_box_are_a_note_and_the_cecum_can_be_put_back(theatre, tab):
    with theatre(LEFT, page=tab) as room:
        press(tab, "c")
        shows(tab, "#cecum", "X: unmark")
        cecum_s = tab.evaluate("() => state.cecum_s")
        tab.keyboard.type("next to cecum\n")
        press(tab, "x")
        shows(tab, "#withdrawal", "Cecum not marked")
        press(tab, "z")
    assert verdicts(room) == [("", "next to cecum")]
    assert room.done.result().procedure.cecum_s == cecum_s


def test_a_half_typed_note_outlasts_a_reload_and_the_end_and_needs_no_finding(theatre, page):
    with theatre() as room:
        page.keyboard.type("tpoor prepara")
        page.reload()
        page.wait_for_function("() => state.details.note === 'poor prepara'")
        room.boxes.append(LEFT)
        expect(page.locator(".entry")).to_have_count(1)
        page.keyboard.type("flat, beh")
        room.is_over = True
        expect(page.locator("#alarm")).to_contain_text("Finished")
        wait_until(room.done.done)
    assert verdicts(room) == [("", "flat, beh")]
    assert room.done.result().procedure.details.note == "poor prepara"
