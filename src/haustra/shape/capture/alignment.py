"""Register the tracker and the camera to the CT: paired points, then ICP (SEN paper, section 3.3)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from haustra.errors import HaustraError
from haustra.scope.curve import Curve, inside
from haustra.scope.formats.plain import POSITION, POSITION_COLUMNS
from haustra.scope.recording import Anus, Recording
from haustra.scope.registration import Registration, register_icp, register_points, transform_points
from haustra.shape.capture.camera import Frames
from haustra.shape.capture.spheres import along_ray, unit_ray
from haustra.storage.tables import Row, read_table

CT_POSITION, PIXEL = ("ct_x_mm", "ct_y_mm", "ct_z_mm"), ("u_px", "v_px")
PIXEL_COLUMNS = {"u_px": ("u", "column"), "v_px": ("v", "row")}
WORST_LANDMARKS_MM = 25.0  # No slip of the hand leaves more: the pairs or the axes are wrong.
# A deformed colon drags ICP along with it, so ICP may move the landmarks only as far as they could be wrong.
TRUSTED_SHIFT_MM, TRUSTED_RESIDUALS = 6.0, 3.0
LANDMARK_PATCH_MM = 4.0
ON_SURFACE_MM = 15.0  # After the paired points, depth that lies farther from the colon is something else.
ICP_POINTS, ICP_KEEP = 3000, 0.8
FRAMES_TRIED = 5


@dataclass(frozen=True)
class Alignment:
    device: str
    ct_from_device: np.ndarray
    landmarks_mm: float
    """The residual of the paired points."""
    icp_mm: float | None = None
    """The residual of ICP, if it ran."""
    shift_mm: float | None = None
    """How far ICP then moved the landmarks, at most."""
    icp_used: bool = False

    def __str__(self) -> str:
        paired = f"{self.device.capitalize()} to CT: landmarks leave {self.landmarks_mm:.1f} mm"
        if self.icp_mm is None:
            return f"{paired}."
        verdict = "" if self.icp_used else ", more than they allow, so it is not used"
        return f"{paired}; ICP leaves {self.icp_mm:.1f} mm and moves them by {self.shift_mm:.1f} mm{verdict}."


def _landmarks(path: Path, device: str) -> list[Row]:
    rows = read_table(
        path,
        {"device": (), **{name: (name.removesuffix("_mm"),) for name in CT_POSITION}},
        {**POSITION_COLUMNS, **PIXEL_COLUMNS},
    )
    for row in rows:
        if row.text("device").casefold() not in ("tracker", "camera"):
            raise row.error(f"device is {row.text('device')!r}. Write tracker or camera.")
    return [row for row in rows if row.text("device").casefold() == device]


def numbers(rows: list[Row], columns: tuple[str, ...]) -> np.ndarray:
    return np.array([[row.number(column) for column in columns] for row in rows]).reshape(-1, len(columns))


def _paired(path: Path, device: str, moving_mm: np.ndarray, rows: list[Row]) -> Alignment:
    paired = register_points(moving_mm, numbers(rows, CT_POSITION), f"{path}, {device} landmarks")
    if paired.residual_mm > WORST_LANDMARKS_MM:
        raise HaustraError(
            f"{path}: the {device}'s landmarks are {paired.residual_mm:.0f} mm from their partners at best. "
            "Check that each row is one point, in millimetres, and that the CT's are in LPS."
        )
    return Alignment(device, paired.fixed_from_moving, paired.residual_mm)


def _refined(paired: Alignment, icp: Registration, landmarks_mm: np.ndarray) -> Alignment:
    before_mm = transform_points(paired.ct_from_device, landmarks_mm)
    shift_mm = np.linalg.norm(transform_points(icp.fixed_from_moving, landmarks_mm) - before_mm, axis=1).max()
    used = bool(shift_mm <= max(TRUSTED_SHIFT_MM, TRUSTED_RESIDUALS * paired.landmarks_mm))
    ct_from_device = icp.fixed_from_moving if used else paired.ct_from_device
    return Alignment(
        paired.device, ct_from_device, paired.landmarks_mm, icp.residual_mm, float(shift_mm), used
    )


def anus_of(centerline: Curve) -> Anus:
    """The centerline's start, looking along its first 30 mm."""
    start_mm, ahead_mm = centerline.at(np.array([0.0, 30.0]))
    return Anus(start_mm, (ahead_mm - start_mm) / np.linalg.norm(ahead_mm - start_mm))


def align_tracker(recording: Recording, landmarks: Path, centerline: Curve | None) -> Alignment:
    """With a centerline, ICP fits to it the sensors' paths inside the body."""
    rows = _landmarks(landmarks, "tracker")
    landmarks_mm = numbers(rows, POSITION)
    paired = _paired(landmarks, "tracker", landmarks_mm, rows)
    if centerline is None:
        return paired
    position_mm, anus = recording.position_mm[:: 1 + len(recording) // ICP_POINTS], anus_of(centerline)
    path_mm = [frame[inside(transform_points(paired.ct_from_device, frame), anus)] for frame in position_mm]
    icp = register_icp(
        np.concatenate(path_mm),
        centerline.at(np.arange(0, centerline.length_mm, 1.0)),
        paired.ct_from_device,
        ICP_KEEP,
        where=f"{recording.name}, poses inside the colon",
    )
    return _refined(paired, icp, landmarks_mm)


def align_camera(frames: Frames, landmarks: Path, surface_mm: np.ndarray | None) -> Alignment:
    """Landmarks are pixels of the first colour frame. With a surface, ICP fits the depth image to it.

    The scope deforms the colon, so several frames are tried, and the one most like the CT counts.
    """
    rows, cloud_mm = _landmarks(landmarks, "camera"), frames.cloud_mm(0)
    landmarks_mm = np.empty((len(rows), 3))
    for index, pixel in enumerate(numbers(rows, PIXEL)):
        ray = unit_ray(frames.calibration.color, pixel)
        along_mm, _ = along_ray(cloud_mm, ray, LANDMARK_PATCH_MM)
        if not len(along_mm):
            raise rows[index].error("the first frame has no depth at this pixel. Choose another landmark.")
        landmarks_mm[index] = np.median(along_mm) * ray
    paired = _paired(landmarks, "camera", landmarks_mm, rows)
    if surface_mm is None:
        return paired
    surface, fits = KDTree(surface_mm), []
    for frame in np.unique(np.linspace(0, len(frames) - 1, FRAMES_TRIED).astype(int)):
        cloud_mm = frames.cloud_mm(frame)
        in_ct_mm = transform_points(paired.ct_from_device, cloud_mm)
        close_mm = cloud_mm[surface.query(in_ct_mm, distance_upper_bound=ON_SURFACE_MM)[0] < np.inf]
        where = f"{frames.depth_files[frame]}, depth near the colon's surface"
        some_mm = close_mm[:: 1 + len(close_mm) // ICP_POINTS]
        fits.append(register_icp(some_mm, surface_mm, paired.ct_from_device, ICP_KEEP, where=where))
    return _refined(paired, min(fits, key=lambda fit: fit.residual_mm), landmarks_mm)
