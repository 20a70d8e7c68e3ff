import http.client
import itertools
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from consoles import wait_until
from footage import colour_bars, decoded, menu, other_polyp_view, polyp_view, rows, write_video
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import haustra
from haustra.console.feeds import tracker_feed, video_feed
from haustra.console.live import LiveConsole
from haustra.console.review import ReviewConsole
from haustra.console.server import listen, serving
from haustra.geometry.pairs import write_pairs
from haustra.geometry.transforms import transform_points
from haustra.procedure.record import open_record
from haustra.scope.formats.plain import write_recording
from haustra.scope.igtl_server import IgtlServer, pose_messages
from haustra.scope.recording import Poses
from haustra.video.picture import Frame, RgbPicture
from haustra.video.sources import open_source
from haustra.workflows.demo import PLAN, Scene
from haustra.workflows.live import start_procedure
from haustra.workflows.tracking import TrackingOptions


@contextmanager
def console(folder, video=None, tracker=None, guide=None):
    screen = LiveConsole(
        *start_procedure(folder, "procedure", haustra.Detector() if video else None, guide), video, tracker
    )
    with listen(0) as listener, serving(screen, listener) as address:
        (thread := threading.Thread(target=screen.run)).start()
        try:
            yield screen, address
        finally:
            screen.stop.set()
            thread.join()


@pytest.fixture
def theatre(tmp_path, request):
    """A console on a camera that shows a polyp, and that a test can freeze or unplug."""
    camera = SimpleNamespace(state=getattr(request, "param", "running"))

    def feed(live):
        for index in itertools.count():
            if live.stop.wait(0.05):
                return
            if isinstance(camera.state, np.ndarray):
                noise = np.random.default_rng(index).integers(0, 5, camera.state.shape, np.uint8)
                yield Frame(index, live.now_s(), RgbPicture(camera.state + noise))
            elif camera.state != "unplugged":
                yield Frame(
                    index, live.now_s(), RgbPicture(polyp_view(index % 8 * (camera.state == "running")))
                )

    with console(tmp_path, feed) as (screen, address):
        yield SimpleNamespace(camera=camera, screen=screen, address=address)


def test_one_key_confirms_dismisses_marks_the_cecum_or_sets_the_sensitivity(theatre, page):
    page.goto(theatre.address)
    expect(page.locator("#boxes")).to_have_attribute("data-count", "1")
    expect(page.locator(".verdict")).to_have_text("To review")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text("✓ Confirmed")
    page.keyboard.press("Delete")
    expect(page.locator("#boxes")).to_have_attribute("data-count", "0")
    page.keyboard.type("c++t<i>sessile\n")
    expect(page.locator(".note")).to_have_text("<i>sessile")
    expect(page.locator("#withdrawal")).to_contain_text("0:0")
    expect(page.locator(".levels .on")).to_have_count(5)
    page.dblclick("#finish")
    wait_until(lambda: theatre.screen.procedure.end)
    saved = open_record(theatre.screen.folder).procedure
    assert (saved.findings[1].verdict, saved.findings[1].note, saved.sensitivity) == (
        "dismissed",
        "<i>sessile",
        2,
    )


@pytest.mark.parametrize("theatre", ["unplugged"], indirect=True)
def test_a_new_finding_sounds(theatre, page):
    page.add_init_script("OscillatorNode.prototype.start = () => (window.tones = (window.tones ?? 0) + 1)")
    page.add_init_script("OscillatorNode.prototype.stop = () => {}")
    page.goto(theatre.address)
    page.keyboard.press("Shift")
    page.click("header")
    expect(page.locator("#sound")).to_contain_text("Sound is on")
    expect(page.locator("#alarm")).to_have_text("No picture")
    theatre.camera.state = "running"
    page.wait_for_function("() => window.tones === 2")


