import os
import shutil
import socket
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from footage import difference, pixels, polyp_view, write_video
from hypothesis import given
from hypothesis import strategies as st

from haustra.errors import HaustraError
from haustra.video.picture import RgbPicture
from haustra.video.sources import open_source

COUNT = 20


@pytest.fixture(scope="module")
def views():
    return [cv2.resize(polyp_view(step), (320, 240), interpolation=cv2.INTER_AREA) for step in range(COUNT)]


def read(path):
    source = open_source(path)
    return source, list(source.frames())


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("plain.mp4", "libx264", "yuv420p"),
        ("deep.mkv", "libx264", "yuv422p10le"),
        ("full-range.mp4", "libx264", "yuvj420p"),
        ("full-range.avi", "mjpeg", "yuvj422p"),
        ("xvid.avi", "mpeg4", "yuv420p"),
        ("rgb.avi", "ffv1", "bgr0"),
        ("old.mpg", "mpeg2video", "yuv420p"),
        ("bare.h264", "libx264", "yuv420p"),
        ("bare.mjpeg", "mjpeg", "yuvj420p"),
        ("stream.ts", "libx264", "yuv420p"),
    ],
)
def test_every_coding_gives_the_same_pictures_and_times(tmp_path, views, name, codec, layout):
    source, frames = read(write_video(tmp_path / name, views, codec, layout))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(COUNT) / 25)
    assert max(difference(pixels(frame), view) for frame, view in zip(frames, views, strict=True)) < 3
    assert not source.damage


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg's own command makes the reference")
@pytest.mark.parametrize("colours", ["bt709:out_range=tv", "bt709:out_range=pc", "bt2020:out_range=tv"])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le"])
def test_colours_follow_the_streams_own_matrix_and_range(tmp_path, views, colours, layout):
    cv2.imwrite(str(tmp_path / "in.png"), views[0][..., ::-1])
    tags = ["-colorspace", colours.split(":")[0].replace("2020", "2020nc"), "-color_range", colours[-2:]]
    convert = ["-vf", f"scale=out_color_matrix={colours}", "-pix_fmt", layout, "-crf", "8"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "in.png", *convert, *tags, "out.mkv"], cwd=tmp_path, check=True
    )
    assert difference(pixels(read(tmp_path / "out.mkv")[1][0]), views[0]) < 2.2


@pytest.mark.parametrize(("name", "codec"), [("a.mts", "libx264"), ("a.mpg", "mpeg2video")])
def test_interlaced_video_is_shown_without_combing(tmp_path, views, name, codec):
    woven = views[0].copy()
    woven[1::2] = np.roll(views[0], 40, axis=1)[1::2]
    _, frames = read(write_video(tmp_path / name, [woven] * 4, codec, flags="+ildct+ilme"))
    assert len(frames) == 4
    assert difference(pixels(frames[2]), views[0]) < 5 < difference(woven, views[0])


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_times_are_the_streams_own_counted_from_its_start(tmp_path, views, name):
    times_ms = [7000, 7040, 7050, 7400, 7440, 9000]
    source, frames = read(write_video(tmp_path / name, views[:6], times_ms=times_ms))
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.04, 0.05, 0.4, 0.44, 2], abs=1e-3)
    assert not source.damage


@pytest.mark.parametrize(("codec", "layout"), [("mjpeg", "yuvj420p"), ("mpeg4", "yuv420p")])
def test_an_avi_whose_header_says_no_frames_is_read_whole(tmp_path, views, codec, layout):
    content = bytearray(write_video(tmp_path / "a.avi", views, codec, layout).read_bytes())
    for at in (content.index(b"avih") + 24, content.index(b"strh") + 40):
        assert content[at] == COUNT
        content[at] = 0
    (tmp_path / "a.avi").write_bytes(content)
    source, frames = read(tmp_path / "a.avi")
    assert (len(frames), source.damage) == (COUNT, "")
    assert source.duration_s == pytest.approx(COUNT / 25)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_is_applied_to_the_picture_and_to_any_part_of_it(tmp_path, views, turns):
    def rotate(file, stream):
        stream.set_display_rotation(90 * turns)

    _, frames = read(write_video(tmp_path / "a.mp4", [np.rot90(views[0], -turns)] * 2, prepare=rotate))
    assert frames[0].picture.size == (320, 240)

    @given(st.tuples(st.floats(0, 0.4), st.floats(0, 0.4), st.floats(0.6, 1), st.floats(0.6, 1)))
    def agrees(region):
        assert (
            difference(frames[0].picture.view(region, (64, 48)), RgbPicture(views[0]).view(region, (64, 48)))
            < 5
        )

    agrees()


def test_narrow_pixels_are_widened_and_an_odd_width_is_kept(tmp_path, views):
    def widen(file, stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    _, frames = read(write_video(tmp_path / "a.mp4", [cv2.resize(views[0], (240, 240))], prepare=widen))
    assert difference(pixels(frames[0]), views[0]) < 3
    _, frames = read(write_video(tmp_path / "b.avi", [views[0][:, :319]], "mjpeg", "yuvj420p"))
    assert difference(pixels(frames[0]), views[0][:, :319]) < 3


def test_recordings_joined_end_to_end_keep_one_clock_and_their_own_sizes(tmp_path, views):
    first = write_video(tmp_path / "1.ts", views * 2).read_bytes()
    second = write_video(tmp_path / "2.ts", [cv2.resize(view, (480, 360)) for view in views]).read_bytes()
    (tmp_path / "both.ts").write_bytes(first + second)
    source, frames = read(tmp_path / "both.ts")
    assert source.duration_s == pytest.approx(3 * COUNT / 25)
    assert [frame.picture.size for frame in frames] == [(320, 240)] * 2 * COUNT + [(480, 360)] * COUNT
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(3 * COUNT) / 25)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.ts", "libx264")]
)
def test_a_recording_cut_short_gives_what_decodes_and_says_so(tmp_path, views, name, codec):
    layout = {"movflags": "faststart"} if name == "a.mp4" else {}
    content = write_video(tmp_path / name, views * 2, codec, container=layout).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 6 // 10 | 1])
    source, frames = read(tmp_path / name)
    assert 10 < len(frames) < 2 * COUNT
    assert "cut short" in source.damage


