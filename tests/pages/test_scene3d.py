"""The 3D views say what is so."""

import numpy as np
import pytest
from playwright.sync_api import expect

from haustra.navigation.navigator import Navigator
from haustra.pages.colon import write_replay
from haustra.pages.render import asset
from haustra.workflows.demo import Scene


@pytest.fixture
def view(page):
    page.set_content('<div id="view" style="width: 600px; height: 500px"></div>')
    for name in ("three.min.js", "scene3d.js"):
        page.add_script_tag(content=asset(name))
    page.evaluate("() => { window.scene = new Scene3D(document.getElementById('view')); }")
    return page


def test_a_point_shows_through_a_wall_and_labels_keep_apart_and_the_head_is_up(view):
    view.evaluate("""() => {
        scene.tube({ color: "red", radius: 40 }).set([[-90, 0, 0], [90, 0, 0]]);
        scene.points({ color: "blue", radius: 9, onTop: true }).set([[0, 0, 0]]);
        for (const n of [0, 1, 2, 3]) scene.label().set([n, 0, 0], `target ${n}`);
        scene.fit();
    }""")
    expect(view.get_by_text("back")).to_be_hidden()
    red, _, blue, _ = view.evaluate("""() => {
        const pen = new OffscreenCanvas(600, 500).getContext("2d");
        pen.drawImage(document.querySelector("canvas"), 0, 0);
        return [...pen.getImageData(300, 250, 1, 1).data];
    }""")
    assert blue > 100 > red
    boxes = [view.get_by_text(f"target {number}").bounding_box() for number in range(4)]
    for index, one in enumerate(boxes):
        for other in boxes[:index]:
            assert (
                abs(one["x"] - other["x"]) > one["width"] - 1
                or abs(one["y"] - other["y"]) > one["height"] - 1
            )
    head, feet, left, right = (
        view.get_by_text(name, exact=True).bounding_box() for name in ("head", "feet", "L", "R")
    )
    assert head["y"] < feet["y"] and right["x"] < left["x"]


def test_the_navigation_replay_plays_and_draws_no_tip_that_is_lost(tmp_path, page):
    scene = Scene()
    navigator = Navigator(scene.plan, scene.ct_from_tracker)
    fixes = [navigator.update(poses) for poses in scene.recording.frames(slice(40, 50))]
    arc_mm = np.linspace(0, scene.plan.colon.length_mm, len(fixes[0].colon_mm))
    summary = {"simulated": True, "tracking": 1, "uncertain": 0, "lost": 0}
    write_replay(tmp_path / "a.html", scene.plan.colon, arc_mm, fixes, summary)
    page.goto((tmp_path / "a.html").as_uri())
    page.evaluate("() => { data.frames[0].state = 'tracking'; data.frames[9].state = 'lost'; }")
    page.fill("#frame", "0")
    assert page.evaluate("() => tip.object.count") == 1
    page.click("#play")
    expect(page.locator("#place")).to_have_text("Place unknown", timeout=30_000)
    expect(page.locator("#frame")).to_have_value("9", timeout=30_000)
    assert page.evaluate("() => tip.object.count") == 0
    expect(page.locator(".key")).to_contain_text("◆ target")
