import io
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from footage import NAME, difference, pixels, polyp_view, write_video
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from haustra.errors import HaustraError
from haustra.video import dicom_header, dicom_pixels
from haustra.video.images import read_image
from haustra.video.sources import open_source, read_video, sources_under

PYDICOMS_FILES = Path(pydicom.__file__).parent / "data/test_files"
CAPTURE = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")
needs_dcmtk = pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="DCMTK is not on the PATH")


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
        ("a.ts", "libx265", uid.HEVCMP51, 3),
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


def test_a_mangled_header_is_read_or_refused_but_never_a_traceback(tmp_path):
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


def three_views(path, **tags):
    views = np.array([polyp_view(step) for step in (0, 9, 18)])
    return write_dicom(path, uid.ExplicitVRLittleEndian, views.tobytes(), 3, **tags), views


@needs_dcmtk
@pytest.mark.parametrize(
    ("command", "most"),
    [
        ("dcmcjpeg +e1", 0),
        ("dcmcjpeg +e1 +fs 8 -ot", 0),
        ("dcmcjpeg +el +sv 4", 0),
        ("dcmcjpeg +el +sv 7", 0),
        ("dcmcjpls +il", 0),
        ("dcmcjpls +in", 0),
        ("dcmcjpls +is", 0),
        ("dcmcjpls +en", 1.5),
        ("dcmcjpeg +eb", 2),
        ("dcmcjpeg +eb +cr", 2),
        ("dcmcjpeg +eb +n1", 2.5),
        ("dcmcjpeg +ee", 2),
        ("dcmcjpeg +ep", 2),
        ("dcmcrle", 0),
        ("dcmconv +tb", 0),
        ("dcmconv +td", 0),
        ("dcmconv +ti", 0),
        ("dcmconv +ti -F", 0),
        ("dcmconv +te -F", 0),
    ],
)
def test_every_coding_that_dcmtk_writes_is_read(tmp_path, command, most):
    if command.endswith("+is") and not find_spec("jpeg_ls"):
        pytest.skip("pyjpegls is not installed")
    path, views = three_views(tmp_path / "plain.dcm", FrameTime=40)
    subprocess.run([*command.split(), path, tmp_path / "coded.dcm"], check=True)
    source = open_source(tmp_path / "coded.dcm")
    frames = list(source.frames())
    assert ([frame.time_s for frame in frames], source.damage) == (pytest.approx([0, 0.04, 0.08]), "")
    assert difference(np.array([pixels(frame) for frame in frames]), views) <= most
    assert [frame.index for frame in source.frames_from(0.05)] == [1, 2]
    _, last = read_video(tmp_path / "coded.dcm", stride=2)
    assert (last.index, pixels(last).tobytes()) == (2, pixels(frames[2]).tobytes())


def test_jpeg_2000_is_read(tmp_path):
    Image.fromarray(polyp_view()).save(coded := io.BytesIO(), "JPEG2000", no_jp2=True, mct=1)
    path = write_dicom(
        tmp_path / "a.dcm", uid.JPEG2000Lossless, encapsulate([coded.getvalue()]), 1, "YBR_RCT"
    )
    assert np.array_equal(read_image(path), polyp_view())


def test_pydicoms_own_files_are_read_unless_they_are_broken():
    refused = set()
    for path in PYDICOMS_FILES.glob("*.dcm"):
        try:
            assert list(open_source(path).frames())
        except HaustraError:
            refused |= (
                {path.stem}
                if {"Rows", "PixelData"} <= set(pydicom.dcmread(path, force=True).dir())
                else set()
            )
    refused -= set() if find_spec("jpeg_ls") else {"SC_rgb_jls_lossy_sample"}
    assert refused == {"MR_truncated", "badVR", "JPEG2000-embedded-sequence-delimiter"}


@needs_dcmtk
@pytest.mark.parametrize(
    "pattern",
    ["SC_*jpeg*", "SC_*dcmtk_*", "SC_*rle*", "SC_ybr*", "JP*Ext*", "examples_[opry]*", "MR_small.*"],
)
def test_pydicoms_own_files_look_as_in_dcmtk(tmp_path, pattern):
    paths = list(PYDICOMS_FILES.glob(pattern))
    assert paths
    for path in paths:
        if path.name == "SC_rgb_jpeg.dcm":  # DCMTK refuses its mixed encoding.
            continue
        window = ["+Wi", "1"] if pydicom.dcmread(path).get("WindowWidth") else []
        subprocess.run(["dcmj2pnm", "-O", "--write-raw-pnm", *window, path, tmp_path / "a.ppm"], check=True)
        assert difference(read_image(path), read_image(tmp_path / "a.ppm")) < 1, path.name


