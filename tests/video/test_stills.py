import struct

import cv2
import numpy as np
import pytest
from footage import difference, pixels, polyp_view
from PIL import Image

from haustra.errors import HaustraError
from haustra.video import images
from haustra.video.images import image_size, read_image
from haustra.video.sources import open_source


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "RGBA"),
        ("a.tiff", "RGB"),
        ("a.bmp", "RGB"),
        ("a.webp", "RGB"),
        ("a.jp2", "RGB"),
    ],
)
def test_every_mode_gives_the_same_colours(tmp_path, name, mode):
    Image.fromarray(polyp_view()).convert(mode).save(tmp_path / name, quality=95)
    assert difference(read_image(tmp_path / name), polyp_view()) < 2


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_deep_grey_keeps_its_tones(tmp_path, bits):
    grey = polyp_view()[..., 0]
    Image.fromarray(grey.astype(np.uint16) << (bits - 8)).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), np.dstack([grey] * 3))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(polyp_view())).save(tmp_path / name, exif=exif)
    assert difference(read_image(tmp_path / name), polyp_view()) < 3
    assert image_size(tmp_path / name) == polyp_view().shape[1::-1]


def test_frames_come_in_number_order_and_a_broken_one_is_reported(tmp_path):
    for number in (10, 1):
        Image.fromarray(polyp_view()).save(tmp_path / f"{number}.png")
    (tmp_path / "2.png").write_text("broken")
    (tmp_path / "._1.png").write_text("a Mac's note")
    source = open_source(tmp_path, fps=10)
    assert [(f.index, f.time_s, f.file) for f in source.frames()] == [(0, 0, "1.png"), (2, 0.2, "10.png")]
    assert "2.png" in source.damage


def test_too_many_pixels_are_refused_before_they_are_decoded(tmp_path):
    Image.new("1", (8000, 8000)).save(tmp_path / "a.png")
    with pytest.raises(HaustraError, match="over the limit"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("bits", [10, 16])
def test_deep_colour_keeps_its_tones(tmp_path, name, bits):
    cv2.imwrite(str(tmp_path / name), polyp_view()[..., ::-1].astype(np.uint16) << (bits - 8))
    assert np.array_equal(read_image(tmp_path / name), polyp_view())


def test_grey_from_0_to_1_keeps_its_tones(tmp_path):
    Image.fromarray(polyp_view()[..., 0] / np.float32(255)).save(tmp_path / "a.tif")
    assert np.array_equal(read_image(tmp_path / "a.tif")[..., 1], polyp_view()[..., 0])


@pytest.mark.parametrize("compression", ["raw", "packbits", "tiff_lzw"])
def test_a_colour_tiff_that_is_tagged_as_grey_is_read_as_rgb(tmp_path, compression):
    Image.fromarray(polyp_view()).save(path := tmp_path / "1.tif", compression=compression)
    rgb, grey = (struct.pack("<HHIH", 262, 3, 1, photometric) for photometric in (2, 1))
    assert path.read_bytes().count(rgb) == 1
    path.write_bytes(path.read_bytes().replace(rgb, grey))
    assert np.array_equal(read_image(path), polyp_view())
    assert image_size(path) == polyp_view().shape[1::-1]


def test_every_page_of_a_tiff_is_read_but_not_its_thumbnail(tmp_path):
    tifffile = pytest.importorskip("tifffile")
    views = [polyp_view(0), polyp_view(9)[:200], polyp_view(18)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for view in views:
            file.write(view)
            file.write(view[::8, ::8], subfiletype=1)
    Image.fromarray(views[0]).save(tmp_path / "b.png")
    frames = list(open_source(tmp_path).frames())
    assert [(frame.index, frame.file) for frame in frames] == list(enumerate(["a.tif"] * 3 + ["b.png"]))
    assert all(np.array_equal(pixels(frame), view) for frame, view in zip(frames, views, strict=False))
    assert [frame.time_s for frame in open_source(tmp_path / "a.tif", fps=2).frames()] == [0, 0.5, 1]


@pytest.mark.filterwarnings("ignore:::PIL")
def test_a_tiff_that_lost_its_last_pages_says_so(tmp_path):
    first, *rest = (Image.fromarray(polyp_view(step)) for step in range(4))
    first.save(path := tmp_path / "a.tif", save_all=True, append_images=rest)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    source = open_source(path)
    assert len(list(source.frames())) == 2
    assert "could not be read" in source.damage


def test_a_bug_of_ours_is_not_told_as_a_damaged_image(tmp_path, monkeypatch):
    Image.new("I;16", (8, 8)).save(tmp_path / "a.png")
    monkeypatch.setattr(images, "_to_bytes", lambda values: values.reshape(7))
    with pytest.raises(ValueError, match="reshape"):
        list(open_source(tmp_path).frames())
