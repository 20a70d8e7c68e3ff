"""`haustra shape convert` and `record`: from a tracker's and a camera's files to a recording in the CT."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.geometry.transforms import transform_points
from haustra.progress import progress
from haustra.scope.formats.plain import write_recording
from haustra.scope.reading import RECORDING_IN_FOLDER, read_recording
from haustra.scope.recording import Anus, Recording
from haustra.scope.resampling import resample
from haustra.shape.capture.alignment import Alignment, align_camera, align_tracker
from haustra.shape.capture.camera import RgbdFrames, read_calibration, read_frames
from haustra.shape.capture.clocks import match_clocks
from haustra.shape.capture.ct import read_centerline, read_surface
from haustra.shape.capture.numbering import Doubt, number_markers
from haustra.shape.capture.review import read_corrections, write_doubts
from haustra.shape.capture.spheres import MarkerLook, Sphere, find_spheres
from haustra.storage.files import StrPath, replacing_files
from haustra.storage.formats import Format
from haustra.workflows.shape import keep_inputs

CAPTURE_FORMAT = Format("haustra-shape-capture", 1)
DOUBTS, SUMMARY = "doubts.csv", "capture.json"


@dataclass(frozen=True)
class Rig:
    """What stays the same while runs are recorded. docs/shape-training-data.md has each file's form."""

    calibration: StrPath
    centerline: StrPath
    surface: StrPath
    landmarks: StrPath
    markers: int | None = None
    """How many there are. By default, the number that most frames show."""
    look: MarkerLook = MarkerLook()  # noqa: RUF009
    sensors: Sequence[str] = ()
    icp: bool = True


@dataclass(frozen=True)
class Capture:
    recording: Recording
    doubts: tuple[Doubt, ...]
    alignments: tuple[Alignment, Alignment]
    camera_start_s: float
    clock_correlation: float | None
    """None if the camera's start was given."""


def _in_ct(
    recording: Recording, landmarks: StrPath | None, centerline: Curve | None, icp: bool
) -> tuple[Recording, Alignment | None]:
    alignment = None
    if landmarks is not None:
        alignment = align_tracker(recording, Path(landmarks), centerline if icp else None)
        recording = recording.transformed(alignment.ct_from_device)
    sensors = recording.sensors
    if not all(name.isdigit() for name in sensors) or sorted(sensors, key=int) != list(sensors):
        sensors = tuple(str(number + 1) for number in range(len(sensors)))
    anus = Anus.of(centerline) if centerline else recording.anus
    return replace(recording, sensors=sensors, anus=anus), alignment


def convert_recording(
    recording: StrPath,
    out: StrPath,
    sensors: Sequence[str] = (),
    landmarks: StrPath | None = None,
    centerline: StrPath | None = None,
    icp: bool = True,
) -> tuple[Recording, Alignment | None]:
    """Write any recording as Haustra's CSV, with its sensors numbered from the tip and facing it.

    `landmarks` registers it to the CT. `centerline` refines that by ICP, and gives the anus.
    """
    keep_inputs(out, [recording, landmarks, centerline])
    line = None if centerline is None else read_centerline(Path(centerline))
    converted, alignment = _in_ct(read_recording(recording, sensors), landmarks, line, icp)
    write_recording(out, converted)
    return converted, alignment


def _spheres_in_ct(frames: RgbdFrames, look: MarkerLook, ct_from_camera: np.ndarray) -> list[list[Sphere]]:
    spheres = []
    with progress("Finding markers", len(frames)) as advance:
        for frame in range(len(frames)):
            found = find_spheres(frames.rgb(frame), frames.cloud_mm(frame), frames.calibration.color, look)
            spheres.append(
                [replace(one, centre_mm=transform_points(ct_from_camera, one.centre_mm)) for one in found]
            )
            advance(1)
    return spheres


def record_shape(
    tracker: StrPath,
    frames: StrPath,
    rig: Rig,
    out: StrPath,
    corrections: StrPath | None = None,
    camera_start_s: float | None = None,
) -> Capture:
    """Make a recording with markers, at the camera's times, in the folder `out`.

    `camera_start_s` is how far into the tracker's recording the first frame falls; by default it is found.
    """
    for name in (RECORDING_IN_FOLDER, DOUBTS):
        keep_inputs(Path(out, name), [tracker, corrections])
    centerline, surface_mm = read_centerline(Path(rig.centerline)), read_surface(Path(rig.surface))
    images = read_frames(Path(frames), read_calibration(Path(rig.calibration)))
    poses, tracker_alignment = _in_ct(
        read_recording(tracker, rig.sensors), rig.landmarks, centerline, rig.icp
    )
    assert tracker_alignment is not None
    camera_alignment = align_camera(images, Path(rig.landmarks), surface_mm if rig.icp else None)
    ct_from_camera = camera_alignment.ct_from_device
    given = read_corrections(Path(corrections), images, ct_from_camera, rig.look) if corrections else {}
    numbered = number_markers(
        _spheres_in_ct(images, rig.look, ct_from_camera), centerline, rig.markers, given
    )

    correlation = None
    if camera_start_s is None:
        camera_start_s, correlation = match_clocks(poses, images.time_s, numbered.markers_mm)
    resampled = resample(poses, poses.time_s[0] + camera_start_s + images.time_s)
    if np.isnan(resampled.position_mm).all():
        raise HaustraError(f"{tracker}: it has no pose while the camera ran. Check --camera-start.")
    recording = replace(resampled, time_s=images.time_s.round(6), markers_mm=numbered.markers_mm)
    capture = Capture(
        recording, numbered.doubts, (tracker_alignment, camera_alignment), camera_start_s, correlation
    )

    with replacing_files(Path(out)) as folder:
        write_recording(folder / RECORDING_IN_FOLDER, recording)
        write_doubts(folder / DOUBTS, numbered.doubts, images, ct_from_camera)
        alignments = [
            vars(one) | {"ct_from_device": one.ct_from_device.tolist()} for one in capture.alignments
        ]
        CAPTURE_FORMAT.write_json(
            folder / SUMMARY,
            {"camera_start_s": camera_start_s, "clock_correlation": correlation, "alignments": alignments},
        )
    return capture
