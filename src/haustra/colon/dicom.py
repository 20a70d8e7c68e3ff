"""The CT volume in a DICOM folder or file, with its geometry checked. No patient tag is kept."""

import struct
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import BytesLengthException

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.storage import limits

FEWEST_SLICES = 20  # Localizers and dose reports have fewer.
UNEVEN_SLICES = 0.25  # Of the slice step: rounding stays below it, a missing slice does not.
SAME_AXES = 0.01  # Of a pixel, between two slices' row and column vectors.
OVERLAYS = ("SEG", "RTDOSE")  # Volumes that are stored beside a CT.


@dataclass(frozen=True)
class _Slice:
    file: Path
    frame: int
    series: tuple[object, ...]
    """Its series, modality, rows and columns."""
    origin_mm: np.ndarray
    axes_mm: np.ndarray
    """(2, 3): one step along a row, and one down a column."""


def is_dicom(path: Path) -> bool:
    return path.is_file() and sitk.ImageFileReader.GetImageIOFromFileName(str(path)) == "GDCMImageIO"


def read_dicom(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The one volume under a folder, or the one that a file belongs to.

    Returns (slices, rows, columns) voxels, a matrix with a column in mm for each axis, and the origin.
    """
    files = sorted(filter(is_dicom, path.rglob("*") if path.is_dir() else path.parent.iterdir()))
    slices = _the_volume(path, _stacks(files))
    shape = (len(slices), *slices[0].series[2:])
    limits.VOXELS.check(np.prod(np.array(shape, float)), path)
    log.info("Reading %d DICOM slices", len(slices))
    if others := sorted(set(files) - {one.file for one in slices}):
        log.info("%d other DICOM file(s) left out, such as %s", len(others), others[0].name)
    normal = np.cross(*slices[0].axes_mm)
    slices.sort(key=lambda one: one.origin_mm @ normal)
    steps_mm = np.diff([one.origin_mm for one in slices], axis=0)
    step_mm = np.median(steps_mm, axis=0)
    if np.linalg.norm(np.ptp(steps_mm, axis=0)) >= UNEVEN_SLICES * np.linalg.norm(step_mm):
        lengths_mm = np.linalg.norm(steps_mm, axis=1)
        raise HaustraError(
            f"{path}: its slices are {lengths_mm.min():.2f} to {lengths_mm.max():.2f} mm apart, or out of "
            "line, so some are missing or doubled. Export the whole series again."
        )
    frames = {file: sitk.GetArrayFromImage(sitk.ReadImage(file)) for file in {one.file for one in slices}}
    # With a tilted gantry, the step is not along the slices' normal.
    axes_mm = np.column_stack([steps_mm.mean(axis=0), *slices[0].axes_mm[::-1]])
    return np.stack([frames[one.file][one.frame] for one in slices]), axes_mm, slices[0].origin_mm


def _stacks(files: list[Path]) -> list[list[_Slice]]:
    """Parallel slices of one series. Some scanners put the localizer into the series of the volume."""
    by_series: dict[tuple[object, ...], list[list[_Slice]]] = defaultdict(list)
    for one in (one for file in files for one in _slices(file)):
        stacks, within_mm = by_series[one.series], SAME_AXES * np.abs(one.axes_mm).max()
        parallel = (stack for stack in stacks if np.abs(stack[0].axes_mm - one.axes_mm).max() < within_mm)
        if stack := next(parallel, None):
            stack.append(one)
        else:
            stacks.append([one])
    return [stack for stacks in by_series.values() for stack in stacks if len(stack) >= FEWEST_SLICES]


def _the_volume(path: Path, stacks: list[list[_Slice]]) -> list[_Slice]:
    if path.is_file():
        stacks = [stack for stack in stacks if any(one.file.name == path.name for one in stack)]
    stacks = [stack for stack in stacks if stack[0].series[1] not in OVERLAYS] or stacks
    if len(stacks) != 1:
        found = "".join(f"\n  {len(stack)} slices, such as {stack[0].file}" for stack in stacks)
        raise HaustraError(
            f"{path}: it holds {len(stacks)} DICOM series of {FEWEST_SLICES} or more placed slices. "
            f"Give a folder with one CT series, or one file of the series that you want.{found}"
        )
    return stacks[0]


def _slices(file: Path) -> list[_Slice]:
    """None for a file that does not say where its frames lie, such as a report."""

    def value(group: Any, sequence: str, keyword: str) -> np.ndarray:
        """An enhanced object has it for each frame or for all; a classic one has it at the top."""
        holder = next((one[sequence][0] for one in (group, shared) if sequence in one), header)
        return np.array(holder[keyword].value, float)

    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom quotes the values of odd tags.
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            shared = (header.get("SharedFunctionalGroupsSequence") or [{}])[0]
            series = (
                header.get("SeriesInstanceUID"),
                header.get("Modality"),
                int(header.Rows),
                int(header.Columns),
            )
            found = [
                _Slice(
                    file,
                    frame,
                    tuple(map(str, series[:2])) + series[2:],
                    value(group, "PlanePositionSequence", "ImagePositionPatient").reshape(3),
                    value(group, "PlaneOrientationSequence", "ImageOrientationPatient").reshape(2, 3)
                    * value(group, "PixelMeasuresSequence", "PixelSpacing").reshape(2, 1)[::-1],
                )
                for frame, group in enumerate(header.get("PerFrameFunctionalGroupsSequence") or [{}])
            ]
            is_whole = len(found) == int(header.get("NumberOfFrames") or 1)
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        OSError,
        NotImplementedError,
        BytesLengthException,
        struct.error,
    ):
        return []
    return found if is_whole and all(np.isfinite(one.origin_mm + one.axes_mm).all() for one in found) else []