@pytest.mark.parametrize("coding", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"])
def test_signed_deep_grey_is_the_same_in_every_lossless_coding(coding):
    plain = read_image(PYDICOMS_FILES / "MR_small.dcm")
    assert np.array_equal(read_image(PYDICOMS_FILES / f"MR_small_{coding}.dcm"), plain)


@pytest.mark.parametrize("tags", [{"PixelAspectRatio": [3, 4]}, {"PixelSpacing": [0.3, 0.4]}])
@pytest.mark.parametrize("coding", ["plain", "jpeg", "h264"])
def test_wide_pixels_are_shown_wide(tmp_path, tags, coding):
    wide, narrow = (cv2.resize(polyp_view(), (width, 240)) for width in (320, 240))
    syntax, data, colours = {
        "plain": (uid.ExplicitVRLittleEndian, narrow.tobytes(), "RGB"),
        "jpeg": (uid.JPEGBaseline8Bit, encapsulate([jpeg(narrow)]), "YBR_FULL_422"),
        "h264": (
            uid.MPEG4HP41,
            encapsulate([write_video(tmp_path / "a.mp4", [narrow]).read_bytes()]),
            "YBR_PARTIAL_420",
        ),
    }[coding]
    path = write_dicom(tmp_path / "a.dcm", syntax, data, 1, colours, Rows=240, Columns=240, **tags)
    assert difference(read_image(path), wide) < 3


@pytest.mark.parametrize("colours", ["RGB", "YBR_PARTIAL_422"])
def test_a_jpegs_own_markers_outrank_a_wrong_header(tmp_path, colours):
    path = write_dicom(
        tmp_path / "a.dcm", uid.JPEGBaseline8Bit, encapsulate([jpeg(polyp_view())]), 1, colours
    )
    assert difference(read_image(path), polyp_view()) < 2


@pytest.mark.parametrize("tags", [{}, {"FrameTime": 0}, {"FrameTime": ""}, {"FrameTimeVector": [0, 0, 0]}])
def test_a_secondary_capture_with_no_frame_time_is_stills(tmp_path, tags):
    path, _ = three_views(tmp_path / "a.dcm", SOPClassUID=CAPTURE, **tags)
    assert not open_source(path).is_video
    assert [(frame.index, frame.time_s) for frame in open_source(path).frames()] == [(0, 0), (1, 0), (2, 0)]
    assert [frame.time_s for frame in open_source(path, fps=2).frames()] == [0, 0.5, 1]


@pytest.mark.parametrize(
    "tags", [{"CineRate": 10}, {"RecommendedDisplayFrameRate": 10}, {"FrameTimeVector": [0, 100, 100]}]
)
def test_any_statement_of_time_makes_a_video(tmp_path, tags):
    source = open_source(three_views(tmp_path / "a.dcm", SOPClassUID=CAPTURE, **tags)[0], fps=2)
    assert (source.is_video, source.rate_hz, source.duration_s) == (True, 10, pytest.approx(0.3))


def test_a_damaged_frame_costs_only_itself(tmp_path):
    good = jpeg(polyp_view())
    data = encapsulate([good[:2000], good, bytes(len(good)), good])
    source = open_source(write_dicom(tmp_path / "a.dcm", uid.JPEGBaseline8Bit, data, 4, "YBR_FULL_422"))
    assert [frame.index for frame in source.frames()] == [1, 3]
    assert "2 of its 4 frames" in source.damage


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGBaseline8Bit, uid.MPEG4HP41F])
def test_a_file_cut_short_gives_what_decodes_and_says_so(tmp_path, syntax):
    views = [polyp_view(step) for step in range(8)]
    data = {
        uid.ExplicitVRLittleEndian: np.array(views).tobytes(),
        uid.JPEGBaseline8Bit: encapsulate([jpeg(view) for view in views]),
        uid.MPEG4HP41F: encapsulate([write_video(tmp_path / "a.h264", views, g="1").read_bytes()], 4),
    }[syntax]
    path = write_dicom(tmp_path / "a.dcm", syntax, data, 8, FrameTime=40)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    source = open_source(path)
    assert 4 <= len(list(source.frames())) < 8
    assert "cut short" in source.damage


def test_video_inside_dicom_can_be_read_by_several_threads_at_once(tmp_path):
    data = encapsulate(
        [write_video(tmp_path / "a.mp4", [polyp_view(step) for step in range(20)]).read_bytes()]
    )
    source = open_source(write_dicom(tmp_path / "a.dcm", uid.MPEG4HP41, data, 20, FrameTime=20))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: len(list(source.frames())), range(4))) == [20] * 4
    assert (source.duration_s, source.damage) == (pytest.approx(0.4), "")


def test_a_tree_leaves_out_reports_but_not_a_damaged_image(tmp_path, caplog):
    for name in ("reportsi.dcm", "rtplan.dcm", "SC_rgb_rle.dcm"):
        shutil.copy(PYDICOMS_FILES / name, tmp_path)
    (tmp_path / "broken.dcm").write_text("broken")
    with caplog.at_level("INFO", "haustra"):
        assert [path.name for path in sources_under(tmp_path)] == ["broken.dcm", "SC_rgb_rle.dcm"]
    assert "such as reports: 2" in caplog.text


@pytest.mark.parametrize(
    ("module", "name"),
    [(dicom_header, "_first_within"), (dicom_pixels, "_displayed"), (dicom_pixels, "iter_pixels")],
)
def test_a_bug_of_ours_is_not_told_as_a_damaged_file(tmp_path, monkeypatch, module, name):
    path, _ = three_views(tmp_path / "a.dcm")
    monkeypatch.setattr(module, name, lambda: "a function whose arguments have changed")
    with pytest.raises(TypeError):
        list(open_source(path).frames())


def test_mangled_fragments_are_read_or_refused_but_never_a_traceback(tmp_path):
    coded = write_video(tmp_path / "a.h264", [polyp_view(step)[:64, :64] for step in range(4)]).read_bytes()
    content = write_dicom(tmp_path / "a.dcm", uid.MPEG4HP41F, encapsulate([coded], 6), 4).read_bytes()
    items = [at for at in range(len(content)) if content[at : at + 2] == b"\xfe\xff"]
    random, whole = np.random.default_rng(0), 0
    for _ in range(100):
        mangled = bytearray(content)
        mangled[random.choice(items) + random.integers(8)] = random.choice([0, 1, 127, 255])
        (tmp_path / "a.dcm").write_bytes(mangled)
        try:
            source = open_source(tmp_path / "a.dcm")
            count = len(list(source.frames()))
        except HaustraError:
            continue
        assert count == 4 or source.damage
        whole += not source.damage
    assert 0 < whole < 100