@pytest.mark.parametrize(
    ("name", "content"), [("a.mp4", b""), ("a.txt", b"notes\n" * 500), ("a.avi", bytes(9999))]
)
def test_a_file_that_is_no_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HaustraError, match="not a video"):
        read(tmp_path / name)


def test_a_playlist_is_never_followed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(HaustraError):
            read(tmp_path / "a.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_seeking_keeps_the_clock(tmp_path, views):
    source = open_source(write_video(tmp_path / "a.mp4", views * 3, g="10"))
    first = next(source.frames_from(1.3))
    assert 0.8 < first.time_s <= 1.3
    assert difference(pixels(first), views[round(first.time_s * 25) % COUNT]) < 3


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg's own command writes the files")
@pytest.mark.parametrize(
    "coding",
    [
        "-c:v libvpx -deadline realtime -f webm",
        "-c:v libx264 -f matroska",
        "-c:v libx264 -f h264",
        "-c:v libx265 -x265-params log-level=none -f hevc",
        "-c:v mpeg2video -b:v 9M -maxrate 9M -bufsize 1M -f mpeg2video",
        "-c:v mpeg4 -f m4v",
        "-c:v mpeg4 -f avi",
        "-c:v libx264 -f flv",
        "-c:v wmv2 -f asf",
        "-c:v libx264 -movflags frag_keyframe+empty_moov -g 10 -f mp4",
    ],
)
def test_a_stream_whose_header_has_no_duration_has_its_true_length_and_rate(tmp_path, coding):
    """What is written to a pipe cannot go back to its header, like a recorder that lost its power."""
    command = f"ffmpeg -v error -f lavfi -i testsrc=s=96x64:r=50:d=1.2 -pix_fmt yuv420p {coding} -"
    (tmp_path / "a").write_bytes(subprocess.run(command.split(), capture_output=True, check=True).stdout)
    source = open_source(tmp_path / "a")
    assert (source.duration_s, source.rate_hz) == pytest.approx((1.2, 50), abs=0.045)
    assert [frame.time_s for frame in source.frames()] == pytest.approx(np.arange(60) / 50, abs=1e-3)
    assert not source.damage


def test_a_time_base_is_not_taken_for_a_rate(tmp_path, views):
    """As in what a browser records."""
    with av.open(str(tmp_path / "a.webm"), "w", container_options={"live": "1"}) as file:
        stream = file.add_stream("libvpx", 1000, options={"deadline": "realtime"}, width=320, height=240)
        for number, view in enumerate(views):
            frame = av.VideoFrame.from_ndarray(view, "rgb24")
            frame.pts = 40 * number + number % 3
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    source, frames = read(tmp_path / "a.webm")
    assert (source.rate_hz, source.duration_s) == pytest.approx((25, COUNT / 25), rel=0.01)
    assert (len(frames), source.damage) == (COUNT, "")


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4"])
def test_metadata_and_names_that_are_not_utf8_are_no_obstacle(tmp_path, views, name):
    def describe(file, stream):
        file.metadata["title"] = stream.metadata["title"] = stream.metadata["handler_name"] = "M?ller"

    content = write_video(tmp_path / name, views, "mpeg4", prepare=describe).read_bytes()
    assert b"M?ller" in content
    path = tmp_path / (os.fsdecode(b"M\xfcller %d: " if sys.platform == "linux" else b"%d") + name)
    path.write_bytes(content.replace(b"M?ller", b"M\xfcller"))
    assert len(read(path)[1]) == COUNT


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg's own command writes the file")
def test_a_preview_stream_and_longer_sound_change_nothing(tmp_path):
    inputs = ["testsrc=s=64x48:d=0.4", "testsrc=s=320x240:d=0.4", "sine=d=2"]
    command = [word for each in inputs for word in ("-f", "lavfi", "-i", each)]
    maps = ["-map", "0", "-map", "1", "-map", "2"]
    subprocess.run(["ffmpeg", "-v", "error", *command, *maps, tmp_path / "a.mov"], check=True)
    source, frames = read(tmp_path / "a.mov")
    assert ([frame.picture.size for frame in frames], source.damage) == ([(320, 240)] * 10, "")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg's own command makes the reference")
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirrored_recording_is_shown_as_ffmpeg_shows_it(tmp_path, views, degrees):
    def mirror(file, stream):
        stream.set_display_rotation(degrees, hflip=True)

    path = write_video(tmp_path / "a.mp4", views[:1], prepare=mirror)
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, tmp_path / "shown.png"], check=True)
    assert difference(pixels(read(path)[1][0]), pixels(read(tmp_path / "shown.png")[1][0])) < 2


def test_a_display_matrix_that_makes_no_sense_is_ignored(tmp_path, views):
    def spoil(file, stream):
        stream.set_display_matrix([0, 0, 0, 0, 65536, 0, 0, 0, 2**30])

    _, frames = read(write_video(tmp_path / "a.mp4", views[:1], prepare=spoil))
    assert difference(pixels(frames[0]), views[0]) < 3
