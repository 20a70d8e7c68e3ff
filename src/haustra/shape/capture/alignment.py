"""Register the tracker and the camera to the CT: paired points, then ICP (SEN paper, section 3.3)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from haustra.geometry.curves import Curve
from haustra.geometry.pairs import PIXEL, read_pairs, register_pairs
from haustra.geometry.points import POSITION, numbers
from haustra.geometry.registration import Registration, register_icp
from haustra.geometry.transforms import transform_points
from haustra.scope.curve import inside
from haustra.scope.recording import Anus, Recording
from haustra.shape.capture.camera import RgbdFrames
from haustra.shape.capture.spheres import along_ray, unit_ray

# A deformed colon drags ICP along with it, so ICP may move the landmarks only as far as they could be wrong.
TRUSTED_SHIFT_MM, TRUSTED_RESIDUALS = 6.0, 3.0
LANDMARK_PATCH_MM = 4.0
ON_SURFACE_MM = 15.0  # After the paired points, depth that lies farther from the colon is something else.
ICP_POINTS, ICP_KEEP = 3000, 0.8
FRAMES_TRIED = 5


@dataclass(frozen=True)
class Alignment:
    """How a tracker or a camera was registered to the CT."""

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


def _paired(device: str, paired: Registration) -> Alignment:
    return Alignment(device, paired.fixed_from_moving, paired.residual_mm)


def _refined(paired: Alignment, icp: Registration, landmarks_mm: np.ndarray) -> Alignment:
    before_mm = transform_points(paired.ct_from_device, landmarks_mm)
    shift_mm = np.linalg.norm(transform_points(icp.fixed_from_moving, landmarks_mm) - before_mm, axis=1).max()
    used = bool(shift_mm <= max(TRUSTED_SHIFT_MM, TRUSTED_RESIDUALS * paired.landmarks_mm))
    ct_from_device = icp.fixed_from_moving if used else paired.ct_from_device
    return Alignment(
        paired.device, ct_from_device, paired.landmarks_mm, icp.residual_mm, float(shift_mm), used
    )


def align_tracker(recording: Recording, landmarks: Path, centerline: Curve | None) -> Alignment:
    """With a centerline, ICP fits to it the sensors' paths inside the body."""
    rows = read_pairs(landmarks, "tracker")
    landmarks_mm = numbers(rows, POSITION)
    paired = _paired("tracker", register_pairs(landmarks_mm, rows, f"{landmarks}, tracker landmarks"))
    if centerline is None:
        return paired
    position_mm, anus = recording.position_mm[:: 1 + len(recording) // ICP_POINTS], Anus.of(centerline)
    path_mm = [frame[inside(transform_points(paired.ct_from_device, frame), anus)] for frame in position_mm]
    icp = register_icp(
        np.concatenate(path_mm),
        centerline.at(np.arange(0, centerline.length_mm, 1.0)),
        paired.ct_from_device,
        ICP_KEEP,
        where=f"{recording.name}, poses inside the colon",
    )
    return _refined(paired, icp, landmarks_mm)


def align_camera(frames: RgbdFrames, landmarks: Path, surface_mm: np.ndarray | None) -> Alignment:
    """Landmarks are pixels of the first colour frame. With a surface, ICP fits the depth image to it.

    The scope deforms the colon, so several frames are tried, and the one most like the CT counts.
    """
    rows, cloud_mm = read_pairs(landmarks, "camera"), frames.cloud_mm(0)
    landmarks_mm = np.empty((len(rows), 3))
    for index, pixel in enumerate(numbers(rows, PIXEL)):
        ray = unit_ray(frames.calibration.color, pixel)
        along_mm, _ = along_ray(cloud_mm, ray, LANDMARK_PATCH_MM)
        if not len(along_mm):
            raise rows[index].error("the first frame has no depth at this pixel. Choose another landmark.")
        landmarks_mm[index] = np.median(along_mm) * ray
    paired = _paired("camera", register_pairs(landmarks_mm, rows, f"{landmarks}, camera landmarks"))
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