@pytest.mark.parametrize("failure", ["No picture", "Picture frozen", "Detector stalled", "Connection lost"])
def test_each_failure_shows_clears_the_boxes_and_recovers(theatre, page, monkeypatch, failure):
    page.goto(theatre.address)
    expect(page.locator("#boxes")).to_have_attribute("data-count", "1")
    with monkeypatch.context() as patch:
        if failure == "Detector stalled":
            patch.setattr(haustra.Detector, "_found", lambda *_: 1 / 0)
        elif failure == "Connection lost":
            page.evaluate(
                """() => {
                    window.Real = WebSocket;
                    WebSocket = class { constructor() { setTimeout(() => this.onclose({})); } };
                    socket.close();
                }"""
            )
        else:
            patch.setattr(theatre.camera, "state", "unplugged" if failure == "No picture" else "frozen")
        expect(page.locator("#alarm")).to_have_text(failure)
        expect(page.locator("#boxes")).to_have_attribute("data-count", "0")
    page.evaluate("() => { WebSocket = window.Real ?? WebSocket; }")
    expect(page.locator("#alarm")).to_be_hidden()
    expect(page.locator("#boxes")).to_have_attribute("data-count", "1")


def test_a_steady_blue_black_or_test_picture_is_a_fault(theatre, page):
    page.goto(theatre.address)
    bars = colour_bars()
    for picture in (np.full_like(bars, (0, 0, 200)), 0 * bars, bars):
        theatre.camera.state = "running"
        expect(page.locator("#alarm")).to_be_hidden()
        theatre.camera.state = picture
        expect(page.locator("#alarm")).to_have_text("No picture from the endoscope")
        expect(page.locator("#lamps .bad")).to_have_text("picture")


@pytest.mark.parametrize("window", [(1920, 1080), (1366, 660)])
def test_a_tracker_alone_guides_and_its_loss_shows_and_the_page_fits(tmp_path, page, window):
    scene, plugged = Scene(), threading.Event()
    plugged.set()

    def feed(live):
        return (poses for poses in live.paced(scene.poses()) if plugged.is_set())

    page.set_viewport_size({"width": window[0], "height": window[1]})
    with console(tmp_path, tracker=feed, guide=scene.guide()) as (_, address):
        page.goto(address)
        expect(page.locator("#direction")).to_contain_text("target")
        assert page.evaluate("document.querySelector('footer').getBoundingClientRect().bottom") <= window[1]
        assert page.evaluate("document.querySelector('nav').scrollWidth") <= window[0]
        plugged.clear()
        expect(page.locator("#alarm")).to_have_text("Tracker lost")
        expect(page.locator("#direction")).to_have_text("Place not known")
        plugged.set()
        expect(page.locator("#alarm")).to_be_hidden()


def test_a_procedure_with_no_picture_at_all_is_partial(tmp_path):
    with console(tmp_path, lambda live: ()) as (screen, _):
        wait_until(lambda: screen.procedure.end)
    assert haustra.report(screen.folder).summary.damage == "No picture ever arrived."


def test_only_the_consoles_own_page_is_answered(theatre):
    parts = urlsplit(theatre.address)

    def status(path, **headers):
        connection = http.client.HTTPConnection(parts.netloc)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    assert (parts.hostname, status(parts.path)) == ("127.0.0.1", 200)
    assert [status("/"), status("/wrong/"), status("/wrong/findings/1.jpg")] == [403] * 3
    assert status(parts.path, Host=f"elsewhere.example:{parts.port}") == 403
    assert status(parts.path, Origin="http://127.0.0.1:1") == 403
    assert [status(parts.path + name) for name in ("events.jsonl", "findings/../video.mp4")] == [404] * 2
    for path, origin in ((parts.path, "http://elsewhere.example"), (parts.path, "null"), ("/wrong/", None)):
        with (
            pytest.raises(InvalidStatus, match="403"),
            connect(f"ws://{parts.netloc}{path}socket", origin=origin, proxy=None),
        ):
            pass


