"""Reading a CT or a mask: DICOM, NIfTI, NRRD, or a segmentation from 3D Slicer."""

import os
import re
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy.optimize import linear_sum_assignment

from haustra.colon.dicom import FEWEST_SLICES, is_dicom, read_dicom
from haustra.colon.volume import Volume
from haustra.errors import HaustraError
from haustra.geometry.transforms import FLIP_RAS
from haustra.progress import log
from haustra.storage import limits
from haustra.storage.files import existing

NIFTI_MM_PER_UNIT = {1: 1e3, 3: 1e-3}  # By the code for metres and for microns.
SMALLEST_VOXEL_MM3 = 1e-4
COLON_NAME = re.compile(r"[ck]olon|large.?(bowel|intestine)|rectum|sigmoid|ca?ecum", re.IGNORECASE)
NOT_LUMEN = re.compile(r"polyp|lesion|tumou?r|mass|cancer|wall|cent(er|re).?line|meso", re.IGNORECASE)


class _SlicerSegment(NamedTuple):
    name: str
    layer: int
    label: int


def read_scan(path: Path, label: int | None = None) -> Volume:
    """Read a volume file, the DICOM series in a folder, or the series that one DICOM file belongs to.

    Of a Slicer segmentation it reads the segment with the value `label`, or else those named as the colon.
    """
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    os.environ["ITK_NIFTI_SFORM_PERMISSIVE"] = "1"  # Or ITK refuses the sheared grid of a tilted gantry.
    try:
        return _upright(
            *(read_dicom(path) if existing(path).is_dir() or is_dicom(path) else _read_file(path, label))
        )
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2]
        raise HaustraError(
            f"{path}: this is not a readable scan ({reason}). Give a DICOM folder, or a NIfTI or NRRD file."
        ) from None


def _read_file(path: Path, label: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    header = sitk.ImageFileReader()
    header.SetFileName(str(path))
    header.ReadImageInformation()
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
    size, layers, segments = header.GetSize(), header.GetNumberOfComponents(), _segments(fields)
    limits.VOXELS.check(np.prod(size, dtype=float) * layers, path)
    if len(size) != 3 or min(size) < FEWEST_SLICES or layers > max(len(segments), 1):
        raise HaustraError(
            f"{path}: this is not one 3D volume: its size is {' × '.join(map(str, size))}, with {layers} "
            "value(s) a voxel. Give the whole CT, or a mask of the colon alone."
        )
    if _lacks_orientation(fields):
        raise HaustraError(
            f"{path}: it does not say how it lies in the patient. Export it again from the CT."
        )
    image = header.Execute()
    voxels = sitk.GetArrayFromImage(image)
    if segments:
        layered, voxels = (
            voxels.reshape(*size[::-1], layers),
            np.zeros(size[::-1], np.min_scalar_type(label or 1)),
        )
        for segment in _colon_segments(path, segments, label):
            if segment.layer >= layers:
                raise HaustraError(
                    f"{path}: the layer of {segment.name} is missing. Save it from Slicer again."
                )
            voxels[layered[..., segment.layer] == segment.label] = label or 1
    affine = np.column_stack(
        [np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()]
    )
    if fields.get("sform_code", "0") != "0":
        sform = np.array([fields[f"srow_{axis}"].split() for axis in "xyz"], float) * FLIP_RAS[:, None]
        sform *= NIFTI_MM_PER_UNIT.get(int(fields["xyzt_units"]) % 8, 1)
        if not np.allclose(sform, affine, rtol=1e-3, atol=1e-3):
            log.warning("%s: its sform is used. ITK, and so 3D Slicer, would place it otherwise.", path)
            affine = sform
    if not (np.isfinite(affine).all() and abs(np.linalg.det(affine[:, :3])) > SMALLEST_VOXEL_MM3):
        raise HaustraError(
            f"{path}: its voxels have no size, or not in millimetres. Export it again from the CT."
        )
    return voxels, affine[:, 2::-1], affine[:, 3]


def _lacks_orientation(fields: dict[str, str]) -> bool:
    """ITK would take LPS for granted."""
    if "qform_code" in fields:
        return fields["qform_code"] == fields.get("sform_code") == "0"
    is_nrrd = fields.get("ITK_InputFilterName") == "NrrdImageIO"
    return is_nrrd and "NRRD_space" not in fields


def _segments(fields: dict[str, str]) -> list[_SlicerSegment]:
    """Before Slicer 4.11, each segment had a layer of its own and the value 1."""

    def number(key: str, default: int) -> int:
        return int(fields[key]) if fields.get(key, "").isdecimal() else default

    return [
        _SlicerSegment(
            fields[f"Segment{index}_Name"],
            number(f"Segment{index}_Layer", index),
            number(f"Segment{index}_LabelValue", 1),
        )
        for index in takewhile(lambda index: f"Segment{index}_Name" in fields, count())
    ]


def _colon_segments(path: Path, segments: list[_SlicerSegment], label: int | None) -> list[_SlicerSegment]:
    """Layers may share a value, so `label` alone may not settle it."""
    found = [segment for segment in segments if label in (None, segment.label)]
    if len(found) > 1:
        found = [one for one in found if COLON_NAME.search(one.name) and not NOT_LUMEN.search(one.name)]
    if not found:
        listed = ", ".join(f"{segment.name} (value {segment.label})" for segment in segments)
        raise HaustraError(
            f"{path}: which segment is the colon? It has: {listed}. "
            "Name it colon in Slicer, or give its value with --label if no other has it."
        )
    if others := [segment.name for segment in segments if segment not in found]:
        log.info("%s: %d segment(s) left out: %s.", path, len(others), ", ".join(others))
    return found


def _upright(voxels: np.ndarray, axes_mm: np.ndarray, origin_mm: np.ndarray) -> Volume:
    """Turn and flip the array to (superior, posterior, left). `axes_mm` has a column for each of its axes."""
    order = linear_sum_assignment(abs(axes_mm / np.linalg.norm(axes_mm, axis=0))[::-1], maximize=True)[1]
    voxels, axes_mm = voxels.transpose(order), axes_mm[:, order]
    for axis in range(3):
        if axes_mm[2 - axis, axis] < 0:
            origin_mm = origin_mm + axes_mm[:, axis] * (voxels.shape[axis] - 1)
            voxels = np.flip(voxels, axis)
            axes_mm[:, axis] *= -1
    return Volume(voxels, np.vstack([np.column_stack([axes_mm, origin_mm]), [0, 0, 0, 1]]))
