"""Reading a CT or a mask: a DICOM series, NIfTI or NRRD. No patient tag is kept."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from haustra.colon.volume import Volume
from haustra.errors import HaustraError
from haustra.progress import log
from haustra.storage import limits
from haustra.storage.files import existing

FEWEST_SLICES = 20  # Scouts and dose reports have fewer.
UNEVEN_SLICES = 0.25  # Of the slice step: rounding stays below it, a missing slice does not.


def read_scan(path: Path) -> Volume:
    """Read a volume file, or the DICOM series in a folder, or the series that one DICOM file belongs to."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        if existing(path).is_dir() or sitk.ImageFileReader.GetImageIOFromFileName(str(path)) == "GDCMImageIO":
            return _read_dicom(path)
        return _read_file(path)
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2]
        raise HaustraError(
            f"{path}: this is not a readable scan ({reason}). Give a DICOM folder, or a NIfTI or NRRD file."
        ) from None


def _header(path: Path | str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _read_file(path: Path) -> Volume:
    header = _header(path)
    size = header.GetSize()
    limits.VOXELS.check(np.prod(size, dtype=float), path)
    if len(size) != 3 or min(size) < FEWEST_SLICES or header.GetNumberOfComponents() != 1:
        raise HaustraError(
            f"{path}: this is not one 3D volume: its size is {' × '.join(map(str, size))}, with "
            f"{header.GetNumberOfComponents()} value(s) a voxel. Give the whole CT, or a mask of "
            "the colon alone."
        )
    if all(
        header.HasMetaDataKey(key) and header.GetMetaData(key) == "0" for key in ("qform_code", "sform_code")
    ):
        raise HaustraError(
            f"{path}: it does not say how it lies in the patient. Export it again from the CT."
        )
    image = header.Execute()
    return _upright(image, np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())


def _read_dicom(path: Path) -> Volume:
    if path.is_file() and _header(path).GetSize()[2] > 1:
        return _read_file(path)
    folders = (
        [path, *(inner for inner in path.rglob("*") if inner.is_dir())] if path.is_dir() else [path.parent]
    )
    series = [
        sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), uid)
        for folder in folders
        for uid in sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    ]
    series = [
        files
        for files in series
        if len(files) >= FEWEST_SLICES and (path.is_dir() or any(map(path.samefile, files)))
    ]
    if len(series) != 1:
        found = "".join(f"\n  {len(files)} slices, such as {files[0]}" for files in series)
        raise HaustraError(
            f"{path}: it holds {len(series)} DICOM series of {FEWEST_SLICES} slices or more. "
            f"Give a folder with one CT series, or one file of the series that you want.{found}"
        )
    files = series[0]
    log.info("Reading %d DICOM slices", len(files))
    limits.VOXELS.check(np.prod(_header(files[0]).GetSize(), dtype=float) * len(files), path)
    steps_mm = np.diff([_header(file).GetOrigin() for file in files], axis=0)
    lengths_mm = np.linalg.norm(steps_mm, axis=1)
    if np.ptp(lengths_mm) >= UNEVEN_SLICES * np.median(lengths_mm):
        raise HaustraError(
            f"{path}: its slices are {lengths_mm.min():.2f} to {lengths_mm.max():.2f} mm apart, "
            "so some are missing or doubled. Export the whole series again."
        )
    image = sitk.ReadImage(files)
    axes_mm = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    axes_mm[:, 2] = steps_mm.mean(axis=0)  # With a tilted gantry this is not the slices' normal.
    return _upright(image, axes_mm)


def _upright(image: sitk.Image, axes_mm: np.ndarray) -> Volume:
    """Turn and flip the array to (superior, posterior, left). `axes_mm` has a column for each of
    ITK's axes."""
    from scipy.optimize import linear_sum_assignment

    voxels, axes_mm, origin_mm = sitk.GetArrayFromImage(image), axes_mm[:, ::-1], np.array(image.GetOrigin())
    order = linear_sum_assignment(abs(axes_mm / np.linalg.norm(axes_mm, axis=0))[::-1], maximize=True)[1]
    voxels, axes_mm = voxels.transpose(order), axes_mm[:, order]
    for axis in range(3):
        if axes_mm[2 - axis, axis] < 0:
            origin_mm = origin_mm + axes_mm[:, axis] * (voxels.shape[axis] - 1)
            voxels = np.flip(voxels, axis)
            axes_mm[:, axis] *= -1
    return Volume(voxels, np.vstack([np.column_stack([axes_mm, origin_mm]), [0, 0, 0, 1]]))