def test_a_browser_that_never_paints_holds_up_nothing_and_a_bad_command_changes_nothing(theatre):
    with connect(theatre.address.replace("http", "ws") + "socket", proxy=None) as client:
        wait_until(lambda: theatre.screen.analysed > 30)
        client.send(json.dumps({"kind": "sensitivity", "value": 99}))
        messages = []
        with pytest.raises(ConnectionClosed):
            messages.extend(iter(client.recv, None))
    assert len(messages) <= 3
    assert theatre.screen.procedure.sensitivity == 0


def test_the_newest_frame_wins_when_the_detector_is_slower_than_the_source(tmp_path, monkeypatch):
    burst, seen, see = threading.Event(), [], haustra.Pipeline.process

    def feed(live):
        yield Frame(0, live.now_s(), RgbPicture(polyp_view()))
        wait_until(lambda: seen)
        yield from (Frame(index, live.now_s(), RgbPicture(polyp_view())) for index in range(1, 100))
        burst.set()
        live.stop.wait()

    monkeypatch.setattr(
        haustra.Pipeline,
        "process",
        lambda *given: (seen.append(given[1].index), burst.wait(), see(*given))[-1],
    )
    with console(tmp_path, feed):
        wait_until(lambda: 99 in seen)
    assert seen == [0, 99]


def test_a_network_stream_is_opened_again_after_it_drops(tmp_path):
    stream = write_video(tmp_path / "a.ts", [polyp_view(step) for step in range(15)]).read_bytes()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        console(tmp_path, video_feed(f"tcp://127.0.0.1:{server.getsockname()[1]}")) as (screen, _),
    ):
        for count in (14, 28):
            with server.accept()[0] as connection:
                connection.sendall(stream)
            wait_until(lambda count=count: screen.received >= count)


def test_poses_over_openigtlink_are_all_recorded_on_the_procedures_clock(tmp_path):
    direction = np.array([[0, 0, 1.0]] * 3)
    with IgtlServer(0) as server:
        feed = tracker_feed(f"igtl://127.0.0.1:{server.port}", ())
        with console(tmp_path, tracker=feed) as (screen, _):
            server.wait_for_client()
            for step in range(40):
                server.send(
                    pose_messages(
                        Poses(0, direction * [[300], [200], [100]] + step, direction), 5000 + step / 50
                    )
                )
                time.sleep(0.02)
            wait_until(lambda: len(list(open_record(screen.folder).events("poses"))) >= 40)
    recording = haustra.read_recording(haustra.report(screen.folder).folder)
    assert recording.position_mm[:40, 0, 0].tolist() == list(range(40))
    assert 0 <= recording.time_s[0] < recording.time_s[39] <= screen.now_s()


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return write_video(
        tmp_path_factory.mktemp("clip") / "a.mp4", [polyp_view(step % 10) for step in range(150)]
    )


def test_a_killed_procedure_opens_with_its_video_and_findings(long_clip, tmp_path, cli):
    command = [
        sys.executable,
        "-m",
        "haustra",
        "live",
        "--video",
        long_clip,
        "--out",
        tmp_path,
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: open_record(tmp_path / "procedure-1").procedure.time_s > 3)
        process.send_signal(signal.SIGKILL)
    assert "1 finding" in cli("review", tmp_path / "procedure-1", "--no-browser").stdout
    assert "Partial" in (tmp_path / "procedure-1/report.html").read_text(encoding="utf-8")
    assert len(decoded(tmp_path / "procedure-1/video.mp4")) > 5


def test_a_full_disk_stops_the_recording_but_not_the_console_and_is_an_error_at_the_end(
    long_clip, tmp_path, cli
):
    def shrink_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000))

    options = {"preexec_fn": shrink_the_disk, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}}
    done = cli("live", "--video", long_clip, "--out", tmp_path, "--no-browser", status=1, **options)
    assert done.stderr.count("Recording has stopped") == 1
    assert "the record is not whole" in done.stderr
    assert "Partial" in cli("review", tmp_path / "procedure-1", "--no-browser").stdout


