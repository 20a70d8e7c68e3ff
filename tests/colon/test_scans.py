import shutil
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from drawn_colons import image
from pydicom import dcmread
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedCTImageStorage,
    ExplicitVRLittleEndian,
    XRayRadiationDoseSRStorage,
    generate_uid,
)
from scipy.spatial.transform import Rotation

from haustra.colon.scans import read_scan
from haustra.errors import HaustraError

VOXELS = np.zeros((24, 30, 36), np.int16)
VOXELS[5, 7, 11] = 900


def bright_mm(scan):
    return scan.to_lps(np.argwhere(scan.voxels == scan.voxels.max())[0])


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize("orientation", ["LPS", "LPI", "RAS", "SRA"])
def test_any_axis_order_and_oblique_axes_give_the_same_place_in_the_patient(tmp_path, orientation, suffix):
    oblique = image(VOXELS)
    oblique.SetDirection(Rotation.from_euler("xz", [12, -20], degrees=True).as_matrix().ravel().tolist())
    sitk.WriteImage(sitk.DICOMOrient(oblique, orientation), tmp_path / f"scan{suffix}")
    scan = read_scan(tmp_path / f"scan{suffix}")
    assert scan.voxels[5, 7, 11] == 900
    assert bright_mm(scan) == pytest.approx(oblique.TransformIndexToPhysicalPoint((11, 7, 5)), abs=0.01)


def write_series(folder, skip=None):
    """A prone patient, numbered from the head down, with a tilted gantry."""
    folder.mkdir(parents=True)
    series = generate_uid()
    for number, plane in enumerate(VOXELS):
        one = Dataset()
        one.file_meta = FileMetaDataset()
        one.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        one.SOPClassUID, one.SeriesInstanceUID, one.Modality = CTImageStorage, series, "CT"
        one.set_pixel_data(plane, "MONOCHROME2", 16)
        one.ImageOrientationPatient, one.PixelSpacing = [-1, 0, 0, 0, -1, 0], [2, 1]
        one.ImagePositionPatient = [100, 50 + number / 2, -3 * number]
        one.RescaleIntercept, one.RescaleSlope = -1024, 1
        if number != skip:
            one.save_as(folder / f"IM{number}", enforce_file_format=True)


def test_a_prone_descending_dicom_series_is_read_in_hounsfield_units_and_patient_space(tmp_path):
    write_series(tmp_path / "study" / "prone")
    scan = read_scan(tmp_path)
    assert scan.voxels.min() == -1024
    assert bright_mm(scan) == pytest.approx([100 - 11, 52.5 - 14, -15])


def test_of_two_series_one_must_be_chosen_and_any_of_its_files_does_it(tmp_path):
    write_series(tmp_path / "prone")
    write_series(tmp_path / "supine")
    with pytest.raises(HaustraError, match="2 DICOM series"):
        read_scan(tmp_path)
    assert read_scan(tmp_path / "prone" / "IM3").voxels.shape == VOXELS.shape


def test_a_missing_slice_is_refused(tmp_path):
    write_series(tmp_path / "ct", skip=9)
    with pytest.raises(HaustraError, match="missing"):
        read_scan(tmp_path / "ct")


def test_what_is_no_volume_is_refused(tmp_path):
    (tmp_path / "text.nii.gz").write_text("hello")
    sitk.WriteImage(sitk.Image(40, 40, sitk.sitkUInt8), tmp_path / "flat.png")
    for name, reason in (
        ("text.nii.gz", "not a readable scan"),
        ("flat.png", "not one 3D volume"),
        (".", "0 DICOM"),
    ):
        with pytest.raises(HaustraError, match=reason):
            read_scan(tmp_path / name)


PRONE_BRIGHT_MM = [100 - 11, 52.5 - 14, -15]


