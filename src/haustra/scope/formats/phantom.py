"""The `.dat` recordings that Oda et al. released with the colon phantom of the SEN paper."""

from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.scope.identity import identify_sensors
from haustra.scope.recording import Anus, Recording
from haustra.storage import limits
from haustra.storage.files import read_text

LPS_MM_PER_VOXEL = np.array([0.738, 0.738, -1.204745])  # The CT's spacing; its z runs towards the anus.
ANUS_VOXEL = np.array([244, 256, 337])  # Where the authors' spline ends.
RATE_HZ = 6.0
SHAFT_SPANS_MM = (127.0, 146.0, 149.0, 151.0, 153.0)  # Median arcs between the strap's sensors, tip first.
NOT_IN_PAPER = "colonoscope2_modified2"  # The other seven runs have exactly the paper's 1,179 frames.
TERMS = (
    "Phantom recordings of Oda et al., arXiv:2302.00899. No terms are stated: non-commercial research only."
)
MARKERS, SENSORS, SPLINE = "ctmarker", "sensorposanddir", "sensorinterpolate"


def read_block(path: Path, name: str, points_each: int = 1) -> list[np.ndarray]:
    """A block's lines, each as (n, points_each, 3) in LPS mm. Blank lines inside it are empty frames."""
    lines: list[np.ndarray] = []
    block = ""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip().casefold() in (MARKERS, SENSORS, SPLINE):
            block = line.strip().casefold()
        elif block == name:
            try:
                voxels = np.array(line.replace(",", ".").split(), dtype=float).reshape(-1, points_each, 3)
            except ValueError:
                raise HaustraError(
                    f"{path}, line {number}: a line of {name} holds numbers in groups of {3 * points_each}, "
                    "and this one does not. Was the file cut short?"
                ) from None
            limits.SENSORS.check(len(voxels) * (name != SPLINE), f"{path}, line {number}")
            lines.append(voxels * LPS_MM_PER_VOXEL)
    return lines


def read_phantom(path: Path) -> Recording:
    lines = read_block(path, SENSORS, points_each=2)
    rows = [line for line in lines if len(line)]
    markers = [line[:, 0] for line in read_block(path, MARKERS) if len(line)]
    if not rows:
        raise HaustraError(f"{path}: it has no {SENSORS} block with poses. Is it a phantom recording?")
    if len(rows) < len(markers):
        rows = lines[: len(markers)]
    if markers and len(markers) != len(rows):
        raise HaustraError(
            f"{path}: {MARKERS} has {len(markers)} frames and {SENSORS} has {len(rows)}. "
            "Both need a line for every frame."
        )
    for frame, line in enumerate(markers):
        if len(line) != len(markers[0]):
            raise HaustraError(
                f"{path}: frame {frame} has {len(line)} markers, and the first has {len(markers[0])}. "
                "Write nan nan nan for a marker that was not seen."
            )
    poses = identify_sensors(rows, SHAFT_SPANS_MM)
    return Recording(
        name=path.stem,
        sensors=tuple(str(number + 1) for number in range(poses.shape[1])),
        time_s=np.arange(len(rows)) / RATE_HZ,
        position_mm=poses[:, :, 0],
        direction=poses[:, :, 1],
        markers_mm=np.array(markers) if markers else None,
        anus=Anus(ANUS_VOXEL * LPS_MM_PER_VOXEL),
    )