def test_the_demos_picture_keeps_up_with_its_clock():
    assert next(Scene().frames(lambda: 30.0)).time_s == pytest.approx(30, abs=0.2)


def test_the_demo_finds_its_polyps_and_warns_of_the_target_that_has_none(tmp_path, page):
    procedure = (reported := haustra.demo(tmp_path, on_ready=None)).procedure
    places = [procedure.place(finding) for finding in reported.summary.findings]
    assert [place.target for place in places if place.target] == ["target 3", "target 1"]
    assert all(min(abs(place.arc_mm - polyp.arc_mm) for place in places) < 30 for polyp in Scene().polyps)
    assert len(procedure.missed_targets) == 3
    review = ReviewConsole(reported)
    for finding in reported.summary.findings:
        review.handle(haustra.Verdict(finding.id, "confirmed"))
    assert [target.name for target in haustra.report(reported.folder).procedure.missed_targets] == [
        "target 2"
    ]
    page.goto(reported.report.as_uri())
    assert "Synthetic" in page.inner_text(".notice")
    assert page.locator(".course circle.missed").count() == 1
    assert len(places) == 3


def test_a_recording_with_recorded_poses_gives_what_live_gives_when_that_drops_no_frame(tmp_path):
    scene = Scene()
    views = [*map(polyp_view, range(12)), *[menu()[:480, :552]] * 45, *map(other_polyp_view, range(12))]
    video = write_video(tmp_path / "case.mp4", views, times_ms=range(0, 6900, 100))
    poses = scene.recording.frames(slice(0, None, 4))
    write_recording(
        tmp_path / "poses.csv", replace(poses, time_s=0.5 + np.arange(len(poses)) / 30).frames(slice(200))
    )
    write_pairs(
        tmp_path / "points.csv",
        "abcd",
        corners := 100 * np.eye(4)[:, :3],
        transform_points(scene.ct_from_tracker, corners),
    )
    (offline,) = haustra.detect(
        video, tmp_path, tracker=tmp_path / "poses.csv", plan=PLAN, registration=tmp_path / "points.csv"
    )

    def patient(live):
        for frame in live.paced(open_source(video).frames()):
            yield frame
            wait_until(lambda time_s=frame.time_s: live.picture.value and live.picture.value.time_s == time_s)

    guide = TrackingOptions.of(tmp_path / "poses.csv", PLAN, tmp_path / "points.csv", ()).guide()
    with console(tmp_path, patient, tracker_feed(str(tmp_path / "poses.csv"), (), str(video)), guide) as (
        screen,
        _,
    ):
        wait_until(lambda: screen.procedure.end)
    live = haustra.report(screen.folder)
    assert [bool(row["segment"]) for row in rows(live.folder / "findings.csv")] == [True, True]
    for name in ("detections.csv", "findings.csv", "recording.csv", "findings/1-plain.jpg"):
        assert (live.folder / name).read_bytes() == (offline.folder / name).read_bytes()
    assert live.summary.hidden_frames == offline.summary.hidden_frames == 45
    assert haustra.read_recording(live.folder).time_s[0] == 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tracker": "poses.csv", "model": "colon.model"}, "--model applies only with --video"),
        ({"video": "a.mp4", "registration": "points.csv"}, "--registration applies only with --plan"),
        ({"video": "a.mp4", "sensors": ["1"]}, "--sensor applies only with --tracker"),
        ({"video": "a.mp4", "delay_s": 0.1}, "--delay applies only with --tracker"),
    ],
)
def test_an_option_that_cannot_apply_is_an_error(tmp_path, options, cause):
    with pytest.raises(haustra.HaustraError, match=cause):
        haustra.live(tmp_path, **options)