def test_a_localizer_in_the_same_series_and_a_dose_report_are_left_out_and_counted(tmp_path, caplog):
    write_series(tmp_path / "ct")
    other = dcmread(tmp_path / "ct" / "IM0")
    other.ImageOrientationPatient, other.SOPInstanceUID = [1, 0, 0, 0, 0, -1], generate_uid()
    other.save_as(tmp_path / "ct" / "A-localizer")
    del other.ImageOrientationPatient, other.ImagePositionPatient
    other.save_as(tmp_path / "ct" / "dose-screen")
    del other.PixelData, other.Rows, other.Columns
    other.SOPClassUID, other.Modality = XRayRadiationDoseSRStorage, "SR"
    other.save_as(tmp_path / "ct" / "dose-report")
    (tmp_path / "ct" / "README.txt").write_text("Viewer inside")
    with caplog.at_level("INFO", "haustra"):
        scan = read_scan(tmp_path / "ct")
    assert (scan.voxels.shape, bright_mm(scan)) == (VOXELS.shape, pytest.approx(PRONE_BRIGHT_MM))
    assert "other DICOM file(s) left out, such as A-localizer" in caplog.text


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return [dataset]


def write_enhanced(path, frames):
    one = Dataset()
    one.file_meta = FileMetaDataset()
    one.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    one.SOPClassUID, one.SeriesInstanceUID, one.Modality = EnhancedCTImageStorage, "1.2.3", "CT"
    one.set_pixel_data(VOXELS[frames], "MONOCHROME2", 16)
    one.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=[-1, 0, 0, 0, -1, 0]),
        PixelMeasuresSequence=item(PixelSpacing=[2, 1], SliceThickness=5),
        PixelValueTransformationSequence=item(RescaleIntercept=-1024, RescaleSlope=1, RescaleType="HU"),
    )
    one.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=[100, 50 + frame / 2, -3 * frame]))[0]
        for frame in map(int, frames)
    ]
    one.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("given", ["", "part0"], ids=["folder", "file"])
@pytest.mark.parametrize(
    "parts",
    [
        [np.arange(24)],
        [np.arange(24)[::-1]],
        [np.random.default_rng(0).permutation(24)],
        np.split(np.arange(24), 2),
    ],
    ids=["descending", "ascending", "shuffled", "in two files"],
)
def test_an_enhanced_multi_frame_ct_is_the_same_volume_as_its_classic_series(tmp_path, parts, given):
    write_series(tmp_path / "classic")
    (tmp_path / "enhanced").mkdir()
    for number, frames in enumerate(parts):
        write_enhanced(tmp_path / "enhanced" / f"part{number}", frames)
    scan = read_scan(tmp_path / "enhanced" / given)
    assert bright_mm(scan) == pytest.approx(PRONE_BRIGHT_MM)
    assert scan.digest() == read_scan(tmp_path / "classic").digest()


def test_an_enhanced_ct_that_lacks_a_frame_is_refused(tmp_path):
    write_enhanced(tmp_path / "ct.dcm", np.delete(np.arange(24), 9))
    with pytest.raises(HaustraError, match="missing"):
        read_scan(tmp_path / "ct.dcm")


@pytest.mark.parametrize("command", ["dcmcjpeg", "dcmcjpls", "dcmcrle", "dcmconv +tb", "dcmconv +ti -F"])
def test_a_series_that_dcmtk_has_transcoded_is_the_same(tmp_path, command):
    if not shutil.which("dcmconv"):
        pytest.skip("needs dcmtk")
    write_series(tmp_path / "ct")
    before = read_scan(tmp_path / "ct").digest()
    for file in (tmp_path / "ct").iterdir():
        subprocess.run([*command.split(), file, file], check=True)
    assert read_scan(tmp_path / "ct").digest() == before


RAS_FROM_INDEX = np.array([[0, -1.5, 0, 40], [0, 0, 2, -9], [-3, 0, 0, 7], [0, 0, 0, 1.0]])
TILTED = RAS_FROM_INDEX + np.outer([0, 0.5, 0, 0], [1, 0, 0, 0])


