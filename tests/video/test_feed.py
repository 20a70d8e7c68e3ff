"""A file stands in for a capture card. The failures of v4l2 and of the network are real."""

import errno
import socket
import sys
import threading
import time
from types import SimpleNamespace

import av
import pytest
from footage import polyp_view, write_video

import haustra
from haustra.errors import HaustraError
from haustra.video import capture, feed
from haustra.video.capture import CaptureMode, device_address
from haustra.video.feed import live_address, live_frames

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It uses v4l2")


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(feed, "RETRY_AFTER_S", 0)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "a.ts", [polyp_view(step) for step in range(10)])


def listen(address, driver, reports, mode=capture.USUAL_MODE):
    """The frames and the reasons, until there have been so many of the latter."""
    stop, reasons = threading.Event(), []

    def on_fault(reason):
        reasons.append(reason)
        if len(reasons) == reports:
            stop.set()

    return list(live_frames(address, driver, time.monotonic, stop, mode, on_fault)), reasons


@on_linux
def test_a_mistyped_device_gives_its_reason_and_logs_it_once(tmp_path, caplog):
    frames, reasons = listen(*live_address(f"v4l2:{tmp_path}/vidoe0"), reports=3)
    assert not frames and len(set(reasons)) == 1
    assert "No such file" in reasons[0] and "haustra devices" in reasons[0]
    assert caplog.text.count("No such file") == 1


@on_linux
def test_a_file_that_is_no_device_gives_the_drivers_own_words(clip):
    assert "VIDIOC_QUERYCAP" in listen(str(clip), "v4l2", reports=1)[1][0]


def test_a_busy_device_says_what_to_do(monkeypatch):
    monkeypatch.setattr(av, "open", lambda *_, **__: av.error.err_check(-errno.EBUSY))
    assert "Close the other program" in listen("0", "v4l2", reports=1)[1][0]


def test_a_stream_is_opened_again_and_its_password_is_never_told(clip, caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as client:
                server.close()
                client.sendall(clip.read_bytes())

        address = f"tcp://user:secret@127.0.0.1:{server.getsockname()[1]}"
        threading.Thread(target=serve, daemon=True).start()
        frames, reasons = listen(*live_address(address), reports=3)
    assert [frame.index for frame in frames] == list(range(10))
    assert reasons == ["", feed.ENDED, "Connection refused."]
    assert "secret" not in caplog.text


class AvFoundation:
    """As FFmpeg's driver behaves: it takes only a rate that the device lists, and often says to try again."""

    def __init__(self, container):
        self._container, self.streams, self._packets = container, container.streams, container.demux()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._container.close()

    def demux(self, stream):
        if (packet := next(self._packets, None)) is not None:
            yield packet
            av.error.err_check(-errno.EAGAIN)


def test_avfoundation_gets_a_rate_that_it_takes_and_loses_no_frame_to_eagain(clip, monkeypatch):
    real_open = av.open

    def open_device(address, mode, driver, _, options, timeout):
        if options["framerate"] != "25":
            av.logging.log(av.logging.ERROR, "avfoundation", "Supported modes: 1920x1080@[25 25]fps\n")
            av.error.err_check(-errno.EIO)
        return AvFoundation(real_open(clip))

    monkeypatch.setattr(av, "open", open_device)
    frames, reasons = listen("0", "avfoundation", reports=4)
    assert (len(frames), reasons[2:]) == (10, ["", feed.ENDED])
    assert "Supported modes" in reasons[0]
    assert all(listen("0", "avfoundation", 6, CaptureMode(rate_hz=30))[1])


def test_a_bug_of_ours_is_not_told_as_a_lost_picture(clip, monkeypatch):
    monkeypatch.setattr(feed, "DecodedPicture", lambda *_: [][0])
    with pytest.raises(IndexError):
        listen(str(clip), None, reports=1)


@pytest.mark.parametrize(
    ("driver", "source", "device", "key"),
    [
        ("v4l2", "2", "/dev/video2", "input_format"),
        ("dshow", "dshow:USB Video", "video=USB Video", "pixel_format"),
        ("dshow", "dshow:video=USB Video", "video=USB Video", "pixel_format"),
        ("avfoundation", "0", "0", "pixel_format"),
    ],
)
def test_each_driver_is_asked_in_its_own_words(monkeypatch, driver, source, device, key):
    monkeypatch.setattr(capture, "LOCAL_DRIVER", driver)
    assert device_address(source) == (device, driver)
    asked = CaptureMode("1920x1080", 59.94, "nv12").options(driver)
    assert asked.items() >= {"video_size": "1920x1080", "framerate": "59.94", key: "nv12"}.items()


@on_linux
@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: CaptureMode(size="1920*1080"), "WIDTHxHEIGHT"),
        (lambda: CaptureMode(rate_hz=float("nan")), "above 0"),
        (lambda: CaptureMode(pixel_format="YUY3"), "no pixel format"),
        (lambda: haustra.live("out", video="case.mp4", video_rate=30), "Only a capture device"),
        (lambda: haustra.live("out", tracker="poses.csv", video_rate=30), "--video"),
        (lambda: live_address("dshow:video=USB Video"), "on Windows"),
    ],
)
def test_a_request_that_cannot_apply_is_refused(ask, message):
    with pytest.raises(HaustraError, match=message):
        ask()


@on_linux
def test_the_command_lists_each_device_with_what_its_driver_says(tmp_path, monkeypatch, capsys):
    from haustra.cli.devices import devices

    def list_formats(address, mode, driver, _, options):
        assert (address, options) == ("/dev/video7", {"list_formats": "all"})
        for part in ("Raw  : yuyv422 :", " 1920x1080", "\n"):
            av.logging.log(av.logging.INFO, "v4l2", part)
        raise av.ExitError(1, "Immediate exit requested")

    card = SimpleNamespace(name="/dev/video7", description="USB Video", media_types=[])
    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: [card])
    monkeypatch.setattr(av, "open", list_formats)
    devices()
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:3] == ['  "/dev/video7"  USB Video', "    Raw : yuyv422 : 1920x1080"]
    assert "cpu" in lines[3]
