from fractions import Fraction

import cv2
import numpy as np
import pytest
from footage import pixels, polyp_view, write_video

from haustra.errors import HaustraError
from haustra.video.sources import open_source, read_video
from haustra.video.striding import SKIPPED, one_in

COUNT = 61
X264 = {"preset": "veryfast", "x264-params": "bframes=3:b-adapt=0:keyint=24"}
OPEN_GOP = X264 | {"x264-params": X264["x264-params"] + ":open-gop=1"}
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=24:b-adapt=0"}
MPEG = {"bf": "2", "g": "12"}


@pytest.fixture(scope="module")
def views():
    whole = cv2.resize(polyp_view(), (288, 96), interpolation=cv2.INTER_AREA)
    return [whole[:, 2 * step : 2 * step + 128] for step in range(COUNT)]


def check_against_every_frame(path, stride):
    """Returns how many frames were not decoded."""
    everything, source = list(open_source(path).frames()), open_source(path)
    counted = list(source.frames(wanted=one_in(stride)))
    assert [(each.index, each.time_s) for each in counted] == [
        (each.index, each.time_s) for each in everything
    ]
    assert not source.damage
    for ours, theirs in zip(read_video(path, stride=stride), everything[::stride], strict=True):
        assert (ours.index, ours.time_s) == (theirs.index, theirs.time_s)
        assert np.array_equal(pixels(ours), pixels(theirs))
    return sum(frame.picture is SKIPPED for frame in counted)


@pytest.mark.parametrize("stride", [2, 3, 7])
@pytest.mark.parametrize(
    ("name", "codec", "layout", "options", "skips"),
    [
        ("plain.mp4", "libx264", "yuv420p", X264, True),
        ("open-gop.mkv", "libx264", "yuv420p", OPEN_GOP, True),
        ("stream.ts", "libx264", "yuv420p", X264, True),
        ("hevc.mp4", "libx265", "yuv420p", X265, True),
        ("interlaced.mpg", "mpeg2video", "yuv420p", MPEG | {"flags": "+ildct+ilme"}, True),
        ("stills.avi", "mjpeg", "yuvj422p", {}, True),
        ("no-b-frames.mp4", "libx264", "yuv420p", {}, False),
        ("interlaced.ts", "libx264", "yuv420p", X264 | {"flags": "+ildct"}, False),
        ("unordered.avi", "libx264", "yuv420p", X264, False),
        ("few-stamps.mpg", "libx264", "yuv420p", X264 | {"crf": "35"}, False),
        ("bare.h264", "libx264", "yuv420p", X264, False),
        ("xvid.avi", "mpeg4", "yuv420p", MPEG, False),
    ],
)
def test_a_stride_gives_the_very_frames_that_full_decoding_does(
    tmp_path, views, name, codec, layout, options, skips, stride
):
    skipped = check_against_every_frame(write_video(tmp_path / name, views, codec, layout, **options), stride)
    assert skipped > COUNT // 8 if skips else not skipped


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_it_does_so_at_a_variable_rate_with_long_pauses(tmp_path, views, name):
    times_ms = np.cumsum(np.random.default_rng(0).choice([5, 40, 90, 3000], COUNT)).tolist()
    assert check_against_every_frame(write_video(tmp_path / name, views, times_ms=times_ms, **X264), 3)


def test_it_does_so_across_a_new_clock_and_from_between_key_frames(tmp_path, views):
    stream = write_video(tmp_path / "a.ts", views, **X264).read_bytes()
    (tmp_path / "twice.ts").write_bytes(stream + stream)
    (tmp_path / "late.ts").write_bytes(stream[: 188 * 3] + stream[len(stream) // 188 // 5 * 188 :])
    for name in ("twice.ts", "late.ts"):
        everything = list(open_source(tmp_path / name).frames())
        counted = list(open_source(tmp_path / name).frames(wanted=one_in(3)))
        assert [each.time_s for each in counted] == [each.time_s for each in everything]
        assert SKIPPED in [each.picture for each in counted if each.picture.size == (0, 0)]
        assert all(
            np.array_equal(*map(pixels, pair)) for pair in zip(counted[::3], everything[::3], strict=True)
        )


def test_a_folder_of_frames_is_read_only_where_it_is_wanted(tmp_path, views):
    for index in range(7):
        cv2.imwrite(str(tmp_path / f"{index}.png"), views[index])
    (tmp_path / "1.png").write_text("never opened")
    assert [frame.file for frame in read_video(tmp_path, 25, stride=3)] == ["0.png", "3.png", "6.png"]


@pytest.mark.parametrize("stride", [0, -2, 1.5, Fraction(1, 2), "2"])
def test_a_stride_is_a_whole_number(stride):
    with pytest.raises(HaustraError, match="whole number"):
        one_in(stride)


def test_a_cut_file_is_said_to_be_partial_with_a_stride_too(tmp_path, views):
    whole = write_video(tmp_path / "a.mkv", views, **X264).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(HaustraError, match="cut short"):
        list(read_video(tmp_path / "cut.mkv", stride=3))
