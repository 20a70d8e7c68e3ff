import io

import numpy as np
import pydicom
import pytest
from footage import NAME, difference, pixels, polyp_view, write_video
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from haustra.errors import HaustraError
from haustra.video.images import image_size, read_image
from haustra.video.sources import open_source, sources_under


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.JPG", "RGB"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.tiff", "RGB"), ("a.bmp", "RGB")],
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


def write_dicom(path, syntax, data, count, colours="RGB", **tags):
    file = pydicom.Dataset()
    file.file_meta = pydicom.FileMetaDataset()
    file.file_meta.TransferSyntaxUID = syntax
    file.SOPClassUID, file.SOPInstanceUID = uid.VideoEndoscopicImageStorage, uid.generate_uid()
    file.PatientName, file.NumberOfFrames, file.PhotometricInterpretation = NAME, count, colours
    file.Rows, file.Columns, file.SamplesPerPixel = polyp_view().shape
    file.BitsAllocated, file.BitsStored, file.HighBit = 8, 8, 7
    file.PixelRepresentation = file.PlanarConfiguration = 0
    file.PixelData = data
    file.update(tags)
    file.save_as(path, enforce_file_format=True)
    return path


def jpeg(rgb):
    Image.fromarray(rgb).save(content := io.BytesIO(), "JPEG", quality=95, subsampling=1)
    return content.getvalue()


def test_a_dicom_still_is_a_still_whatever_its_name(tmp_path):
    path = write_dicom(tmp_path / "IM0001", uid.ExplicitVRLittleEndian, polyp_view().tobytes(), 1)
    assert sources_under(tmp_path) == [path]
    assert not open_source(path).is_video
    assert np.array_equal(read_image(path), polyp_view())


def test_multi_frame_dicom_is_video_with_its_own_frame_times(tmp_path):
    views = [polyp_view(step) for step in range(3)]
    data = encapsulate([jpeg(view) for view in views])
    path = write_dicom(
        tmp_path / "a.dcm", uid.JPEGBaseline8Bit, data, 3, "YBR_FULL_422", FrameTimeVector=[0, 50, 100]
    )
    frames = list(open_source(path).frames())
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.05, 0.15])
    assert max(difference(pixels(frame), view) for frame, view in zip(frames, views, strict=True)) < 2


@pytest.mark.parametrize(
    ("name", "codec", "syntax", "fragments"),
    [
        ("a.mp4", "libx264", uid.MPEG4HP41, 1),
        ("a.h264", "libx264", uid.MPEG4HP41F, 5),
        ("a.mpg", "mpeg2video", uid.MPEG2MPML, 1),
    ],
)
def test_video_inside_dicom_is_read_with_its_frame_time(tmp_path, name, codec, syntax, fragments):
    views = [polyp_view(step) for step in range(8)]
    data = encapsulate([write_video(tmp_path / name, views, codec).read_bytes()], fragments, has_bot=False)
    source = open_source(write_dicom(tmp_path / "a.dcm", syntax, data, 8, "YBR_PARTIAL_420", FrameTime=20))
    frames = list(source.frames())
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(8) / 50)
    assert difference(pixels(frames[-1]), views[-1]) < 3
    assert not source.damage


def test_a_mangled_dicom_file_is_read_or_refused_but_never_a_traceback(tmp_path):
    data = encapsulate([jpeg(polyp_view())] * 2)
    content = write_dicom(
        tmp_path / "a.dcm", uid.JPEGBaseline8Bit, data, 2, "YBR_FULL_422", FrameTime=20
    ).read_bytes()
    random, refused = np.random.default_rng(0), 0
    for _ in range(150):
        mangled = np.frombuffer(content, np.uint8).copy()
        mangled[random.integers(132, 620, 3)] = random.integers(256, size=3)
        (tmp_path / "a.dcm").write_bytes(mangled.tobytes())
        try:
            list(open_source(tmp_path / "a.dcm").frames())
        except HaustraError:
            refused += 1
    assert 0 < refused < 150