@pytest.mark.parametrize(
    "form", ["plain", "qform", "stale qform", "four axes", "metres", "scaled", "tilted", "pair"]
)
def test_what_nibabel_writes_lies_where_nibabel_says(tmp_path, form):
    nibabel = pytest.importorskip("nibabel")
    affine = TILTED if form == "tilted" else RAS_FROM_INDEX
    voxels = VOXELS[..., None] if form == "four axes" else VOXELS
    kind, name = (nibabel.Nifti1Pair, "a.img") if form == "pair" else (nibabel.Nifti1Image, "a.nii.gz")
    written = kind(voxels, np.diag([1e-3, 1e-3, 1e-3, 1]) @ affine if form == "metres" else affine)
    written.header.set_xyzt_units("meter" if form == "metres" else "mm")
    if form == "qform":
        written.set_qform(affine, 1)
        written.set_sform(None, 0)
    elif form == "stale qform":
        written.set_qform(np.diag([3, 1.5, 2, 1]), 1, update_affine=False)
    elif form == "scaled":
        written.header.set_slope_inter(2, -1024)
    nibabel.save(written, tmp_path / name)
    scan = read_scan(tmp_path / name)
    assert bright_mm(scan) == pytest.approx((affine @ [5, 7, 11, 1])[:3] * [-1, -1, 1], abs=0.01)
    assert scan.voxels.max() == (776 if form == "scaled" else 900)


@pytest.mark.parametrize("name", ["a.nii", "analyze.img", "a.nrrd"])
def test_a_volume_that_does_not_say_how_it_lies_is_refused(tmp_path, name):
    nibabel, nrrd = pytest.importorskip("nibabel"), pytest.importorskip("nrrd")
    if name == "a.nrrd":
        nrrd.write(str(tmp_path / name), VOXELS, {"spacings": [1, 1, 2]})
    else:
        kind = nibabel.Nifti1Image if name == "a.nii" else nibabel.AnalyzeImage
        nibabel.save(kind(VOXELS, None), tmp_path / name)
    with pytest.raises(HaustraError, match="how it lies"):
        read_scan(tmp_path / name)


def write_segmentation(path, segments):
    """As Slicer lays it out. Segment n is the voxel (n, 7, 11)."""
    layers = np.zeros((1 + max(layer for _, layer, _ in segments), *VOXELS.shape), np.uint8)
    header = {"space": "right-anterior-superior", "space origin": [0, 0, 0], "space directions": np.eye(3)}
    for index, (name, layer, value) in enumerate(segments):
        layers[layer, index, 7, 11] = value
        fields = {"Name": name, "Layer": layer, "LabelValue": value}
        header |= {f"Segment{index}_{key}": str(field) for key, field in fields.items()}
    if len(layers) > 1:
        header |= {
            "kinds": ["list", *["domain"] * 3],
            "space directions": np.vstack([[np.nan] * 3, np.eye(3)]),
        }
    pytest.importorskip("nrrd").write(str(path), layers.squeeze(), header)


@pytest.mark.parametrize(
    ("segments", "label", "expected"),
    [
        ([("liver", 0, 1), ("Colon", 1, 1), ("colon polyp", 0, 2)], None, [1]),
        ([("liver", 0, 1), ("Colon", 1, 1)], 1, [1]),
        ([("small bowel", 0, 1), ("sigmoid colon", 0, 2), ("rectum", 0, 3)], None, [1, 2]),
        ([("Segment_1", 0, 1), ("Segment_2", 0, 2), ("Segment_3", 1, 1)], 2, [1]),
        ([("Segment_1", 0, 4)], None, [0]),
    ],
)
def test_of_a_slicer_segmentation_the_colons_segment_is_read(tmp_path, segments, label, expected):
    write_segmentation(tmp_path / "a.seg.nrrd", segments)
    scan = read_scan(tmp_path / "a.seg.nrrd", label)
    found_mm = scan.to_lps(np.argwhere(scan.voxels == (label or 1)))
    assert sorted(found_mm.tolist(), reverse=True) == [[-index, -7, 11] for index in expected]


@pytest.mark.parametrize("label", [None, 1, 9])
def test_a_segmentation_whose_colon_is_unclear_is_refused_with_its_segments(tmp_path, label):
    write_segmentation(tmp_path / "a.seg.nrrd", [("Segment_1", 0, 1), ("Segment_2", 1, 1)])
    with pytest.raises(HaustraError, match=r"Segment_1 \(value 1\), Segment_2 .*--label"):
        read_scan(tmp_path / "a.seg.nrrd", label)
