import numpy as np
import pytest
import SimpleITK as sitk
from drawn_colons import image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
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
